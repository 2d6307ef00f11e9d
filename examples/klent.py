"""Lambda returns with a policy held near its past self and near uniform, after KLENT (Ota et al. 2026).

sparring train env=connect-four algorithm=examples/klent.py:Klent stop.steps=1000000
"""

import torch
from torch import Tensor

from sparring.policies.algorithms.q_learning import SoftQ
from sparring.policies.algorithms.q_learning.network import Assessment, QNetwork
from sparring.policies.algorithms.q_learning.targets import Bootstrap
from sparring.policies.experience import Batch, Inputs
from sparring.policies.losses.softmax import log_softmax, only_legal
from sparring.policies.networks.board import SpatialHead
from sparring.policies.networks.torso import dense
from sparring.policies.settings import setting
from sparring.policies.spec import PolicySpec


class PolicyAndQ(QNetwork):
    """The `prediction` of its assessments is the log of the learned policy."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        self.actor = dense(self.torso.width, len(self.actions), 0.01)
        self.spatial = SpatialHead.fitting(self.torso.encoder, len(self.actions))

    def heads(self, inputs: Inputs) -> tuple[Tensor, Assessment]:
        legal, leaves = self.legal_combinations(inputs.mask), self.preprocessor(inputs.observation)
        features, cells, memory = self.torso.with_cells(leaves, inputs.seat, inputs.memory)
        outputs = self.head(features, legal, cells)
        logits = self.actor(features) + (self.spatial(cells)[:, :, 0] if self.spatial else 0)
        log_policy = log_softmax(only_legal(logits, legal))
        return outputs, Assessment(self.head.predict(outputs)[0], log_policy, legal, memory)

    def assess(self, inputs: Inputs, training: bool = False) -> Assessment:
        return self.heads(inputs)[1]

    def action_scores(self, q: Tensor, prediction: Tensor) -> Tensor:
        """Their softmax at the temperature maximises Q, plus that much entropy, less `kl` times the KL."""
        return (q + self.algorithm.kl * prediction) * (
            self.temperature / (self.temperature + self.algorithm.kl)
        )

    def bootstrap(self, assessment: Assessment, policy: Tensor, bonus: Tensor) -> Bootstrap:
        return self.bootstrap_of(assessment.q, assessment.q[..., None], policy, torch.zeros_like(bonus))

    def forward_train(self, batch: Batch) -> dict[str, Tensor]:
        outputs, assessment = self.heads(batch.inputs)
        improved = self.policy(assessment)[0].detach()
        taken = outputs.gather(1, batch.action[:, :, None])[:, 0]
        return {"taken": taken, "cross_entropy": -(improved * assessment.prediction).sum(1)}


class Klent(SoftQ):
    recordable = True
    gamma, lambda_, epsilon, temperature = "auto", 0.88, 0.0, 0.03
    kl: float = setting(0.1, "Weight of the divergence from the learned policy, in reward units.", ge=0)

    def build_network(self, spec: PolicySpec) -> PolicyAndQ:
        return PolicyAndQ(spec)

    def loss(self, network: PolicyAndQ, batch: Batch, outputs: dict[str, Tensor]) -> Tensor:
        return super().loss(network, batch, outputs) + outputs["cross_entropy"] @ batch.weights
