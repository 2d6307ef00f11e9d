import numpy as np
import pytest

from tests.support.tasks import Sacrifice, TwoStep, Weather


def team_return(policy, env):
    (observations, _), total = env.reset(seed=0), 0
    while env.agents:
        actions = {agent: policy.act(observations[agent], agent, greedy=True) for agent in env.agents}
        observations, rewards, *_ = env.step(actions)
        total += rewards["agent_1"]
    return total


@pytest.mark.parametrize(("name", "expected"), [("qmix", 8), ("vdn", 7), ("dqn", 7)])
def test_only_qmix_fits_a_payoff_that_is_no_sum(trained, name, expected):
    policy = trained(TwoStep, {"name": name, "epsilon": 1, "target_every": 30}, 8000)
    assert team_return(policy, TwoStep()) == expected


def test_a_central_critic_sees_through_what_independent_learners_take_for_noise(trained):
    def accuracy(algorithm):
        policy = trained(Weather, algorithm, 12_000)
        return np.mean([policy.probabilities(cue, agent)[cue] for cue in (0, 1) for agent in policy.agents])

    assert accuracy("mappo") > 0.9
    assert accuracy("ppo") < 0.75


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [("mappo", 9), ("vdn", 9), ("qmix", 9), ({"name": "qmix", "lambda": 0.5}, 9), ("ppo", 0)],
    ids=str,
)
def test_an_agent_that_dies_is_credited_with_what_its_team_earns_later(trained, algorithm, expected):
    assert team_return(trained(Sacrifice, algorithm, 6000), Sacrifice()) == expected


def test_a_team_may_span_policies_and_have_memory(trained):
    team = [["agent_0", "agent_1"]]
    model = {"memory": "gru", "hidden": [16]}
    policy = trained(
        Sacrifice, {"name": "mappo", "sequence": 4}, 6000, policies="separate", teams=team, model=model
    )
    assert team_return(policy, Sacrifice()) == 9
