"""What tabular learners and bandits share: they keep arrays of estimates, and have no neural network."""

from __future__ import annotations

import math
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Self

from sparring.errors import InputError
from sparring.policies.algorithms.base import Algorithm, Unused, unused_if
from sparring.policies.algorithms.needs import few_discrete_actions
from sparring.policies.settings import ModelSettings, fill

if TYPE_CHECKING:
    from sparring.envs.spaces import ActionLayout, Space
    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.spec import PolicySpec

MOST_ENTRIES = 50_000_000
"""Of one table. With the counts that go with it, that is under a GiB."""


class TabularAlgorithm(Algorithm):
    def unmet_need(self, actions: ActionLayout) -> str | None:
        return few_discrete_actions(actions)

    def can_observe(self, observation: Space, actions: ActionLayout) -> bool:
        from sparring.policies.algorithms.bins import fewest_bits

        return fewest_bits(observation) + math.log2(math.prod(actions.choices)) <= math.log2(MOST_ENTRIES)

    def check(self, spec: PolicySpec) -> None:
        from sparring.policies.networks.cells import Cells

        actions = math.prod(spec.actions_of(0).choices)
        states = Cells(spec.observation, spec.model, spec.known_seats).count
        if states * actions > MOST_ENTRIES:
            size = f"{states:,}" if states < 10**15 else f"{Decimal(states):.1e}"
            total = f"{states * actions:,}" if states < 10**15 else f"{Decimal(states * actions):.1e}"
            raise InputError(
                f"{self.name} would need a table of {size} states x {actions:,} actions = {total} entries, "
                f"and the limit is {MOST_ENTRIES:,}. Use fewer model.bins, or a network such as dqn."
            )

    def unused(self, situation: Situation) -> Unused:
        of_network = (
            "hidden",
            "conv",
            "board",
            "activation",
            "layer_norm",
            "scale_observations",
            "precision",
        )
        keys = [
            *(f"model.{name}" for name in of_network),
            "resources.gpus_per_learner",
            "resources.gpus_per_runner",
        ]
        return {
            **super().unused(situation),
            **dict.fromkeys(keys, f"{self.name} has no neural network"),
            **unused_if(
                not situation.observes_box, "the observation holds no Box", "model.bins", "model.bounds"
            ),
        }

    def copies_within_limits(self, work: Workload, total: float) -> int:
        """Each runner's share of `total` copies."""
        if self.batch != "auto":
            total = min(total, self.batch)
        return max(int(total / max(work.runners, 1)), 1)

    def choose_model(self, model: ModelSettings, work: Workload) -> ModelSettings:
        from sparring.policies.algorithms.bins import choose_bins

        if model.memory != "none" or model.own_classes:
            raise InputError(
                f"{self.name} has no neural network, so it takes no model.memory or model.network."
            )
        plain = fill(
            model, hidden=[], conv=[], board=None, activation="relu", layer_norm=False, precision="float32"
        )
        plain = replace(plain, scale_observations=False)
        return choose_bins(plain, work.observation, work.seen) if self.has_states(work.observation) else plain

    def has_states(self, observation: Space) -> bool:
        """Whether it keeps estimates for each state that this observation can show."""
        return True

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        if work.learners > 1:
            raise InputError(f"{self.name} keeps one table, so resources.learners can be at most 1.")
        return super().choose_settings(model, work, batch)
