"""Your own algorithm: advantage-weighted regression (Peng et al. 2019).

The critic learns TD(lambda) returns over the latest rounds, and the actor imitates their actions, each
weighted by the exponential of its advantage.

sparring train env=CartPole-v1 algorithm=awr.py:AWR stop.steps=150000
"""

import numpy as np

from sparring.policies.algorithms import GradientAlgorithm, Schedule, setting
from sparring.policies.networks import ActorCritic


class AWR(GradientAlgorithm):
    recordable = True  # `loss` is plain torch, so it may be replayed from a tape

    lambda_: float = setting(0.95, "Of the returns.", ge=0, le=1)
    beta: Schedule = setting(1.0, "Temperature of the weights, in deviations of the advantage.", gt=0)
    max_weight: float = setting(20.0, "Where the weights are clipped.", gt=0)
    rounds: int = setting(4, "The latest rounds that are learned from.", ge=1, le=1000)
    epochs = 2  # another default for a setting that every gradient algorithm has

    @property
    def rounds_kept(self):
        return self.rounds

    def build_network(self, spec):
        return ActorCritic(spec)

    def add_columns(self, trainer, transitions):
        """Once a round, in NumPy. Only the rows that are `ready` are learned from."""
        network, ready = trainer.network, transitions.ready
        values = trainer.predict(network.state_values, transitions)
        returns = trainer.lambda_returns(transitions, values, self.lambda_)
        # The critic works in the range of the returns, whatever their size, as in PopArt.
        network.critic.move_range(*trainer.mean_and_deviation(returns[ready]), keep_predictions=True)
        mean, deviation = trainer.mean_and_deviation((returns - values)[ready])
        return {"returns": returns, "advantages": (returns - values - mean) / deviation}

    def loss(self, network, batch, outputs):
        """For each minibatch, in torch."""
        weights = (batch.advantages / self.beta).clamp(max=np.log(self.max_weight)).exp()
        actor_loss = -(weights * outputs["log_prob"]) @ batch.weights
        critic_loss = network.value_loss(outputs, batch.returns) @ batch.weights
        batch.log(actor_loss=actor_loss, critic_loss=critic_loss, weight=weights @ batch.weights)
        return actor_loss + critic_loss
