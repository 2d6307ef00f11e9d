"""The one Learner, which hosts a trainer for each policy. That is how policies mix algorithms."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from operator import methodcaller
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import COMPONENT_RL_MODULE
from ray.rllib.core.learner.torch.torch_learner import TorchLearner

from sparring.errors import InputError
from sparring.platform.planning.plan import Plan
from sparring.platform.process.seeding import seed_globals
from sparring.platform.rllib.collective import Rendezvous, TorchCollective, host_rendezvous
from sparring.platform.rllib.compute import Stopwatch
from sparring.platform.rllib.devices import device_of, learner_networks
from sparring.platform.rllib.learner_files import COMPONENT_REPLAY, COMPONENT_TRAINERS
from sparring.platform.rllib.stock_settings import overridden
from sparring.policies.experience import Batch
from sparring.policies.module import Weights, check_finite, multi_module, networks_of
from sparring.policies.trainers import JointTrainer
from sparring.policies.trainers.collective import ALONE, Collective
from sparring.policies.wrappers.base import TrainerWrapper

LearnerBatch = tuple[dict[str, Any], int, bool]
"""Transitions by policy, the steps that they stand for, and whether they are stale."""


class Updated(NamedTuple):
    seconds: float
    compile_seconds: float
    lost_rows: bool


class SparringLearner(TorchLearner):
    """A subclass that overrides `compute_loss_for_module` may be given as the config's `learner_class`."""

    recordable: ClassVar[bool] = True
    """A subclass sets it again to say that its loss may be replayed from a tape."""
    _device: Any
    _rendezvous: Rendezvous | None = None
    _received: tuple[dict[str, Any], ...] | None = None

    def __init__(self, *, config: AlgorithmConfig, plan: Plan, gpus: float, rank: int = 0) -> None:
        super().__init__(config=config)
        self.plan, self._learner_index, self._gpus = plan, rank, gpus

    @property
    def rank(self) -> int:
        return self._learner_index

    def host_rendezvous(self) -> Rendezvous:
        rendezvous, self._rendezvous_server = host_rendezvous()
        return rendezvous

    def join(self, rendezvous: Rendezvous | None) -> None:
        self._rendezvous = rendezvous
        self.build()

    def build(self) -> None:
        config, rank, rendezvous = self.plan.config, self._learner_index, self._rendezvous
        if config.resources.learners:
            seed_globals(config.seed, rank)
        networks = learner_networks(self.plan, self._gpus)
        self._device = device_of(networks)
        collective: Collective = (
            TorchCollective(rendezvous, rank, config.resources.learners, self._device)
            if rendezvous
            else ALONE
        )
        self._module = multi_module(networks)
        seeds = (
            np.random.SeedSequence([config.seed, rank]).generate_state(len(self.plan.policy_specs)).tolist()
        )
        self.trainers = {
            name: self.plan.trainer(name, network, seed, collective)
            for (name, network), seed in zip(networks_of(self._module).items(), seeds, strict=True)
        }
        self.joint_trainers = self.plan.joint_trainers(self.trainers)
        for name, trainer in self.trainers.items():
            if objective := trainer.objective:
                objective.forward_train = self.module[name].forward_train
                objective.compute_loss = partial(self._compute_loss, name)
                if not self._is_recordable():
                    _stop_recording(trainer)
            elif "compute_loss_for_module" in overridden(self.config.learner_class, SparringLearner):
                raise InputError(f'learner_class changes the loss, but policy "{name}" keeps a table.')
        self._is_built = True

    def _is_recordable(self) -> bool:
        """Opting in is not inherited. Ray makes an actor of a subclass of its own, which does not count."""
        return bool(vars(self.config.learner_class).get("recordable"))

    def update(self, batches: list[LearnerBatch], progress: float) -> None:  # type: ignore[override]
        """Take in one round, and make all the updates that are then due."""
        for transitions, steps, stale in batches:
            for joint in self.joint_trainers:
                joint.observe(
                    {name: transitions[name] for name in joint.trainers if name in transitions}, steps, stale
                )
        for joint in self.joint_trainers:
            joint.update(progress)

    def receive(self, *pieces: dict[str, Any]) -> None:
        """Ray has fetched them from the runners."""
        self._received = pieces

    def update_received(
        self,
        labels: list[tuple[int, bool]],
        totals: Mapping[tuple[tuple[str, ...], bool], int],
        progress: float,
    ) -> tuple[Updated, Weights | None]:
        """What the driver asks of an actor. All learners have the same weights, so the first gives them.

        `labels`: each piece's steps and staleness. `totals`: further steps, by their policies and staleness.
        """
        pieces, self._received = self._received, None
        batches = [(piece, *label) for piece, label in zip(pieces, labels, strict=True)] if pieces else []
        for (policies, stale), steps in totals.items():
            batches.append(({name: self.trainers[name].no_transitions() for name in policies}, steps, stale))
        watch = Stopwatch()
        self.update(batches, progress)
        updated = Updated(watch.seconds, watch.compile_seconds, pieces is None)
        return updated, None if self.rank else self.module.get_state()

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: Any, fwd_out: Any
    ) -> torch.Tensor:
        """The loss of that policy's algorithm. A tape records the module's `forward_train`, and this."""
        objective = self.trainers[module_id].objective
        if objective is None:
            raise TypeError(f'Policy "{module_id}" keeps a table, which has no loss.')
        return objective.loss(batch, fwd_out)

    def _compute_loss(self, name: str, batch: Batch, outputs: dict[str, torch.Tensor]) -> torch.Tensor:
        return self.compute_loss_for_module(module_id=name, config=self.config, batch=batch, fwd_out=outputs)

    def _by_policy(self, ask: Callable[[JointTrainer], dict[str, Any]]) -> dict[str, Any]:
        """In the plan's order, by which a checkpoint numbers the policies."""
        answers = {name: answer for joint in self.joint_trainers for name, answer in ask(joint).items()}
        return {name: answers[name] for name in self.trainers}

    def statistics(self) -> tuple[int, dict[str, dict[str, float]]]:
        """Updates so far, and each policy's means since the last call."""
        check_finite(self.module)
        updates = sum(trainer.updates for trainer in self.trainers.values())
        learning = self._by_policy(methodcaller("statistics"))
        for name, logged in self.metrics.compile().items():  # what a subclass has logged
            own = logged if isinstance(logged, dict) else {name: logged}
            for policy in [name] if name in learning else learning:
                learning[policy] |= {key: float(value) for key, value in own.items()}
        return updates, learning

    def get_state(
        self, components: Any = None, *, not_components: Any = None, **kwargs: Any
    ) -> dict[str, Weights]:
        parts = {
            COMPONENT_RL_MODULE: self.module.get_state,
            COMPONENT_TRAINERS: lambda: self._by_policy(methodcaller("state")),
            COMPONENT_REPLAY: lambda: {name: each.replay_state() for name, each in self.trainers.items()},
        }
        return {
            name: get()
            for name, get in parts.items()
            if self._check_component(name, components, not_components)
        }

    def set_state(self, state: dict[str, Weights]) -> None:
        self.module.set_state(state.get(COMPONENT_RL_MODULE, {}))
        for joint in self.joint_trainers if COMPONENT_TRAINERS in state else ():
            joint.load_state(state[COMPONENT_TRAINERS])
        for name, arrays in state.get(COMPONENT_REPLAY, {}).items():
            if arrays:
                self.trainers[name].load_replay(arrays)


def _stop_recording(trainer: Any) -> None:
    while isinstance(trainer, TrainerWrapper):
        trainer = trainer.inner
    trainer.optimiser.executor.records = False


def check_learner_class(kind: Any, settings: dict[str, Any]) -> None:
    if kind is SparringLearner:
        if settings:
            raise InputError("RLlib's learner_config_dict is read only by a learner_class of your own.")
        return
    if not (isinstance(kind, type) and issubclass(kind, SparringLearner)):
        raise InputError(
            "RLlib's learner_class must be a subclass of sparring.platform.rllib.SparringLearner, "
            f"not {kind}."
        )
    if uncalled := [name for name in overridden(kind, SparringLearner) if name not in vars(SparringLearner)]:
        raise InputError(
            f"RLlib's learner_class: {kind.__name__}.{uncalled[0]} would never be called. "
            "Override compute_loss_for_module, or write an algorithm of your own."
        )
