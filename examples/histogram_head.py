"""Your own head: the mean return, learned as a histogram of a Gaussian around it (HL-Gauss).

sparring train env=CartPole-v1 algorithm=dqn algorithm.head=examples/histogram_head.py:HistogramHead
"""

from torch import Tensor

from sparring.policies.networks.heads import CategoricalHead

DEVIATION = 0.75
"""In spacings of the atoms."""


class HistogramHead(CategoricalHead):
    def target(self, values: Tensor, weights: Tensor) -> Tensor:
        """A distribution of returns, [decision, points], as probabilities of the atoms: [decision, atom]."""
        atoms = self.support
        mean = (values * weights).sum(1, keepdim=True)
        distance = (atoms - mean) / (DEVIATION * (atoms[1] - atoms[0]))
        return (-distance.square() / 2).softmax(1)
