"""Algorithms that train a neural network on a loss: from the latest rollouts, or from replay."""

from __future__ import annotations

import logging
from abc import abstractmethod
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_args, get_type_hints

from sparring.errors import InputError
from sparring.policies.algorithms.base import Algorithm, Unused, unused_if
from sparring.policies.algorithms.games import game_model
from sparring.policies.settings import Auto, Convolution, ModelSettings, Schedule, fill, scheduled, setting

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from sparring.envs.spaces import ActionLayout, Space
    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.experience import Batch, Transitions
    from sparring.policies.networks.size import NetworkSize
    from sparring.policies.spec import PolicySpec
    from sparring.policies.trainers import Collective, Trainer

logger = logging.getLogger(__name__)

ROLLOUT_BYTES, MINIBATCH_BYTES = 2**29, 2**24
FEWEST_ROUNDS = 40
MOVES_OF_A_COPY = 64 * FEWEST_ROUNDS
STEPS_OF_A_REFERENCE = 512
"""A rollout of pictures goes through the object stores. Keeping track of it costs the driver a few ms."""
WIDEST_INPUT = 10**7
MOST_ONE_HOTS = 2**15
"""Options of all the choices that a network observes. Each costs a row of weights in every update."""
BYTES_PER_UNIT = 8
"""A decision's activation, and its gradient."""


