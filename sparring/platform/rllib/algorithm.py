"""The Algorithm: rounds of sampling and learning, wherever the runners and learners are."""

from __future__ import annotations

import logging
import math
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModule
from ray.rllib.core.rl_module.rl_module import RLModule
from ray.rllib.utils import force_list
from ray.rllib.utils.metrics import EVALUATION_RESULTS
from ray.tune.result import DONE

from sparring.errors import InputError
from sparring.imports import import_object
from sparring.isolation import Isolation
from sparring.platform import cluster
from sparring.platform.config import Config, dump_config, load_config
from sparring.platform.config.restoring import read_saved_config
from sparring.platform.config.saving import reference_to
from sparring.platform.planning.plan import Plan
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.saved import as_saved
from sparring.platform.process.seeding import Generators, own_globals
from sparring.platform.process.threads import torch_threads
from sparring.platform.process.watchdog import watched
from sparring.platform.rllib import checkpoint
from sparring.platform.rllib.clock import RunClock
from sparring.platform.rllib.compute import numba_timer
from sparring.platform.rllib.config import MirroredConfig
from sparring.platform.rllib.counterparts import is_auto
from sparring.platform.rllib.evaluator import Evaluator
from sparring.platform.rllib.learner import SparringLearner
from sparring.platform.rllib.learner_files import COMPONENT_REPLAY, COMPONENT_TRAINERS, Landmark
from sparring.platform.rllib.learner_group import SparringLearnerGroup
from sparring.platform.rllib.pipeline import Pipeline
from sparring.platform.rllib.placement import Placement
from sparring.platform.rllib.results import evaluation_results, training_results
from sparring.platform.rllib.run_metrics import RunMetrics
from sparring.platform.rllib.runner import ColumnarEnvRunner
from sparring.platform.rllib.runner_group import RunnerGroup
from sparring.platform.rllib.stock_settings import FOR_TUNE, check_callbacks
from sparring.platform.rllib.unmet import UnmetSettings
from sparring.platform.selfplay.league import League
from sparring.platform.selfplay.pool import Snapshot
from sparring.policies.files import load_policy, save_policy
from sparring.policies.module import Weights, check_finite, networks_of, public_module
from sparring.policies.networks import Network

ITERATIONS = 50
LONGEST_ITERATION = 2.0
"""An iteration ends with each fiftieth of the run, or else after this many seconds."""


def plan_for(config: Config) -> Plan:
    """Planning plays the environment, which may hang or draw from the global generators."""
    with own_globals(config.seed):
        return watched(config, make_plan, config)


class SparringConfig(MirroredConfig):
    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class or SparringAlgorithm)


def rllib_config(config: Config) -> SparringConfig:
    return SparringConfig().mirroring(config)


class _Reserving(Algorithm):
    """For RLlib's own sum of the resources that a trial needs."""

    @classmethod
    def get_default_config(cls) -> AlgorithmConfig:
        return AlgorithmConfig(cls).experimental(_validate_config=False)


