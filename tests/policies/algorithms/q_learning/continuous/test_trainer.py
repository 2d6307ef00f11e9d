"""Updates that draw on chance repeat from their seed."""

import pytest

pytestmark = pytest.mark.parametrize(
    ("env", "algorithm"),
    [
        ("Pendulum-v1", {"name": "sac", "head": "implicit", "risk": 0.5, "n_step": 2, "prioritized": True}),
        ("multi-goal", {"name": "soft-q", "head": "quantile", "atoms": 4}),
    ],
    ids=["sac", "soft-q"],
)


def test_a_run_repeats_from_its_seed(trainer_and_batches, env, algorithm):
    first, second = (trainer_and_batches({"env": env, "algorithm": algorithm})[0] for _ in range(2))
    assert first.optimiser.weights.equal(second.optimiser.weights)
