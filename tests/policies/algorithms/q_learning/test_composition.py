"""`sparring.compose`: acting on the mean Q, saving it, and training it further."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import sparring
from tests.support.tasks import Cue, Graph

SMALL = {"model": {"hidden": [32, 32]}}
QUIET = {"tracking": False, "evaluation": {"episodes": 0}}


def arms(*rewards):
    return Graph([{arm: (reward, None) for arm, reward in enumerate(rewards)}])


@pytest.fixture(scope="module")
def on_arms(trained):
    def on_arms(rewards, steps=2000, algorithm=None, **config):
        algorithm = {"name": "soft-q", "temperature": 0.25, "epsilon": 1, **(algorithm or {})}
        return trained(partial(arms, *rewards), algorithm, steps, **SMALL | config)

    return on_arms


def test_discrete_skills_act_on_their_mean_q_and_can_be_trained_further(on_arms):
    left, right = on_arms([1, 0.8, 0]), on_arms([0, 0.8, 1], algorithm={"head": "categorical"})
    both = sparring.compose([left, right])
    mean = (left.q_values(0) + right.q_values(0)) / 2
    assert mean == pytest.approx([0.5, 0.8, 0.5], abs=0.05)
    assert both.q_values(0) == pytest.approx(mean)
    assert both.probabilities(0) == pytest.approx(np.exp(mean / 0.25) / np.exp(mean / 0.25).sum(), abs=1e-5)

    both.save("both")
    assert sparring.load("both").q_values(0) == pytest.approx(mean)
    with pytest.raises(sparring.InputError, match="not empty"):
        left.save("both")
    unchanged = on_arms([0, 0, 300], 200, {"lr": 0, "head": "quantile"}, init="both")
    assert unchanged.q_values(0) == pytest.approx(mean, abs=1e-3)
    assert on_arms([2, 0, 0], init="both").q_values(0) == pytest.approx([2, 0, 0], abs=0.05)


def test_continuous_skills_that_each_hold_one_coordinate_hold_both(trained):
    def skill(axis, place):
        pay = lambda cue, action: -((action[axis] - place) ** 2)  # noqa: E731
        env = partial(Cue, spaces.Discrete(1), lambda cue, rng: 0, spaces.Box(-1, 1, (2,)), pay)
        return trained(
            env,
            {"name": "soft-q", "temperature": 0.01, "minibatch": 64, "steps_per_update": 4},
            3000,
            **SMALL,
        )

    skills = [skill(0, 0.5), skill(1, -0.3)]
    assert skills[0].act_batch([0] * 500)[:, 1].std() > 0.4
    both = sparring.compose(skills)
    actions = both.act_batch([0] * 500)
    assert actions.mean(0) == pytest.approx([0.5, -0.3], abs=0.05)
    assert actions.std(0) == pytest.approx([0.1, 0.1], abs=0.03)
    assert both.q_values(0, actions=actions) == pytest.approx(
        np.mean([each.q_values(0, actions=actions) for each in skills], 0), abs=1e-6
    )


def test_a_saved_composition_is_evaluated_trained_and_resumed(sparring_json):
    brief = {"env": "multi-goal", "stop": {"steps": 64}, **QUIET, **SMALL}
    runs = [sparring.train(algorithm=name, **brief).path for name in ("soft-q", "sac")]
    sparring.compose(runs).save("both")
    assert sparring_json("evaluate", "both", "--episodes", "2")["return"]["agent"] < 0
    run = sparring.train(algorithm="soft-q", init="both", **brief)
    assert Path(run.path, "pictures", "multi-goal.png").read_bytes().startswith(b"\x89PNG")
    assert sparring.resume(run.path, stop={"steps": 128}).summary["updates"] > run.summary["updates"]
    (network,) = sparring.load(run.path).networks.values()
    (original,) = sparring.load(runs[1]).networks.values()
    assert network.skills[1].head.layer.weight.equal(original.head.layer.weight)


def test_a_skills_own_network_is_not_imported_without_trust(on_arms, tmp_path):
    sparring.compose([on_arms([0, 1], 64)]).save("both")
    description = json.loads((file := tmp_path / "both" / "policy.json").read_text())
    (policy_spec,) = description["policies"].values()
    policy_spec["skills"][0]["model"]["network"] = "unknown:Encoder"
    file.write_text(json.dumps(description))
    with pytest.raises(sparring.InputError, match="trust=True"):
        sparring.load("both")


def test_what_cannot_compose_is_refused(on_arms):
    soft = on_arms([0, 1], 64)
    for policies, message in (
        ([], "1 to 64"),
        (soft, "takes a list"),
        ([soft, on_arms([0, 1, 2], 64)], "actions must agree"),
        ([soft, on_arms([0, 1], 64, {"temperature": 0})], "policy 2 is soft-q with no temperature"),
    ):
        with pytest.raises(sparring.InputError, match=message):
            sparring.compose(policies)


def test_init_keeps_the_values_of_a_run(trained):
    earlier = sparring.train(env="bandit", algorithm="soft-q", stop={"steps": 300}, **QUIET)
    later = trained(
        "bandit",
        {"name": "soft-q", "lr": 0},
        100,
        init=earlier.path,
        env_args={"means": [0, 0, 9], "deviation": 1},
    )
    assert later.q_values([1]) == pytest.approx(sparring.load(earlier.path).q_values([1]), abs=1e-4)
