"""Your own actor and critics on a Box: TD3 (Fujimoto et al. 2018), without its delay of the actor.

sparring train env=Pendulum-v1 algorithm=td3.py:TD3 stop.steps=20000
"""

from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.func import functional_call

from sparring.policies.algorithms import ReplayAlgorithm, Schedule, setting
from sparring.policies.networks import ActorCritic, Choice
from sparring.policies.networks.torso import Torso
from sparring.policies.settings import scheduled
from sparring.policies.trainers import ReplayTrainer


class TwinCritics(nn.Module):
    def __init__(self, spec, actions, units=64):
        super().__init__()
        encoder_alone = replace(spec.model, hidden=[], memory="none")
        self.torso = Torso(spec.observation, encoder_alone, len(spec.agents))
        self.heads = nn.ModuleList(
            nn.Sequential(
                *(nn.Linear(self.torso.width + actions, units), nn.LayerNorm(units), nn.ReLU()),
                *(nn.Linear(units, units), nn.ReLU(), nn.Linear(units, 1)),
            )
            for _ in range(2)
        )

    def forward(self, leaves, inputs, action):
        features, _ = self.torso(leaves, inputs.seat, inputs.memory)
        return torch.cat([head(torch.cat([features, action], 1)) for head in self.heads], 1)


class TD3Network(ActorCritic):
    def __init__(self, spec):
        super().__init__(spec, has_critic=False)
        self.critics = TwinCritics(spec, self.layout.width)
        self.register_buffer("noise", torch.tensor(scheduled(self.algorithm.noise, 0)))

    def outputs(self, inputs, training=False):
        """The greedy action, on [-1, 1], and the new memory."""
        means, memory = super().outputs(inputs, training)
        return means.tanh(), memory

    def q(self, inputs, action, learns=True):
        """[row, 2]. Unless it `learns`, the gradient reaches only the action."""
        weights = {} if learns else {name: each.detach() for name, each in self.critics.named_parameters()}
        return functional_call(self.critics, weights, (self.preprocessor(inputs.observation), inputs, action))

    def forward_train(self, batch):
        means, _ = super().outputs(batch.inputs, True)
        return {"q": self.q(batch.inputs, batch.action), "means": means}

    def sample(self, seen, rng, mode, executor):
        best = self.act(seen, rng, "greedy", executor)
        drawn = np.clip(rng.normal(best.drawn, self.noise.item()), -1, 1).astype(np.float32)
        return Choice(action=self.for_environment(drawn), memory=best.memory, drawn=drawn)

    def value(self, inputs):
        return self.q(inputs, self.outputs(inputs)[0]).amin(1)


class TD3Trainer(ReplayTrainer):
    def update(self, progress):
        self.network.noise.fill_(scheduled(self.algorithm.noise, progress))  # runners get it with the weights
        super().update(progress)

    def update_target_network(self):
        self.blend_target_network(self.algorithm.tau)


class TD3(ReplayAlgorithm):
    noise: Schedule = setting([0.5, 0.1], "Deviation of the exploring actions, on [-1, 1].", ge=0)
    smoothing: float = setting(0.2, "Deviation of the noise on the target's action.", ge=0)
    tau: float = setting(0.02, "How far the target network moves in each update.", gt=0, le=1)
    target_every = 1

    def unmet_need(self, actions):
        is_bounded = np.isfinite([actions.low, actions.high]).all()
        return None if is_bounded and not actions.choices else "bounded continuous actions"

    def build_network(self, spec):
        return TD3Network(spec)

    def build_trainer(self, network, seed, collective):
        return TD3Trainer(network, seed, collective)

    def loss(self, network, batch, outputs):
        with torch.no_grad():
            action, _ = network.target_network.outputs(batch.next_inputs)
            action = (action + (self.smoothing * torch.randn_like(action)).clamp(-0.5, 0.5)).clamp(-1, 1)
            targets = batch.td_targets(network.target_network.q(batch.next_inputs, action).amin(1))
        errors = (outputs["q"] - targets[:, None]).square().mean(1)
        batch.prioritise(errors)
        critic_loss = errors @ batch.weights
        q = network.q(batch.inputs, outputs["means"].tanh(), learns=False)[:, 0]
        # Far out, tanh passes no gradient, and an actor that got there would stay.
        saturation = (outputs["means"].abs() - 2).relu().square().sum(1)
        actor_loss = (saturation - q) @ batch.weights
        batch.log(critic_loss=critic_loss, actor_loss=actor_loss)
        return critic_loss + actor_loss
