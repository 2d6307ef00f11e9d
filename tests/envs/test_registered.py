"""A quick part of benchmarks/environments.py."""

import pytest

from benchmarks.environments import registered, train_load_act


def test_the_sweep_covers_every_family():
    namespaces = {name.rpartition("/")[0] for name in registered()}
    assert namespaces == {"", "classic", "butterfly", "sisl", "mpe", "ALE"}
    assert {"Acrobot-v1", "Taxi-v3", "BipedalWalker-v3"} <= set(registered())


@pytest.mark.parametrize(
    "name",
    ["Blackjack-v1", "Taxi-v3", "Pendulum-v1", "classic/leduc_holdem-v4", "mpe/simple_speaker_listener-v4"],
)
def test_it_trains_saves_loads_and_acts_with_nothing_but_env(name, tmp_path):
    assert train_load_act(name, tmp_path / "run", {"steps": 2000})["updates"] > 0
