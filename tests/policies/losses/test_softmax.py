import torch

from sparring.policies.losses.softmax import log_softmax, softmax


def test_softmax_of_many_short_rows_is_torchs():
    logits = torch.randn(200, 7, 11, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(softmax(logits), logits.softmax(-1))
    torch.testing.assert_close(log_softmax(logits), logits.log_softmax(-1))
