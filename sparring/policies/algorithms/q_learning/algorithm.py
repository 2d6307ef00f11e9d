"""Q-learning: DQN, C51, QR-DQN, IQN, VDN and QMIX are presets of one design, a head times a backup."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from sparring.errors import InputError
from sparring.policies.algorithms.base import Unused, unused_if
from sparring.policies.algorithms.games import MOVES_OF_A_ROLLOUT, game_batch, game_temperature
from sparring.policies.algorithms.needs import few_discrete_actions
from sparring.policies.algorithms.replay import ReplayAlgorithm
from sparring.policies.settings import Auto, ModelSettings, OwnClass, Schedule, fill, setting

if TYPE_CHECKING:
    from torch import Tensor

    from sparring.envs.spaces import ActionLayout
    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.experience import Batch
    from sparring.policies.networks import Network
    from sparring.policies.spec import PolicySpec
    from sparring.policies.trainers import Collective, Trainer

COLDEST = 1e-8
"""The temperature where random play finds no reward: its entropy bonus must not outweigh one of any size."""


class QLearning(ReplayAlgorithm):
    family = "Q-learning"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "dqn": {},
        "c51": {"head": "categorical"},
        "qr-dqn": {"head": "quantile", "atoms": 32},
        "iqn": {"head": "implicit", "atoms": 32},
        "vdn": {"gamma": "auto", "mixer": "sum", "dueling": False},
        "qmix": {"gamma": "auto", "mixer": "monotonic", "dueling": False},
    }
    takes_symmetries = continues_compositions = True

    head: Literal["scalar", "categorical", "quantile", "implicit"] | OwnClass = setting(
        "scalar", "What is learned of the return."
    )
    atoms: int = setting(51, "Points of a distributional head.", ge=2, le=1024)
    support: tuple[float, float] | Auto = setting("auto", "Lowest and highest return; auto widens as needed.")
    temperature: float | Auto = setting(0.0, "Of the soft maximum, in reward units; 0 is hard.", ge=0)
    risk: float = setting(1.0, "Act on the mean of this worst share of returns; 1 is neutral.", gt=0, le=1)
    epsilon: Schedule = setting(
        [(0.0, 1.0), (0.15, 0.01), (1.0, 0.0)], "Share of random moves in training.", ge=0, le=1
    )
    lambda_: float | None = setting(
        None, "Learn Q(lambda) on-policy, with no replay, as PQN does.", ge=0, le=1
    )
    double: bool | Auto = setting(
        "auto", "The online network picks the next action, and the target values it; twin critics on a Box."
    )
    dueling: bool = setting(True, "Learn a value, and the advantages of discrete actions.")
    mixer: Literal["none", "sum", "monotonic"] | OwnClass = setting("none", "How a team's Q values combine.")
    symmetries: bool = setting(True, "Also learn from the mirror images that the environment declares.")

    def loss(self, network: Any, batch: Batch, outputs: dict[str, Tensor]) -> Tensor:
        import torch

        from sparring.policies.algorithms.q_learning.targets import note_reach

        if self.keeps_replay:
            with torch.no_grad():
                returns, probabilities = self.target_returns(network, batch)
                target = network.head.target(returns, probabilities)
                note_reach(batch, returns, probabilities, is_padded=bool(network.memory_size))
        else:
            target = batch.lambda_targets
        losses = network.td_losses(batch, outputs, target)
        loss = losses @ batch.weights
        batch.log(loss=loss)
        if self.prioritized:
            batch.prioritise(losses)
        return loss

    def target_returns(self, network: Any, batch: Batch) -> tuple[Tensor, Tensor]:
        """The distribution that each Q of a batch from replay moves towards: returns and their
        probabilities, each [row, points]. A scalar head has one point.
        """
        from sparring.policies.algorithms.q_learning.targets import n_step_returns

        bootstrap, trace = network.look_ahead(batch)
        return n_step_returns(bootstrap, trace, batch)

    def build_network(self, spec: PolicySpec) -> Network:
        from sparring.policies.algorithms.q_learning.network import QNetwork

        return QNetwork(spec)

    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer:
        from sparring.policies.algorithms.q_learning.lambda_trainer import QLambdaTrainer
        from sparring.policies.algorithms.q_learning.trainer import ReplayQTrainer

        return (ReplayQTrainer if self.keeps_replay else QLambdaTrainer)(network, seed, collective)

    @property
    def learns_as_team(self) -> bool:
        return self.mixer != "none"

    @property
    def sees_state(self) -> bool:
        return self.mixer not in ("none", "sum")

    @property
    def keeps_replay(self) -> bool:
        return self.lambda_ is None

    @property
    def own_classes(self) -> list[str]:
        return [*super().own_classes, *(name for name in (self.head, self.mixer) if ":" in name)]

    @property
    def structure(self) -> dict[str, Any]:
        keys = {
            f"algorithm.{key}": getattr(self, key) for key in ("head", "atoms", "support", "dueling", "mixer")
        }
        return super().structure | keys | {"Learning from replay": self.keeps_replay}

    def unmet_need(self, actions: ActionLayout) -> str | None:
        return few_discrete_actions(actions)

    def check(self, spec: PolicySpec) -> None:
        from sparring.policies.networks.heads import PointsHead, ScalarHead, head_class

        super().check(spec)
        head = head_class(self.head)
        if self.mixer != "none" and not issubclass(head, ScalarHead):
            raise InputError(f"{self.name} mixes means, so it needs algorithm.head=scalar.")
        if self.lambda_ is not None and self.n_step > 1:
            raise InputError("algorithm.lambda learns on-policy and n_step from replay. Give one of them.")
        if self.risk < 1 and issubclass(head, ScalarHead):
            raise InputError(
                "algorithm.risk needs a distribution: give algorithm.head=categorical, quantile or implicit."
            )
        if self.prioritized and not self.keeps_replay:
            raise InputError("algorithm.prioritized needs replay, and algorithm.lambda learns without it.")
        if spec.skills and not issubclass(head, PointsHead):
            raise InputError(
                "init: a composition cannot be trained with a categorical head. Any other will do."
            )

    def unused(self, situation: Situation) -> Unused:
        of_replay = ("replay", "n_step", "double", "steps_per_update", "warmup", "target_every")
        return {
            **super().unused(situation),
            **unused_if(
                not self.keeps_replay,
                "algorithm.lambda learns on-policy, with no replay and no target network",
                *(f"algorithm.{name}" for name in of_replay),
            ),
            **unused_if(self.head == "scalar", "algorithm.head is scalar", "algorithm.atoms"),
            **unused_if(situation.has_continuous_actions, "the actions are continuous", "algorithm.dueling"),
            **unused_if(
                self.mixer == "sum" and situation.team == 1,
                "each agent learns as a team of one",
                "algorithm.mixer",
            ),
        }

    @property
    def needs_long_survey(self) -> bool:
        return super().needs_long_survey or self.temperature == "auto"

    @property
    def most_steps_per_update(self) -> int:
        return 16 if self.head == "scalar" else 8

    def _halves_rounds(self, work: Workload) -> bool:
        """Q(lambda) carries a value back by one trace a round, which stale rollouts show only later."""
        return work.stale_rollouts and not (self.keeps_replay or work.is_plentiful or work.is_visual)

    def _plays_itself(self, work: Workload) -> bool:
        return work.game == "perfect" and not self.keeps_replay

    def choose_copies(self, work: Workload) -> int:
        if self._plays_itself(work):
            return self.copies_within_limits(work, game_batch(work) // MOVES_OF_A_ROLLOUT)
        copies = super().choose_copies(work)
        return max(copies // 2, 1) if self._halves_rounds(work) else copies

    def choose_batch(self, work: Workload, copies: int) -> int:
        if self._plays_itself(work):
            return self.batch_within_limits(work, copies, game_batch(work), MOVES_OF_A_ROLLOUT)
        if self._halves_rounds(work):
            return super().choose_batch(work, 2 * copies) // 2
        return super().choose_batch(work, copies)

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        chosen, temperature = self, game_temperature(work) if work.game else 0.05 * work.reward
        if self._plays_itself(work):
            lr = [(0.0, 5e-4), (0.02, 3e-3), (1.0, 0.0)]
            chosen = fill(chosen, lr=lr, epochs=1, minibatch=max(game_batch(work) // 16, 128))
        chosen = fill(
            chosen if self.keeps_replay else fill(chosen, lr=[2e-3, 0.0], epochs=2),
            temperature=float(f"{temperature or COLDEST:.2g}"),
            double=work.is_visual or self.mixer != "none",
        )
        return super(QLearning, chosen).choose_settings(model, work, batch)
