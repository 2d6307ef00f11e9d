"""Gumbel AlphaZero (Danihelka et al. 2022): the network learns what its own tree search finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sparring.policies.algorithms.base import Unused, unused_if
from sparring.policies.algorithms.games import game_batch
from sparring.policies.algorithms.gradient import GradientAlgorithm, affordable_minibatch
from sparring.policies.settings import ModelSettings, fill, setting

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from sparring.envs.spaces import ActionLayout
    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.experience import Batch, Transitions
    from sparring.policies.networks import Network
    from sparring.policies.spec import PolicySpec

MOVES_OF_A_ROLLOUT = 4
"""Few, so that there are many copies, whose leaves share each pass of the network."""
MOST_PYTHON_COPIES = 64


class AlphaZero(GradientAlgorithm):
    """Its batch has the columns `search_policy` [row, action] and `value_targets` [row, agent]."""

    family = "Learning from search"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"alphazero": {"gamma": "auto"}}
    searches = takes_symmetries = True
    columns_by_action = ("search_policy",)

    simulations: int = setting(8, "Of the search before each move in training.", ge=2, le=10_000)
    considered: int = setting(4, "The most moves that a search draws and compares.", ge=2)
    value_scale: float = setting(0.5, "How far the values that search finds move the policy.", gt=0)
    lambda_: float = setting(
        0.8, "Values learn from those of search at 0, and from results at 1.", ge=0, le=1
    )
    epsilon: float = setting(0.05, "Chance of a random move in training.", ge=0, le=1)
    window: int = setting(3, "The latest rounds that each epoch goes over.", ge=1, le=1000)
    symmetries: bool = setting(True, "Also learn from the mirror images that the environment declares.")

    def add_columns(self, trainer: Any, transitions: Transitions) -> dict[str, np.ndarray]:
        from sparring.policies.experience.transitions import END

        network = trainer.network
        followed, found, policy = network.search_results(transitions)
        targets, traces = found.copy(), self.lambda_ * followed[:, 0]  # a random move cuts the trace
        values = targets[:, 0]
        if len(unsearched := (transitions.next < END).nonzero()[0]):
            values[unsearched] = trainer.predict(network.state_values, transitions.subset(unsearched))
        values += traces * (trainer.lambda_returns(transitions, values, traces) - values)
        _, mean, square = trainer.moments(values[transitions.ready])[0]
        if square > 0:
            network.fit_critic(mean, max(square - mean**2, 0.01 * square) ** 0.5, shift=0.0)
        return {"search_policy": policy, "value_targets": targets}

    def loss(self, network: Any, batch: Batch, outputs: dict[str, Tensor]) -> Tensor:
        log_policy = outputs["log_policy"]
        policy_loss = -(batch.search_policy * log_policy).sum(1) @ batch.weights
        value_loss = network.values_loss(outputs, batch.value_targets) @ batch.weights
        entropy = -(log_policy.exp() * log_policy).sum(1) @ batch.weights
        batch.log(policy_loss=policy_loss, value_loss=value_loss, entropy=entropy)
        return policy_loss + value_loss

    def build_network(self, spec: PolicySpec) -> Network:
        from sparring.policies.algorithms.alphazero.network import PolicyValueNetwork

        return PolicyValueNetwork(spec)

    @property
    def rounds_kept(self) -> int:
        return self.window

    def unmet_need(self, actions: ActionLayout) -> str | None:
        return None if actions.space.kind == "Discrete" else "Discrete actions"

    def check(self, spec: PolicySpec) -> None:
        from sparring.policies.search.searching import require_searchable

        require_searchable(spec, self.name)
        super().check(spec)

    def unused(self, situation: Situation) -> Unused:
        return super().unused(situation) | unused_if(
            self.considered > self.simulations, "it is above algorithm.simulations", "algorithm.considered"
        )

    def _with_search(self, work: Workload) -> Workload:
        """The steps that are expected within a time limit were reckoned without search."""
        is_timed = work.stop.keys() == {"seconds"}
        return replace(work, steps=max(work.steps // self.simulations, 1)) if is_timed else work

    def choose_copies(self, work: Workload) -> int:
        copies = game_batch(self._with_search(work)) // MOVES_OF_A_ROLLOUT
        return self.copies_within_limits(work, copies if work.vectorised else min(copies, MOST_PYTHON_COPIES))

    def choose_batch(self, work: Workload, copies: int) -> int:
        return self.batch_within_limits(work, copies, game_batch(self._with_search(work)), MOVES_OF_A_ROLLOUT)

    def choose_model(self, model: ModelSettings, work: Workload) -> ModelSettings:
        return super().choose_model(model, self._with_search(work))

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        usual = game_batch(self._with_search(work))
        chosen = fill(
            self,
            lr=[(0.0, 5e-4), (0.02, 5e-3), (1.0, 0.0)],
            epochs=1 if work.vectorised else 2,  # beside a search in Python, updates are cheap
            minibatch=affordable_minibatch(work, max(usual // 8, min(usual // 4, 128))),
        )
        return super(AlphaZero, chosen).choose_settings(model, work, batch)
