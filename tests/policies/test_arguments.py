"""`model.network_args` and `model.critic_network`, and a mixer of the user's."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import sparring
from sparring import InputError
from sparring.policies.networks.mixers import Mixer
from sparring.policies.plain_data import Private

TINY = {"stop": {"steps": 64}, "tracking": False, "evaluation": {"episodes": 0}}


class Actor(nn.Module):
    def __init__(self, space, width=4, **others):
        super().__init__()
        self.layer, self.others = nn.Linear(space.shape[0], width), others

    def forward(self, observation):
        return self.layer(observation)


class Critic(Actor):
    def __init__(self, space, width=4, depth=1):
        super().__init__(space, width, depth=depth)


class Narrow(Actor):
    def __init__(self, space, width=4):
        super().__init__(space, width)


class Weighted(Mixer):
    def __init__(self, spec):
        super().__init__(spec)
        self.log_weights = nn.Parameter(torch.zeros(spec.members))

    def forward(self, q, state):
        return (q * self.log_weights.exp()).sum(-1)


def network_of(run):
    (network,) = sparring.load(run.path, trust=True).networks.values()
    return network


def test_arguments_keep_their_spelling_and_types_and_no_secret_is_saved(monkeypatch):
    monkeypatch.setenv("PLACE", "far-away")
    kept = {"Kernel": (3, 3), "by_seat": {0: "a"}, "layer": nn.Tanh, "scale": np.float32(2)}
    arguments = {**kept, "api_key": "hunter2-hunter2", "place": "${env:PLACE}"}
    run = sparring.train(env="bandit", model={"network": Actor, "network_args": arguments}, **TINY)
    with pytest.raises(InputError, match=r"network_args.api_key holds a secret"):
        sparring.resume(run.path, stop={"steps": 128})
    sparring.resume(run.path, stop={"steps": 128}, model={"network_args": {"api_key": "hunter2-hunter2"}})
    for file in (each for each in Path(run.path).rglob("*") if each.is_file()):
        assert b"hunter2" not in file.read_bytes()
        assert b"far-away" not in file.read_bytes()
    assert network_of(run).torso.encoder.module.others["api_key"] == "hunter2-hunter2"

    monkeypatch.setattr(Private, "_values", {})  # as in another process
    others = network_of(run).torso.encoder.module.others
    assert others == {**kept, "api_key": "<secret>", "place": "far-away"}
    assert type(others["scale"]) is np.float32


def test_each_of_two_networks_gets_the_arguments_that_it_takes():
    model = {"network": Narrow, "critic_network": Critic, "network_args": {"width": 7, "depth": 2}}
    network = network_of(sparring.train(env="spread", algorithm="mappo", model=model, **TINY))
    actor, critic = network.torso.encoder.module, network.critic_torso.encoder.module
    assert (type(actor), actor.layer.out_features) == (Narrow, 7)
    assert (type(critic), critic.layer.out_features, critic.others) == (Critic, 7, {"depth": 2})
    assert critic.layer.in_features == network.spec.state.size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"widht": 3}, "'widht'. It takes width"), ({"width": object()}, "network_args.width cannot be saved")],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        sparring.train(env="bandit", model={"network": Narrow, "network_args": arguments}, **TINY)


def test_the_users_mixer_is_trained_and_never_taped():
    network = network_of(sparring.train(env="spread", algorithm={"name": "qmix", "mixer": Weighted}, **TINY))
    assert network.mixer.log_weights.abs().min() > 0
    assert not network.is_recorded
