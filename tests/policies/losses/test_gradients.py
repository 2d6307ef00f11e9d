import pytest
from torch import tensor

from sparring.policies.losses.gradients import surrogate


def test_the_clip_takes_the_worse_of_the_two():
    log_ratio, advantage = tensor([2.0, 2.0, 0.5, 0.5]).log(), tensor([1.0, -1.0, 1.0, -1.0])
    assert surrogate(log_ratio, advantage, 0.2).tolist() == pytest.approx([1.2, -2, 0.5, -0.8])
    assert surrogate(log_ratio, advantage, None).tolist() == pytest.approx([2, -2, 0.5, -0.5])
