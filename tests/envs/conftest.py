import pytest

from sparring.envs.catalog import make_env
from sparring.envs.protocol import Request
from sparring.envs.random_play import RandomPlayer


@pytest.fixture(scope="session")
def played():
    """A batch after a reset and this many random steps."""

    def played(env, steps=0, env_args=None, wrappers=(), **request):
        batch = make_env(env, env_args or {}, Request(**request), wrappers)
        batch.reset()
        player = RandomPlayer(batch)
        for _ in range(steps):
            batch.step(player.actions())
        return batch

    return played