class SparringAlgorithm(Algorithm):
    config: SparringConfig
    learner_group: SparringLearnerGroup
    env_runner_group: RunnerGroup
    evaluator: Evaluator
    _logdir: Any

    def __init__(self, config: Any = None, *, plan: Plan | None = None, **kwargs: Any) -> None:
        self._given_plan = plan
        self._resources = ExitStack()
        self._interrupted = self._interruptible = self.was_cut_short = False
        self.pause_at = math.inf
        """Seconds of training at which the current iteration ends early."""
        self._is_module_lent = False
        self.longest_round = 0.0
        """Seconds; earlier iterations count less and less."""
        self._isolation = Isolation()
        with self._isolation.entered():
            # Trainable asks for this machine's address, which Ray finds by opening a socket to 8.8.8.8.
            with nullcontext() if ray.is_initialized() else cluster.loopback_only():
                super().__init__(config=config, **kwargs)
            try:
                self._place()
            except BaseException:
                self._resources.close()
                raise
        self._callback("on_algorithm_init", metrics_logger=self.metrics)

    @classmethod
    def get_default_config(cls) -> SparringConfig:
        return SparringConfig()

    @classmethod
    def default_resource_request(cls, config: Any) -> Any:
        given = cls.get_default_config().update_from_dict(config)
        given.validate()
        resources = given.resolve().resources
        reserved = {
            "num_env_runners": resources.runners,
            "num_cpus_per_env_runner": resources.cpus_per_runner,
            "num_gpus_per_env_runner": resources.gpus_per_runner,
            "num_learners": resources.learners,
            "num_gpus_per_learner": 0 if is_auto(resources.gpus_per_learner) else resources.gpus_per_learner,
            **{name: given[name] for name in FOR_TUNE},
        }
        return _Reserving.default_resource_request(reserved)

    @staticmethod
    def _get_env_id_and_creator(env_specifier: Any, config: Any) -> tuple[Any, Any]:
        """Sparring builds the environment itself, and takes forms that RLlib would refuse here."""
        return None, None

    def _setup_logdir(self) -> None:
        """Unlike Trainable's, this makes no folder in ~/ray_results, and stays where the user's code is."""
        self._logdir = self._storage.trial_working_directory if self._storage else tempfile.gettempdir()
        os.makedirs(self._logdir, exist_ok=True)

    def setup(self, config: Any) -> None:
        self.callbacks = [callback() for callback in force_list(config.callbacks_class)]
        check_callbacks(self.callbacks)
        if config.log_level not in (None, "WARN"):
            for package in ("ray.rllib", "sparring"):
                logging.getLogger(package).setLevel(config.log_level)
        self.plan = self._given_plan or config.plan(plan_for)
        self.config.show_plan(self.plan)
        self._generators = Generators(self.plan.config.seed)
        self.run_metrics, self.league = RunMetrics(self.plan), League(self.plan)
        self._unmet = UnmetSettings(self.plan)
        self._set_up_metrics()

    def _place(self) -> None:
        resources = self.plan.config.resources
        if resources.runners or resources.learners:
            self._resources.enter_context(cluster.connected(resources.address))
        self._placement = Placement.of(self.plan)
        self._resources.enter_context(cluster.keeping(self._placement.runner.get("runtime_env", {})))
        self._resources.callback(self._stop_actors)
        with self._generators.in_use():
            self._make_actors()

    def _make_actors(self) -> None:
        config, placement = self.config.unseeded(), self._placement
        with torch_threads(self.plan.threads):
            self.learner_group = SparringLearnerGroup(config, self.plan, placement.gpus, placement.learner)
        self._local_runner = ColumnarEnvRunner(
            config=config, plan=self.plan, module=self.learner_group.module
        )
        self.env_runner_group = RunnerGroup(config, self._local_runner, placement.runner)
        self.evaluator = Evaluator(self.league, placement.runner.get("runtime_env", {}))
        self.pipeline = Pipeline(self.env_runner_group, self.learner_group, self.plan.config.resources)
        self.clock = RunClock(self._clock, self.plan.config.resources.overlaps)
        if self.learner_group.is_remote:
            self.learner_group.build()

    def _stop_actors(self) -> None:
        if hasattr(self, "evaluator"):
            self.evaluator.stop()
        if self.learner_group is not None:
            self.learner_group.shutdown()
        if self.env_runner_group is not None:
            self.env_runner_group.stop()

    def restart(self) -> None:
        """After LearnerLost: begin again from nothing, with the runners for which there is still room."""
        self._stop_actors()
        self.run_metrics, self.league = RunMetrics(self.plan), League(self.plan)
        self._interruptible = True  # there may be no room for a learner yet
        try:
            self._make_actors()
        finally:
            self._interruptible = False
        self.env_runner_group.patience = 0

    def cleanup(self) -> None:
        with self._isolation.entered():
            self._resources.close()

    def step(self) -> dict[str, Any]:
        run_metrics, stop = self.run_metrics, self.plan.config.stop
        steps, episodes = run_metrics.steps, run_metrics.episodes
        self._compute(self._run_rounds, self._generators.in_use())
        if self._is_module_lent:
            self.learner_group.fetch_weights()
        results = training_results(
            self.record(), run_metrics, run_metrics.steps - steps, run_metrics.episodes - episodes
        )
        results[DONE] = run_metrics.reaches(stop)
        self._unmet.warn(run_metrics, results[DONE])
        self._unmet.warn_of_exploiters(results["sparring"], self.league.exploiters, results[DONE])
        if self.config.evaluation_interval and (self.iteration + 1) % self.config.evaluation_interval == 0:
            results[EVALUATION_RESULTS] = self.evaluate()
        return results

    def _run_rounds(self) -> None:
        run_metrics, stop = self.run_metrics, self.plan.config.stop
        was_done = run_metrics.reaches(stop)
        until_share = (math.floor(run_metrics.progress * ITERATIONS + 1e-9) + 1) / ITERATIONS
        until_seconds = min(run_metrics.seconds + LONGEST_ITERATION, self.pause_at)
        self.longest_round *= 0.9
        if not self.env_runner_group.started:
            self._interruptible = True
            self.pipeline.start(run_metrics.stage)
        self.clock.start()
        began, learned = self._clock() - run_metrics.seconds, self.learner_group.seconds
        while not self._interrupted:
            self.training_step()
            before, run_metrics.seconds = run_metrics.seconds, self._clock() - began
            self.longest_round = max(self.longest_round, run_metrics.seconds - before)
            if run_metrics.progress >= until_share or run_metrics.seconds >= until_seconds:
                break
            if not was_done and run_metrics.reaches(stop):
                break
        if not self._interrupted:  # else the runners may have had the signal too
            self.pipeline.drain()
        run_metrics.seconds = self._clock() - began
        self.clock.spent["learning"] += self.learner_group.seconds - learned

    def training_step(self) -> None:
        """One round."""
        run_metrics = self.run_metrics
        self._interruptible = False
        if self.league.needs_exploiter(run_metrics.steps, run_metrics.progress):
            self._add_exploiter()
        elif self.league.claim_snapshot(run_metrics.steps, run_metrics.progress):
            with self.clock.evaluating():
                self.evaluator.admit(self._snapshot(), run_metrics.stage)
        self.evaluator.finish_admission()
        opponents = self.league.opponents(run_metrics.steps)
        self._interruptible = True
        deliveries = self.pipeline.collect(run_metrics.stage, opponents)
        self._interruptible = False
        progress = min(run_metrics.progress, 1.0)
        for sampled, *_ in deliveries:
            run_metrics.add(sampled.rollout, sampled.stage)
            self.league.observe(sampled.rollout)
            self.clock.add_rollout(sampled, self.plan.config.resources.runners or 1)
        self.pipeline.learn(deliveries, progress)
        run_metrics.advance_curriculum()

    def _add_exploiter(self) -> None:
        with self.clock.evaluating():
            target, stage = self._snapshot(), self.run_metrics.stage
            self._interruptible = True
            exploiter = self.league.exploiter_of(target, stage)
            self._interruptible = False
            self.evaluator.admit(exploiter, stage)

    def record(self) -> dict[str, Any]:
        """A line of metrics.jsonl."""
        updates, learning = self.learner_group.statistics()
        record = self.run_metrics.report() | self.clock.report(self.run_metrics.steps)
        record |= {"updates": updates, "learning": learning} | self.league.report()
        if self.plan.config.resources.runners:
            record["runners"] = self.env_runner_group.health()
        return record

    def interrupt(self) -> None:
        """For a signal handler: end sampling or evaluation now, and an update as soon as it is whole."""
        self._interrupted = True
        if self._interruptible:
            self._interruptible, self.was_cut_short = False, True
            raise KeyboardInterrupt

    def _compute[Result](
        self, work: Callable[[], Result], generators: AbstractContextManager[None]
    ) -> Result:
        def with_threads() -> Result:
            torch.set_num_threads(self.plan.threads)  # the watchdog may do the work in another thread
            try:
                return work()
            finally:
                self._interruptible = False

        with self._isolation.entered(), generators, torch_threads(self.plan.threads):
            return self._local_runner.watchdog.run(with_threads)

    def _clock(self) -> float:
        """Seconds, but it stands still while code is compiled."""
        waited = self.learner_group.compile_seconds + self.pipeline.compile_seconds
        return time.perf_counter() - numba_timer.seconds - waited

    def evaluate(self, parallel_train_future: Any = None) -> dict[str, Any]:
        """Score the policies on their own and against each evaluation opponent, and rate them."""
        self._callback("on_evaluate_start", metrics_logger=self.metrics)
        results = self._compute(self._score, own_globals(self.plan.config.seed))
        self._callback("on_evaluate_end", metrics_logger=self.metrics, evaluation_metrics=results)
        return results

    def _score(self) -> dict[str, Any]:
        with self.clock.evaluating():
            snapshot = self._snapshot()
            self._interruptible = True
            evaluated = self.evaluator.evaluate_here(snapshot, self.run_metrics.stage)
        return evaluation_results(evaluated.scores) | {"standing": evaluated.standing}

    def begin_evaluation(self) -> None:
        """Beside training. The `evaluator` has its result in the end."""
        with self.clock.evaluating():
            self.evaluator.begin_evaluation(self._snapshot(), self.run_metrics.stage)

    def _snapshot(self) -> Snapshot:
        self.learner_group.fetch_weights()
        return Snapshot.of(networks_of(self.learner_group.module), self.run_metrics.steps)

    def _latest_module(self) -> MultiRLModule:
        self.learner_group.finish()
        self.learner_group.fetch_weights()
        return self.learner_group.module

    def networks(self) -> dict[str, Network]:
        """By policy, with the weights that they have now."""
        return networks_of(self._latest_module())

    @property
    def env_runner(self) -> Any:
        """From now on, remote learners' weights are copied to its module after each iteration."""
        if self.env_runner_group is None:
            return None
        self._is_module_lent = True
        self._latest_module()
        return self._local_runner

    def get_module(self, module_id: str = DEFAULT_MODULE_ID) -> RLModule | None:
        """A policy's module, by its name; without one, the first policy's."""
        named = module_id != DEFAULT_MODULE_ID or module_id in self.plan.policy_specs
        return public_module(
            self.env_runner.module.get(module_id if named else next(iter(self.plan.policy_specs)))
        )

    def set_weights(self, weights: Weights) -> None:
        self.learner_group.load_states(weights)

    def get_state(self, *args: Any, replay: bool = True, **kwargs: Any) -> dict[str, Any]:
        learners = self.learner_group.states(replay)
        return self._own_state() | {"weights": self._latest_module().get_state(), "learners": learners}

    def _own_state(self) -> dict[str, Any]:
        """What the learners do not hold."""
        check_finite(self._latest_module())
        with self.clock.evaluating():
            self.evaluator.finish_admission(wait=not self._interrupted)
        learner, settings = self.config.learner_class, self.config.learner_config_dict
        own_learner = {"learner": reference_to(learner), "learner_has_settings": bool(settings)}
        return {
            "league": self.league.state(),
            "run": {
                "iteration": self.iteration,
                "salt": self.env_runner_group.salt,
                "tally": self.run_metrics.state(),
                "clock": self.clock.state(),
                **({} if learner is SparringLearner else own_learner),
            },
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.learner_group.load_states(state["weights"], state["learners"])
        self._set_own_state(state)

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self.evaluator.forget()
        self.run_metrics.load_state(state["run"]["tally"])
        self.clock.load_state(state["run"].get("clock", {"seconds": self.run_metrics.seconds}))
        self.league.load_state(state["league"])
        self._iteration = state["run"]["iteration"]
        self.env_runner_group.salt, self.env_runner_group.started = state["run"]["salt"] + 1, False

    def save_to_path(self, path: Any = None, *, replay: bool = True, **kwargs: Any) -> str:
        folder = Path(path or tempfile.mkdtemp())
        self.write_checkpoint(folder, replay)
        return str(folder)

    def write_checkpoint(self, folder: Path, replay: bool = True) -> dict[str, str]:
        """Returns the checksums of the learners' files."""
        state, learners = self._own_state(), self.learner_group
        folder.mkdir(parents=True, exist_ok=True)
        save_policy(folder, self.networks())
        (folder / checkpoint.CONFIG_FILE).write_text(dump_config(self.plan.config), "utf-8")
        checkpoint.write_state(folder, state, list(self.plan.policy_specs), learners.size)
        landmark = Landmark.of(folder / checkpoint.STATE_FILE)
        checksums = learners.write_files(COMPONENT_TRAINERS, landmark)
        if replay and self.plan.config.checkpoint.replay:
            checksums |= learners.write_files(COMPONENT_REPLAY, landmark)
        return checksums

    def restore_from_path(self, path: Any, *args: Any, **kwargs: Any) -> None:
        state = checkpoint.read_state(Path(path))
        landmark = Landmark.of(Path(path, checkpoint.STATE_FILE))
        self.learner_group.load_states(state["weights"])
        for part in state["parts"]:
            self.learner_group.read_files(part, landmark, state["learners"], state["policies"])
        self._set_own_state(state)

    @classmethod
    def from_checkpoint(cls, path: Any, *, overrides: Any = (), **kwargs: Any) -> SparringAlgorithm:  # type: ignore[override]
        """`overrides` change the saved config, and name the environment again if it was a callable."""
        opened = path.as_directory() if hasattr(path, "as_directory") else nullcontext(path)
        with Isolation().entered(), opened as folder:
            config = load_config(read_saved_config(Path(folder, checkpoint.CONFIG_FILE)), overrides)
            learner = _saved_learner(Path(folder))
            plan = plan_for(config.model_copy(update={"init": None}))
            saved = load_policy(Path(folder), trust=True).networks
            policy_specs = {
                name: as_saved(policy_spec, saved[name].spec) if name in saved else policy_spec
                for name, policy_spec in plan.policy_specs.items()
            }
            settings = rllib_config(plan.config).learners(learner_class=learner)
            algorithm = cls(settings, plan=replace(plan, policy_specs=policy_specs))
            algorithm.load_checkpoint(folder)
        return algorithm

    def _callback(self, name: str, **arguments: Any) -> None:
        functions = self.config[f"callbacks_{name}"]
        make_callback(name, self.callbacks, functions, kwargs={"algorithm": self, **arguments})


def _saved_learner(folder: Path) -> Any:
    """The user's `learner_class`, without which training would go on with another loss."""
    run = checkpoint.read_summary(folder)["run"]
    if (name := run.get("learner")) and (name.startswith("<") or run["learner_has_settings"]):
        raise InputError(
            f"{folder} was trained with the learner_class {name}, which cannot be rebuilt from it. "
            "Build the algorithm from your config, and call its restore()."
        )
    return import_object(name) if name else None
