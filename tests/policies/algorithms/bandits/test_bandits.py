from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import sparring
from benchmarks.bandits import plain_loop, regrets
from tests.support.tasks import Cue, Graph

both_rules = pytest.mark.parametrize("algorithm", ["ucb", "thompson"])


@both_rules
@pytest.mark.parametrize("task", [{"means": [0.2, 0.5, 0.8]}, {"means": [0, 0.5, 1], "deviation": 1}])
def test_regret_is_as_low_as_a_plain_loops(algorithm, task):
    ours = np.mean([regrets(algorithm, 2000, seed, **task)[-1] for seed in range(12)])
    assert ours < 1.25 * plain_loop(algorithm, 2000, **task).mean()
    assert "deviation" in task or ours < 30


@both_rules
def test_a_risky_arm_that_began_badly_gets_another_chance(algorithm):
    arms = {"means": [0.5, 1], "deviation": [0.1, 3]}
    totals = np.array([regrets(algorithm, 6000, seed, **arms) for seed in range(10)])
    late = totals[:, -1] - totals[:, -1001]  # 500 for a run that has settled on the safe arm
    assert (late > 250).sum() <= 1


@both_rules
def test_regret_grows_like_a_logarithm(algorithm):
    total = np.mean([regrets(algorithm, 50_000, seed) for seed in range(2)], 0)
    assert total[-1] < 4 * total[499]  # a square root would grow tenfold


@both_rules
@pytest.mark.parametrize("contexts", [0, 4])
def test_the_scale_and_offset_of_rewards_do_not_matter(algorithm, contexts):
    def regret(scale, offset):
        weights = (scale * np.random.default_rng(0).normal(size=(3, contexts))).tolist() if contexts else None
        means = [offset + scale * mean for mean in (0, 0.5, 1)]
        return regrets(algorithm, 3000, 0, means=means, deviation=scale, weights=weights)[-1] / scale

    assert max(regret(1e-3, 0), regret(1e3, -1e4)) < 150  # random play's is 1,500 or more


def test_a_run_reports_and_draws_its_regret_and_resumes_the_total():
    run = sparring.train(env="bandit", algorithm="epsilon-greedy", stop={"steps": 5000}, tracking=False)
    assert run.history[-1]["totals"]["regret"] == pytest.approx(0.1 * 0.3 * 5000, rel=0.3)
    assert Path(run.path, "pictures", "regret.png").stat().st_size
    policy = sparring.load(run.path)
    np.testing.assert_allclose(policy.q_values([1.0]), [0.2, 0.5, 0.8], atol=0.12)
    assert (policy.act([1.0]), policy.act([1.0], mask=[1, 1, 0])) == (2, 1)
    later = sparring.resume(run.path, stop={"steps": 10_000})
    assert later.history[-1]["totals"]["regret"] == pytest.approx(0.1 * 0.3 * 10_000, rel=0.2)


@pytest.mark.parametrize("algorithm", ["epsilon-greedy", "ucb", "thompson"])
@pytest.mark.parametrize(
    ("space", "show"),
    [
        (gymnasium.spaces.Discrete(2, start=4), lambda cue, rng: 4 + cue),
        (gymnasium.spaces.Box(-np.inf, np.inf, (2,)), lambda cue, rng: [5000 + cue, rng.normal(0, 100)]),
    ],
    ids=["table", "linear"],
)
def test_a_context_is_used_without_being_asked_for(trained, algorithm, space, show):
    policy, rng = trained(partial(Cue, space, show), algorithm, 600), np.random.default_rng(0)
    assert [policy.act(show(cue, rng)) for cue in (0, 1, 0, 1)] == [0, 1, 0, 1]


@pytest.mark.parametrize("algorithm", ["epsilon-greedy", "ucb", "thompson"])
def test_an_illegal_arm_is_never_pulled(trained, algorithm):
    policy = trained(partial(Graph, [{0: (-5, None), 2: (-3, None)}]), algorithm, 300)
    assert policy.q_values(0, mask=[1, 0, 1]).tolist() == [-5, -np.inf, -3]
