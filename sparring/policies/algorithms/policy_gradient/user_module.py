"""`model.module`: the user's own TorchRLModule as the actor and the critic. Only this file needs Ray."""

import copy
import logging
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import torch
import tree
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import SelfSupervisedLossAPI, ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor

from sparring.envs.protocol import MASK_KEY
from sparring.envs.spaces import ActionLayout
from sparring.envs.views import gymnasium_space
from sparring.errors import InputError
from sparring.imports import import_subclass
from sparring.policies.algorithms.policy_gradient.trainer import PolicyGradientTrainer
from sparring.policies.algorithms.policy_gradient.value_scale import ValueScale
from sparring.policies.experience import Batch, Transitions
from sparring.policies.losses.softmax import IMPOSSIBLE
from sparring.policies.module import conventions
from sparring.policies.networks import ActorCritic, Greedy, Inputs
from sparring.policies.networks.actions import ActionDistribution
from sparring.policies.networks.preprocessor import ObservationPreprocessor

logger = logging.getLogger(__name__)

PROBE_ROWS = 3

# RLlib blames its old API stack when a Catalog cannot read a space, and then raises the real cause.
logging.getLogger("ray.rllib").addFilter(lambda line: "Didn't create a Catalog" not in line.getMessage())


class RLlibDistribution(ActionDistribution):
    """RLlib's default one, whose deviations come with each decision, between the logits and the means."""

    order: Tensor

    def __init__(self, layout: ActionLayout) -> None:
        super().__init__(layout)
        self.set_units(*conventions.action_units(layout.space))
        self.register_buffer("order", torch.tensor(conventions.distribution_order(layout).argsort()), False)

    def forward(self, dist_inputs: Tensor) -> Tensor:
        # A module may mask with -inf, and 0 times that is NaN.
        outputs = dist_inputs.float().clamp(min=IMPOSSIBLE)
        return outputs.index_select(1, self.order) if self.numbers else outputs

    def log_deviations_in(self, outputs: Tensor) -> Tensor:
        return outputs[:, self.layout.mask_width : -self.numbers]


