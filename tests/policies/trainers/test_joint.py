"""A JointTrainer couples the policies of a real run."""

import numpy as np
import torch

import sparring
from sparring.policies.algorithms.policy_gradient import PolicyGradient
from sparring.policies.trainers import JointTrainer
from tests.support.toys import small


class Averaging(JointTrainer):
    """After every second round, all policies take the mean of their weights."""

    rounds = 0

    def update(self, progress):
        super().update(progress)
        self.rounds += 1
        if self.rounds % 2 == 0:
            weights = [trainer.optimiser.weights for trainer in self.trainers.values()]
            mean = torch.stack(weights).mean(0)
            for own in weights:
                own.copy_(mean)

    def statistics(self):
        return {name: own | {"rounds": self.rounds} for name, own in super().statistics().items()}

    def state(self):
        state = super().state()
        state["left"]["rounds"] = np.array([self.rounds])
        return state

    def load_state(self, state):
        super().load_state(state)
        self.rounds = state["left"]["rounds"].item()


class Federated(PolicyGradient):
    def build_joint_trainer(self, trainers):
        return Averaging(trainers)


def gap(run):
    """The largest difference between the two policies' weights."""
    left, right = (network.parameters() for network in sparring.load(run.path, trust=True).networks.values())
    return max((a - b).abs().max().item() for a, b in zip(left, right, strict=True))


def test_its_update_statistics_and_state_are_those_of_the_run():
    policies = {"left": {"agents": "agent_0"}, "right": {"agents": "agent_1"}}
    keys = small(steps=3 * 64, env="spread", env_args={"N": 2}, policies=policies)
    keys["algorithm"]["name"] = f"{__name__}:Federated"
    run = sparring.train(**keys)
    assert gap(run) > 1e-3
    resumed = sparring.resume(run.path, stop={"steps": 4 * 64})
    assert gap(resumed) == 0
    for name in policies:
        assert [record["learning"][name]["rounds"] for record in resumed.history] == [1, 2, 3, 4]
