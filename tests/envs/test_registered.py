"""Names from `ray.tune.register_env`."""

import pytest
from ray.tune import registry

import sparring
from sparring import InputError
from sparring.envs.catalog import make_env
from sparring.envs.protocol import Request
from tests.support.toys import Cue, small


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry._global_registry, "_to_flush", {})


def test_a_run_takes_the_name_and_asks_for_it_where_it_is_not_registered():
    registry.register_env("cue", lambda settings: Cue(pay=0, **settings))
    run = sparring.train(**small(steps=64, env="cue", env_args={"base": 2}))
    assert run.history[-1]["return"] == {"agent": 8}
    registry._global_registry.unregister(registry.ENV_CREATOR, "cue")
    with pytest.raises(InputError, match=r'no environment "cue".*register_env'):
        sparring.resume(run.path, stop={"steps": 128})


def test_a_name_that_sparring_has_too_is_refused_unless_it_means_the_same():
    registry.register_env("gridworld", lambda settings: sparring.envs.rllib_env("gridworld"))
    assert make_env("gridworld", {}, Request()).spec.vectorised
    for name in ("gridworld", "CartPole-v1"):
        registry.register_env(name, lambda settings: Cue())
        with pytest.raises(InputError, match="under another name"):
            make_env(name, {}, Request())