class GradientAlgorithm(Algorithm):
    """It makes a few epochs over each round's transitions. Give it `build_network` and `loss`."""

    columns_by_action: ClassVar[tuple[str, ...]] = ()
    """Those of its own columns that have an entry for each action, which a mirror image reorders."""

    lr: Schedule | Auto = setting("auto", "Adam's learning rate.", ge=0)
    momentum: float = setting(
        0.9, "Adam's beta 1. In a game it feeds the cycles of self-play.", ge=0, le=0.999
    )
    minibatch: int | Auto = setting("auto", "Decisions per update.", ge=1, le=2**20)
    epochs: int | Auto = setting("auto", "Passes over each round's batch.", ge=1, le=1000)
    max_grad_norm: float = setting(10.0, "Gradients are clipped to this norm.", gt=0)
    sequence: int = setting(32, "Decisions that memory is trained through.", ge=1, le=4096)
    compile: bool | Auto = setting(
        "auto",
        "Replay updates and moves from tapes, if all their code is recordable; auto does for small networks.",
    )

    @abstractmethod
    def loss(self, network: Any, batch: Batch, outputs: dict[str, Tensor]) -> Tensor:
        """What to minimise, given the `outputs` of `network.forward_train(batch)`.

        Here, each setting of type Schedule is a tensor that holds its current value.
        """

    def add_columns(self, trainer: Any, transitions: Transitions) -> dict[str, np.ndarray]:
        """Arrays with an entry for each row of the transitions, which `loss` then finds in its batch.

        With several learners, the transitions are this one's share, and may be empty.
        """
        return {}

    @property
    def rounds_kept(self) -> int:
        """The latest rounds that each epoch goes over."""
        return 1

    @property
    def learns_from_mirror_images(self) -> bool:
        return self.takes_symmetries and getattr(self, "symmetries", True) and not self.learns_as_team

    @property
    def keeps_replay(self) -> bool:
        return self.rounds_kept > 1

    @property
    def schedules(self) -> list[str]:
        """The settings that `loss` gets as tensors."""
        hints, kinds = get_type_hints(type(self)), set(get_args(Schedule))
        names = (each.name for each in fields(self) if each.name != "lr")
        return [
            name for name in names if kinds <= {*get_args(hints[name])} and getattr(self, name) is not None
        ]

    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer:
        from sparring.policies.trainers import OnPolicyTrainer

        return OnPolicyTrainer(network, seed, collective)

    # What it needs

    def can_observe(self, observation: Space, actions: ActionLayout) -> bool:
        return _one_hots_in(observation) <= MOST_ONE_HOTS

    def check(self, spec: PolicySpec) -> None:
        from sparring.policies.networks.encoders import require_fitting_convolutions

        if spec.model.memory != "none" and not spec.model.hidden:
            raise InputError("model.memory needs at least one layer in model.hidden.")
        require_fitting_convolutions(spec.observation, spec.model)

    def check_size(self, spec: PolicySpec) -> None:
        inputs = {f'"{spec.agents[0]}" observes': spec.observation, "The critic or mixer sees": spec.state}
        for subject, space in inputs.items():
            if space and (options := _one_hots_in(space)) > MOST_ONE_HOTS:
                raise InputError(
                    f"{subject} {space}. A network reads that as {options:,} one-hot inputs, and the limit "
                    f"is {MOST_ONE_HOTS:,}. Give the parts of the state as a MultiDiscrete, or amounts "
                    "as a Box, or use a table, as q-learning does."
                )
            if space and space.size > WIDEST_INPUT:
                raise InputError(f"{subject} {space.size:,} numbers, and the limit is {WIDEST_INPUT:,}.")

    def memory_needs(self, work: Workload, size: NetworkSize) -> dict[str, float]:
        decisions = int(self.batch) * work.decisions * self.rounds_kept
        minibatch = min(int(self.minibatch), decisions) if self.learns_from_rewards else int(self.minibatch)
        return {
            "algorithm.batch": 2 * decisions * work.row_bytes,
            "algorithm.minibatch": minibatch * (8 * work.row_bytes + BYTES_PER_UNIT * size.units),
        }

    def stops_learning(self) -> bool:
        return self.lr != "auto" and scheduled(self.lr, 1.0) == 0

    @property
    def rows_per_update(self) -> int:
        return int(self.minibatch)

    def unused(self, situation: Situation) -> Unused:
        model = situation.model
        is_flat = not (situation.observes_image or situation.state_has_image or model.has_board)
        is_linear = not model.hidden and not self.sees_state
        return {
            **unused_if(
                not situation.has_symmetries, "the environment declares none", "algorithm.symmetries"
            ),
            **unused_if(self.learns_as_team, "a team's global state is not mirrored", "algorithm.symmetries"),
            **unused_if(model.memory != "none", "model.memory cannot be mirrored", "algorithm.symmetries"),
            **super().unused(situation),
            **dict.fromkeys(
                ["model.bins", "model.bounds"], f"it is for tables, and {self.name} has a network"
            ),
            **unused_if(model.memory == "none", "model.memory is none", "algorithm.sequence"),
            **unused_if(
                model.network and not situation.state_has_image, "model.network is the encoder", "model.conv"
            ),
            **unused_if(is_flat, "the observation holds no image or board of at least 5 x 5", "model.conv"),
            **unused_if(not model.has_board, "no convolution of model.conv is in use", "model.board"),
            **unused_if(is_linear, "model.hidden has no layer", "model.activation", "model.layer_norm"),
            **unused_if(
                not situation.standardises,
                "no number of the observation is of a kind that it scales",
                "model.scale_observations",
            ),
        }

    # Its defaults

    def choose_copies(self, work: Workload) -> int:
        return self.copies_within_limits(work, 256 if work.is_plentiful else 32 if work.vectorised else 16)

    def copies_within_limits(self, work: Workload, total: int) -> int:
        """Each runner's share of `total` copies."""
        runners = max(work.runners, 1)
        affordable = ROLLOUT_BYTES / (32 * work.decisions * work.row_bytes)
        efficient = 16 if work.vectorised else 4
        if work.stale_rollouts:
            # Else a short run on many runners has few rounds, or rollouts too short for a trace.
            efficient = min(efficient, work.steps // (MOVES_OF_A_COPY * runners))
        wanted = max(total // runners, efficient)
        if self.batch != "auto":
            wanted = min(wanted, self.batch // runners)
        return max(int(min(wanted, affordable)), 1)

    def choose_batch(self, work: Workload, copies: int) -> int:
        if work.is_visual:
            return self.batch_within_limits(work, copies, round(1024 / work.decisions), moves=8)
        return self.batch_within_limits(work, copies, 8192 if work.is_plentiful else 2048, moves=16)

    def batch_within_limits(self, work: Workload, copies: int, wanted: int, moves: int) -> int:
        """About `wanted` steps, and at least `moves` of each copy."""
        each_move = copies * max(work.runners, 1)
        if work.is_visual and work.runners and work.learners:
            wanted = max(wanted, STEPS_OF_A_REFERENCE * max(work.runners, 2))
        affordable = ROLLOUT_BYTES / (work.decisions * work.row_bytes)
        steps = min(max(wanted, moves * each_move), affordable, work.steps / FEWEST_ROUNDS)
        return each_move * max(int(steps // each_move), 1)

    def choose_model(self, model: ModelSettings, work: Workload) -> ModelSettings:
        from sparring.policies.executors.precision import fastest_precision

        model = game_model(model, work)
        if work.is_visual:
            conv = [Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)]
        elif work.side >= 12:
            conv = [Convolution(16, 4, 2), Convolution(32, 3, 2)]
        else:
            conv = [Convolution(32, 3, 1)] if work.side else []
        return fill(
            model,
            conv=conv,
            board=None,
            hidden=hidden_layers(work, narrowest=64),
            activation="relu" if work.side or work.is_plentiful else "tanh",
            layer_norm=work.is_plentiful,
            scale_observations=True,
            precision=fastest_precision("cpu"),
        )

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        decisions = max(round(batch * work.decisions), 1)
        usual = min(max(decisions // 8, 64), max(decisions // 16, 1024))
        chosen = fill(
            super().choose_settings(model, work, batch),
            lr=[3e-4 if work.is_visual else 2e-3, 0.0],
            epochs=2 if work.is_plentiful else 4,
            minibatch=affordable_minibatch(work, usual),
        )
        if unrecordable := self.unrecordable(model):
            if self.compile is True:
                logger.warning(
                    "algorithm.compile has no effect: your own code (%s) does not set recordable = True.",
                    ", ".join(unrecordable),
                )
            return replace(chosen, compile=False)
        # A tape saves torch's overhead, which is small beside the arithmetic on pictures.
        return fill(chosen, compile=not (work.is_visual or model.precision == "bfloat16"))


def hidden_layers(work: Workload, narrowest: int) -> list[int]:
    size = work.observation.size
    return [512] if work.is_visual else [256 if size > 128 else 128 if size > 16 else narrowest] * 2


def affordable_minibatch(work: Workload, wanted: int) -> int:
    return min(wanted, max(MINIBATCH_BYTES // work.row_bytes, 32))


def _one_hots_in(observation: Space) -> int:
    choices = (leaf for _, leaf in observation.leaves if leaf.kind in ("Discrete", "MultiDiscrete"))
    return sum(int((leaf.bounds[1] - leaf.bounds[0] + 1).sum()) for leaf in choices)
