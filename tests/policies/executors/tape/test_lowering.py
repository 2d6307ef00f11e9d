"""A tape that was recorded on some inputs gives what torch gives on others."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from sparring.policies.executors.executor import record

CALLS = torch.zeros((), dtype=torch.int64)


def check(function, *shapes, seed=0, **tolerances):
    rng = np.random.default_rng(seed)
    first, second = ([rng.standard_normal(shape, np.float32) for shape in shapes] for _ in range(2))
    tape, _ = record(function, first)
    expected = function(*map(torch.tensor, second))
    for ours, theirs in zip(tape(second), expected, strict=True):
        torch.testing.assert_close(
            torch.from_numpy(ours), theirs, **{"rtol": 1e-4, "atol": 2e-5} | tolerances
        )
    return tape


def with_gradients(function):
    @torch.enable_grad()
    def both(*tensors):
        tensors = [each.requires_grad_() for each in tensors]
        result = function(*tensors)
        weights = torch.arange(result.numel()).view(result.shape) % 7 - 2
        slopes = torch.autograd.grad((result * weights).sum(), tensors, materialize_grads=True)
        return [torch.atleast_1d(result.detach()), *slopes]

    return both


DIFFERENTIABLE = {
    "arithmetic": lambda a, b: torch.add(a * b, 1 - a, alpha=3) / (b.square() + 1) - a[:1, :, :1],
    "addcmul": lambda a, b: torch.addcmul(a[0], b, a.sum(0)),
    "extremes": lambda a, b: a.maximum(b) + a.minimum(-b).clamp(-0.5, 0.2) + a.clamp(min=b[0]),
    "activations": lambda a, b: a.relu() + b.tanh() * a.sigmoid() + functional.softplus(30 * b),
    "logs": lambda a, b: (a.abs() + 1).log() + b.exp().sqrt() + a.expm1(),
    "where": lambda a, b: a.where((a > b) | (b <= 0), b).masked_fill(~(a >= 1) & (b < 1), 2),
    "sums": lambda a, b: a.sum((0, 2)) + b.mean(-1).mean(0) + a.sum() + torch.linalg.vector_norm(b),
    "largest": lambda a, b: a.amax(1) + b.amin(1) + a.max() - b.min(),
    "scans": lambda a, b: a.cumsum(1) + b.detach().cumprod(0),
    "softmax": lambda a, b: a.log_softmax(1) + b.softmax(-1) + a.movedim(-1, 0).log_softmax(0).movedim(0, -1),
    "layer norm": lambda a, b: functional.layer_norm(a, a.shape[-1:], b[0, 0], b[-1, -1]),
    "bare layer norm": lambda a, b: functional.layer_norm(a + b, a.shape[1:]),
    "products": lambda a, b: torch.baddbmm(b[:, :1, :1], a, b.mT) @ a[0, :, 0] + a[0, 0] @ b[0, 0],
    "joins": lambda a, b: torch.cat([a[:, 1:], torch.stack([*b], 0)], 1).repeat(2, 1, 1, 3),
    "gather": lambda a, b: a.gather(1, b.argmax(1, keepdim=True).expand(-1, 2, -1)),
    "scatter": lambda a, b: a.scatter_add(2, (b > 0).long(), b).scatter(1, b.argmax(1, keepdim=True), 1.5),
    "index": lambda a, b: a[:, b.argmax(1) - 1] + b[(a[0] > 0).long() - 1].mean(),
    "rows": lambda a, b: a[0].index_select(0, b[0].argmax(0)),
    "in place": lambda a, b: (a * 2).add_(b).tanh_() + b.clone().transpose_(0, 1).transpose(0, 1),
    "left to torch": lambda a, b: (a.sort(1).values.double().cos() + b).float().mul_(a.sin()),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(
    sizes=st.tuples(st.integers(2, 4), st.integers(2, 7), st.integers(3, 40)), order=st.permutations(range(3))
)
def test_values_and_gradients(name, sizes, order):
    back = np.argsort(order).tolist()
    function = with_gradients(lambda a, b: DIFFERENTIABLE[name](a.permute(back), b))
    check(function, [sizes[axis] for axis in order], sizes, atol=2e-4)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.tuples(*[st.sampled_from([1, 2, 5, 6, 7, 16, 17, 32, 50])] * 3), st.booleans(), st.booleans())
def test_matrix_products_of_any_shape_need_no_torch(sizes, turns_left, turns_right):
    def product(left, right, bias):
        left, right = left.T if turns_left else left, right.T if turns_right else right
        return [left @ right, torch.addmm(bias, left, right)]

    rows, depth, columns = sizes
    shapes = (rows, depth)[:: -1 if turns_left else 1], (depth, columns)[:: -1 if turns_right else 1]
    assert check(product, *shapes, (columns,)).calls_to_torch == 0


def test_a_large_product_is_left_to_torchs_threads():
    torch.set_num_threads(2)
    tape = check(lambda a, b: [torch.addmm(b[0], a, b), a @ b.T], (200, 150), (150, 150), atol=1e-4)
    assert tape.calls_to_torch == 2


@pytest.mark.parametrize("function", [torch.exp, torch.tanh, torch.sigmoid, torch.relu, torch.log])
def test_functions_are_exact_to_rounding_over_their_whole_range(function):
    sizes = np.concatenate([np.geomspace(1e-20, 86, 5000), [0, 200, 1e30, np.inf, np.nan]]).astype(np.float32)
    numbers = np.concatenate([sizes, -sizes])
    tape, (expected,) = record(lambda x: [function(x)], [numbers])
    np.testing.assert_allclose(tape([numbers])[0], expected, rtol=1e-6)


def test_whole_numbers_and_truths_keep_their_kind():
    check(lambda a: [(3 * a).long(), a.long().bool(), (a > 0).all(1), (a > 0).sum(0), a.argmax(0)], (9, 2))


def test_bytes_are_read_as_the_floats_that_they_hold():
    first, second = (np.float32([each, -each]).view(np.uint8) for each in (1, 0.3))
    tape, _ = record(lambda octets: [octets.view(torch.float32) * 2], [first])
    assert tape([second])[0].tolist() == pytest.approx([0.6, -0.6])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: [x * x.sum().item()],
        lambda x: [x if x[0] > 0 else -x],
        lambda x: [x[x > 0]],
        lambda x: [x + torch.randn_like(x)],
        lambda x: [x * CALLS.add_(1)],
    ],
)
def test_what_could_differ_from_call_to_call_gets_no_tape(function):
    tape, (result,) = record(function, [np.ones(3, np.float32)])
    assert tape is None
    assert result.shape == (3,)