class UserActorCritic(ActorCritic):
    """The module is given unscaled observations and learns values in reward units, so that it can be taken
    out and used in RLlib as it is. A central critic is ours.
    """

    def _build_actor(self) -> None:
        spec = self.spec
        assert spec.model.module
        self._name = spec.model.module
        self.knows_seat = False
        self.preprocessor = ObservationPreprocessor(
            spec.observation, replace(spec.model, scale_observations=False)
        )
        if not conventions.has_distribution(spec.action):
            raise self._refusal(f"cannot act in {spec.action}, for which RLlib has no distribution")
        self.actor = RLlibDistribution(self.layout)  # type: ignore[assignment]
        self.value_scale: ValueScale | None = None
        self._values_come_first = False
        kind = import_subclass(self._name, TorchRLModule, "model.module")
        self._has_values = issubclass(kind, ValueFunctionAPI)
        if issubclass(kind, SelfSupervisedLossAPI):
            raise self._refusal("has a loss of its own (SelfSupervisedLossAPI), which would not be learned")
        failures = []
        for flattens in (False,) if spec.observation.kind == "Box" else (False, True):
            self._flattens = flattens
            try:
                return self._adopt(kind)
            except InputError:
                raise
            except Exception as error:
                failures.append(error)
        tried = ", and when they are flattened, with ".join(repr(error) for error in failures)
        raise self._refusal(f"fails on observations in {spec.observation} with {tried}") from failures[0]

    def _adopt(self, kind: type[TorchRLModule]) -> None:
        """Build the module, and try each call that will be made of it."""
        spec = self.spec
        flat = gymnasium.spaces.Box(-np.inf, np.inf, (self.preprocessor.width,))
        self.rl_module: Any = kind(
            observation_space=flat if self._flattens else conventions.observation_space_of(spec, np.float32),
            action_space=gymnasium_space(spec.action),
            inference_only=False,
            model_config=copy.deepcopy(spec.model.arguments),
        ).eval()
        if self.rl_module.is_stateful():
            raise self._refusal(
                "is stateful, which is not supported. Use model.network with model.memory=gru"
            )
        self._require_default_distribution()
        with torch.no_grad():
            explored = self.rl_module.forward_exploration(self._columns(self._probe()))
            inferred = self.rl_module.forward_inference(self._columns(self._probe()))
            self._require_dist_inputs(explored, "forward_exploration")
            self._infers = Columns.ACTION_DIST_INPUTS in inferred
            self._draws_actions = Columns.ACTIONS in explored or Columns.ACTIONS in inferred
            columns = self._columns(self._probe())
            if self._has_values:
                self._values(columns)
                # RLlib asks for the values first, and its action-masking example prepares the batch there.
                self._values_come_first = len(columns) > 1
            self._require_dist_inputs(self.rl_module.forward_train(columns), "forward_train")
        if not any(each.requires_grad for each in self.rl_module.eval().parameters()):
            raise self._refusal("has no parameters to train")

    def _build_critic(self, shares_torso: bool | None) -> None:
        if self.spec.state:
            super()._build_critic(shares_torso)
        elif self._has_values:
            self.value_scale = ValueScale(self.rl_module, lambda: self.value(self._probe()))
        else:
            raise self._refusal("needs ValueFunctionAPI. Add it, or give algorithm.baseline=false")

    # What it must be

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"model.module: {self._name} {reason}.")

    def _probe(self) -> Inputs:
        rows, options = self.preprocessor.layout.empty(PROBE_ROWS), self.layout.mask_width * self.spec.masked
        legal, seats = np.ones((PROBE_ROWS, options), bool), np.zeros(PROBE_ROWS, np.int64)
        return self.on_device(Inputs(rows, legal, seats, np.zeros((PROBE_ROWS, 0), np.float32)))

    def _require_dist_inputs(self, outputs: Any, method: str) -> None:
        given, width = outputs.get(Columns.ACTION_DIST_INPUTS), len(self.actor.order)  # type: ignore[arg-type]
        if not isinstance(given, Tensor) or given.shape != (PROBE_ROWS, width):
            found = (
                f"shape {list(given.shape)} for {PROBE_ROWS} rows" if isinstance(given, Tensor) else "none"
            )
            raise self._refusal(
                f"must return Columns.ACTION_DIST_INPUTS of shape [batch, {width}] from {method}, but gives "
                f"{found}. They are a choice's logits, or a Box's means and then its log deviations"
            )

    def _require_default_distribution(self) -> None:
        default: Any = conventions.default_distribution(self.spec.action)
        inputs = torch.linspace(-1, 1, len(self.actor.order))[None]  # type: ignore[arg-type]
        for use in ("inference", "exploration", "train"):
            try:
                given = getattr(self.rl_module, f"get_{use}_action_dist_cls")()
            except ValueError:  # it names none, and TorchRLModule knows one only for a Discrete or a Box
                continue
            # For several choices or leaves, RLlib makes a new class each time, which holds their sizes.
            is_alike = (given.__qualname__, given.__bases__) == (default.__qualname__, default.__bases__)
            if not is_alike or given.from_logits(inputs).entropy() != default.from_logits(inputs).entropy():
                raise self._refusal(
                    f"has its own action distribution, {given.__name__}. Only RLlib's defaults can be "
                    "trained: categorical, and a diagonal Gaussian"
                )

    def warn_of_unused_parts(self) -> None:
        if self._draws_actions:
            logger.warning(
                "The Columns.ACTIONS of %s are not used: its ACTION_DIST_INPUTS decide.", self._name
            )
        if self._has_values and not self.value_scale:
            reason = "the critic is central" if self.spec.state else "algorithm.baseline is off"
            logger.warning("The compute_values of %s is not trained: %s.", self._name, reason)

    # Its calls

    def _columns(self, inputs: Inputs) -> dict[str, Any]:
        """As RLlib's connectors give them: floats as float32, and other types as the space has them."""
        if self._flattens:
            return {Columns.OBS: torch.cat(self.preprocessor(inputs.observation), 1)}
        halves, leaves = self.preprocessor.split(inputs.observation), []
        for slot in self.preprocessor.slots:
            leaf, values = slot.leaf, halves[slot.is_bytes][:, slot.span]
            if leaf.kind != "Box" and any(leaf.low):
                values = values + values.new_tensor(leaf.low)
            dtype = getattr(torch, "float32" if np.dtype(leaf.dtype).kind == "f" else leaf.dtype)
            # A copy, since the module may change it in place.
            leaves.append(values.to(dtype, copy=True).reshape(len(values), *leaf.shape))
        observation = conventions.nested_as(self.spec.observation, leaves)
        if self.spec.masked and isinstance(observation, dict):
            observation[MASK_KEY] = inputs.mask.float()
        return {Columns.OBS: observation}

    def _values(self, columns: dict[str, Any], **embeddings: Any) -> Tensor:
        count = len(tree.flatten(columns[Columns.OBS])[0])
        values = self.rl_module.compute_values(columns, **embeddings)
        if not isinstance(values, Tensor) or values.numel() != count:
            found = f"shape {list(values.shape)}" if isinstance(values, Tensor) else type(values).__name__
            raise self._refusal(
                f"must give one value for each of {count} rows in compute_values, not {found}"
            )
        return values.float().reshape(count)

    def outputs(self, inputs: Inputs, training: bool) -> tuple[Tensor, Tensor]:
        with self.precision(training):
            outputs = self.rl_module.forward_exploration(self._columns(inputs))
        return self.actor(outputs[Columns.ACTION_DIST_INPUTS]), inputs.memory

    def greedy(self, inputs: Inputs) -> Greedy:
        if not self._infers:
            return super().greedy(inputs)
        outputs = self.rl_module.forward_inference(self._columns(inputs))[Columns.ACTION_DIST_INPUTS]
        return Greedy(self.actor.mode(self.actor(outputs), inputs.mask), inputs.memory)

    def forward_train(self, batch: Batch) -> dict[str, Tensor]:
        inputs, outputs = batch.inputs, {}
        columns = self._columns(inputs)
        with self.precision(True):
            if self._values_come_first:
                outputs["critic"] = self._values(columns)
            given = self.rl_module.forward_train(columns)
            if self.spec.state:
                outputs["critic"] = self.critic_outputs(inputs, batch.state)
            elif self.value_scale and not self._values_come_first:
                outputs["critic"] = self._values(columns, embeddings=given.get(Columns.EMBEDDINGS))
        self.rl_module.eval()
        actor = self.actor(given[Columns.ACTION_DIST_INPUTS])
        log_prob, entropy = self.actor.log_prob_and_entropy(actor, inputs.mask, batch.action)
        return outputs | {"actor": actor, "log_prob": log_prob, "entropy": entropy}

    # Its critic

    def value(self, inputs: Inputs) -> Tensor:
        return self._values(self._columns(inputs)) if self._is_critic else super().value(inputs)

    @property
    def _is_critic(self) -> bool:
        return self.algorithm.baseline and not self.spec.state

    def state_values(self, batch: Batch) -> Tensor:
        return self.value(batch.inputs) if self.value_scale else super().state_values(batch)

    def value_loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        if not self.value_scale:
            return super().value_loss(outputs, targets)
        return ((outputs["critic"] - targets) / self.value_scale.radius).square()

    def fit_critic(self, mean: float, deviation: float, shift: float) -> None:
        if self.value_scale:
            self.value_scale.fit(self.rl_module, mean, deviation, shift)
        else:
            super().fit_critic(mean, deviation, shift)


class UserModuleTrainer(PolicyGradientTrainer):
    network: UserActorCritic

    def learn_from(self, transitions: Transitions, progress: float) -> None:
        if not self.updates:
            self.network.warn_of_unused_parts()
        super().learn_from(transitions, progress)

    def run_epochs(self, transitions: Transitions) -> None:
        scale = self.network.value_scale
        self._value_layer = scale.last_layer(self.network.rl_module) if scale else []
        self._before = [each.clone() for each in self._value_layer]
        super().run_epochs(transitions)

    def after_step(self) -> None:
        """Adam's steps have one size whatever the gradient's, so those of the values' layer are stretched."""
        scale: Any = self.network.value_scale
        for weights, before in zip(self._value_layer, self._before, strict=True):
            weights.copy_(before.lerp_(weights, scale.radius))
