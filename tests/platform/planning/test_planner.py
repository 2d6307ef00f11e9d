import numpy as np
import pytest
from gymnasium import spaces

import sparring
from sparring.errors import InputError
from sparring.platform.config import config_data, dump_config, load_config
from sparring.platform.planning import memory
from sparring.platform.planning.planner import make_plan
from sparring.platform.rollout.lineup import family_name
from tests.support.tasks import Cue, Graph

HUNT = {
    "hunters": {"agents": "adversary_*", "algorithm": "ppo"},
    "prey": {"agents": "agent_*", "algorithm": {"name": "soft-q", "lambda": 0.5}},
}


def plan_of(**config):
    return make_plan(load_config(config))


def lineup(plan):
    return {name: policy_spec.agents for name, policy_spec in plan.policy_specs.items()}


def test_agents_that_differ_by_a_number_share_a_policy():
    assert lineup(plan_of(env="tag")) == {
        "adversary": ("adversary_0", "adversary_1", "adversary_2"),
        "agent": ("agent_0",),
    }
    assert list(lineup(plan_of(env="connect-four", policies="separate"))) == ["player_0", "player_1"]
    assert [family_name(each) for each in ("7", "12", "red-3", "('blue', 1)")] == [
        "agent",
        "agent",
        "red",
        "('blue",
    ]


@pytest.mark.parametrize(
    "config",
    [
        {"env": "CartPole-v1", "algorithm": "soft-q"},
        {"env": "tag", "algorithm": "qmix"},
        {"env": "tag", "algorithm": "dqn", "policies": HUNT},
        {
            "env": "connect-four",
            "policies": {"a": {"agents": "player_0"}, "b": {"agents": "*", "fixed": "mcts:5"}},
        },
    ],
    ids=["single", "differing", "table", "fixed"],
)
def test_the_saved_config_gives_the_same_plan(config, tmp_path):
    plan = plan_of(**config)
    (tmp_path / "config.yaml").write_text(dump_config(plan.config))
    again = make_plan(load_config(tmp_path / "config.yaml"))
    assert again.policy_specs == plan.policy_specs
    assert (again.rollout_steps, config_data(again.config)) == (plan.rollout_steps, config_data(plan.config))


def test_the_temperature_follows_the_size_of_the_rewards():
    def temperature(size):
        return plan_of(
            env=lambda: Graph([{0: (size, None)}]), algorithm="soft-q"
        ).config.algorithm.temperature

    assert temperature(1000) == pytest.approx(1000 * temperature(1))


def test_a_team_looks_less_far_ahead_under_a_short_time_limit():
    def gamma(**config):
        return plan_of(algorithm="mappo", **config).config.algorithm.gamma

    assert gamma(env="spread") == 0.92
    assert gamma(env="spread", env_args={"max_cycles": 1000}) == gamma(env="tic-tac-toe") == 0.99


def test_negamax_is_used_where_it_is_declared_and_can_hold():
    assert plan_of(env="connect-four").config.self_play.negamax is True
    assert plan_of(env="connect-four", policies="separate").config.self_play.negamax is False
    assert plan_of(env="spread", env_args={"N": 2}).config.self_play.negamax is False


def test_default_sizes_shrink_to_fit_large_observations():
    huge = spaces.Box(0, 255, (1000, 1000, 3), np.uint8)
    env = lambda: Cue(huge, lambda cue, rng: np.zeros(huge.shape, np.uint8))  # noqa: E731
    assert plan_of(env=env, algorithm="dqn").config.algorithm.replay * 3e6 < 2**31
    assert plan_of(env=env, algorithm="ppo").config.algorithm.batch * 3e6 < 2**30


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"env": "Pendulum-v1", "algorithm": "dqn"},
            r'discrete actions, but agent "agent" has Box.* These fit: .*ppo',
        ),
        ({"env": "tag", "policies": {"a": {"agents": "adversery_0"}}}, 'Did you mean "adversary_0"'),
        ({"env": "tag", "policies": {"a": {"agents": "adversary_*"}}}, "No policy plays agent_0"),
        ({"env": "tag", "policies": {"a": {"agents": "*"}}}, "a policy of its own"),
        ({"env": "tag", "policies": {"a": {"agents": "*", "fixed": "random"}}}, "nothing to train"),
        ({"env": "tag", "teams": [["agent_7"]]}, 'no agent "agent_7"'),
        ({"env": "tag", "evaluation": {"against": "mcts:10"}}, "mcts:N cannot play"),
        ({"env": "tag", "evaluation": {"against": "randon"}}, 'Did you mean "random"'),
        ({"env": "CartPole-v1", "evaluation": {"against": "random"}}, "one team"),
        ({"env": "spread", "env_args": {"N": 2}, "self_play": {"negamax": True}}, "move in turn"),
        (
            {"env": "spread", "curriculum": [{"after": {"steps": 9}, "env_args": {"N": 4}}]},
            "changes the spaces",
        ),
        ({"env": "spread", "algorithm": {"name": "qmix", "head": "categorical"}}, "head=scalar"),
        (
            {"env": "spread", "env_args": {"N": 50}, "algorithm": {"name": "dqn", "replay": 1e9}},
            "replay needs .* GiB",
        ),
        ({"env": "tic-tac-toe", "model": {"hidden": [16384] * 400}}, "model needs .* GiB"),
        ({"env": "connect-four", "model": {"conv": [{"channels": 4096, "padding": 64}] * 4}}, "needs .* GiB"),
        (
            {"env": "bandit", "algorithm": {"name": "qr-dqn", "atoms": 1024, "minibatch": 2**20}},
            "minibatch needs .* GiB",
        ),
        (
            {"env": "spread", "env_args": {"N": 300}, "resources": {"envs_per_runner": 2**20}},
            "envs_per_runner needs .* GiB",
        ),
        ({"env": "connect-four", "model": {"conv": [{"kernel": 7}]}}, "image of 6 x 7"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(config, message):
    with pytest.raises(InputError, match=message):
        plan_of(**config)


def test_a_containers_memory_limit_counts(monkeypatch, tmp_path):
    limit, config = tmp_path / "memory.max", {"env": "spread", "algorithm": {"name": "dqn", "replay": 1.5e7}}
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [limit])
    limit.write_text("max\n")
    assert plan_of(**config).policy_specs["agent"].algorithm.replay == 1.5e7
    limit.write_text(f"{2**30}\n")
    with pytest.raises(InputError, match="has 1 GiB"):
        plan_of(**config)


