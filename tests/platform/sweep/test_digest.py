import pytest

from sparring.platform.config import load_config
from sparring.platform.sweep.digest import digest_of

AS_RELEASED = {
    "ppo": "aaab0d07", "mmd": "19d2f0db", "c51": "eed18f95", "sac": "d67edfd3", "q-learning": "1e99b8b5",
    "ucb": "cd397075", "bc": "fe509b02",
}  # fmt: skip


@pytest.mark.parametrize("algorithm", AS_RELEASED)
def test_a_sweep_of_format_1_is_found_again(algorithm):
    config = load_config({"env": "CartPole-v1", "algorithm": algorithm})
    assert digest_of(config).startswith(AS_RELEASED[algorithm])


@pytest.mark.parametrize("keys", [{"self_play.exploiters": 1}, {"algorithm.symmetries": False}])
def test_a_newer_key_counts_once_it_is_set(keys):
    assert not digest_of(load_config({"env": "CartPole-v1"}, keys)).startswith(AS_RELEASED["ppo"])
