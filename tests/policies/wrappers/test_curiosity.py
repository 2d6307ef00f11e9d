import pytest

import sparring

QUIET = {"tracking": False, "evaluation": {"episodes": 0}}


@pytest.mark.parametrize(
    ("algorithm", "size", "episodes"),
    [("q-learning", 20, 10_000), ({"name": "dqn", "steps_per_update": 4}, 10, 1000), ("ppo", 12, 2500)],
    ids=str,
)
def test_curiosity_finds_the_treasure_of_the_deep_sea(algorithm, size, episodes):
    config = {"env": "deep-sea", "env_args": {"size": size}, "algorithm": algorithm}
    run = sparring.train(**config, curiosity=1, stop={"episodes": episodes}, **QUIET)
    assert run.history[-1]["totals"]["treasure"] > episodes / 10
    assert 0.8 < run.summary["return"]["agent"] < 0.9901


def test_without_curiosity_the_treasure_stays_hidden():
    config = {"env": "deep-sea", "env_args": {"size": 20}, "algorithm": "q-learning"}
    assert sparring.train(**config, stop={"episodes": 10_000}, **QUIET).history[-1]["totals"] == {
        "treasure": 0
    }
