"""Data augmentation by the environment's symmetries."""

from collections.abc import Sequence

import numpy as np

from sparring.envs.protocol import Symmetry
from sparring.policies.trainers.base import Arrays


class Mirror:
    """A policy gradient keeps the probability with which the original action was drawn, which makes the
    right ratio for its image too (Mittal et al. 2024).
    """

    def __init__(self, symmetries: Sequence[Symmetry], columns_by_action: Sequence[str] = ()) -> None:
        self._orders = [
            (np.array(each.observation), np.array(each.action), np.argsort(each.action))
            for each in symmetries
        ]
        self._by_action = ("mask", *columns_by_action)

    def __call__(self, fields: Arrays) -> Arrays:
        """Turn equal shares of each minibatch by each symmetry, in place. Fields are [update, row, ...]."""
        if not self._orders:
            return fields
        observation, action = fields["observation"], fields["action"]
        parts, rows = len(self._orders) + 1, action.shape[1]
        for index, (cells, options, renamed) in enumerate(self._orders):
            part = slice(index * rows // parts, (index + 1) * rows // parts)
            observation[:, part] = observation[:, part].take(cells, 2)
            action[:, part] = renamed[action[:, part]]
            for column in (fields[name] for name in self._by_action if name in fields and fields[name].size):
                column[:, part] = column[:, part].take(options, -1)
        return fields