def test_each_policy_may_have_its_own_algorithm_or_be_an_earlier_run(trained):
    first = trained("tag", "ppo", 1000, policies=HUNT, output="first")
    assert first.q_values(np.zeros(14), "agent_0").shape == (5,)
    with pytest.raises(InputError, match="ppo learns no Q values"):
        first.q_values(np.zeros(16), "adversary_0")
    second = trained("tag", "mappo", 1000, policies=HUNT | {"prey": {"agents": "agent_0", "fixed": "first"}})
    assert second.agents == ["adversary_0", "adversary_1", "adversary_2"]


def test_init_starts_from_an_earlier_runs_weights_and_model(trained):
    env = lambda: Graph([{0: (3, None), 1: (1, None)}])  # noqa: E731
    first = trained(env, "dqn", 2000, model={"hidden": [7]}, output="first")
    second = trained(env, {"name": "dqn", "lr": 0}, 500, init="first")
    assert second.q_values(0) == pytest.approx(first.q_values(0), abs=1e-4)
    with pytest.raises(InputError, match="does not fit"):
        sparring.train(env=env, algorithm="ppo", init="first")


@pytest.mark.parametrize("algorithm", [{"name": "ppo"}, {"name": "soft-q", "temperature": 0.1}], ids=str)
def test_init_keeps_the_scale_of_observations(trained, algorithm):
    first = trained("CartPole-v1", algorithm, 600, output="first")
    second = trained("CartPole-v1", algorithm | {"lr": 0}, 200, init="first", seed=1)
    seen = np.array([0.1, 0.5, -0.1, 0.3])
    assert second.probabilities(seen) == pytest.approx(first.probabilities(seen), abs=1e-4)


def test_init_does_not_drop_a_part_that_the_policy_acted_with(trained):
    trained("bandit", "dqn", 50, model={"memory": "gru", "hidden": [4]}, output="first")
    with pytest.raises(InputError, match=r"at torso\.cell"):
        plan_of(env="bandit", algorithm="dqn", init="first")


def test_a_curriculum_may_add_agents():
    near = {"num_agent_neighbors": 1, "num_landmark_neighbors": 1}
    stage = {"after": {"steps": 1000}, "env_args": {"N": 4}}
    config = {"env_args": {"N": 2, **near}, "curriculum": [stage], "stop": {"steps": 3000}, "tracking": False}
    history = sparring.train(env="spread", algorithm="qmix", **config).history
    assert next(len(line["return"]) for line in history if line["return"]) == 2
    assert len(history[-1]["return"]) == 4


@pytest.mark.parametrize(
    ("algorithm", "steps", "synchronous", "copies", "moves"),
    [
        ("ppo", 81_920, True, 16, 16),
        ("ppo", 81_920, False, 4, 64),
        ("ppo", 10**6, False, 16, 16),
        ("dqn", 40_960, False, 2, 32),
        ({"name": "dqn", "lambda": 0.8}, 81_920, False, 2, 64),
    ],
)
def test_stale_rollouts_of_a_short_run_are_not_cut_into_a_few_moves(
    algorithm, steps, synchronous, copies, moves
):
    resources = {"runners": 8, "synchronous": synchronous}
    plan = plan_of(env="CartPole-v1", algorithm=algorithm, stop={"steps": steps}, resources=resources)
    assert (plan.config.resources.envs_per_runner, plan.rollout_steps) == (copies, moves)
