"""Our Q-networks, with the APIs that stock RLlib's DQN asks for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, runtime_checkable

import gymnasium
import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.utils import make_target_network
from ray.rllib.core.rl_module.apis import InferenceOnlyAPI, QNetAPI, TargetNetworkAPI
from ray.rllib.utils.schedules.scheduler import Scheduler
from torch import Tensor

from sparring.envs.protocol import MASK_KEY
from sparring.errors import InputError
from sparring.policies.algorithms.presets import PRESETS
from sparring.policies.module.base import NetworkModule, RLlibBatch, arrays_of, load_arrays
from sparring.policies.module.model_config import Config, policy_spec
from sparring.policies.networks import Inputs, Network
from sparring.policies.networks.heads import CategoricalHead

# As in ray.rllib.algorithms.dqn, which is too slow to import for every run.
ATOMS, QF_LOGITS, QF_PREDS, QF_PROBS = "atoms", "qf_logits", "qf_preds", "qf_probs"
QF_NEXT_PREDS, QF_TARGET_NEXT_PREDS = "qf_next_preds", "qf_target_next_preds"
QF_TARGET_NEXT_PROBS = "qf_target_next_probs"
TARGET = "_target_network"


@runtime_checkable
class BacksUp(Protocol):
    """A network that values each action with a Head, and backs those values up under its policy."""

    def assess(self, inputs: Inputs) -> Any: ...

    def bootstrap(self, assessment: Any, policy: Tensor, bonus: Tensor) -> Any: ...


class QModule(NetworkModule, QNetAPI, TargetNetworkAPI, InferenceOnlyAPI):
    """Q values are in reward units, and -inf for illegal actions."""

    defaults: ClassVar[Config]
    # RLlib's own modules do not read std_init either.
    own_keys = ("temperature", "num_atoms", "v_min", "v_max", "dueling", "double_q", "epsilon", "std_init")

    @staticmethod
    def fits(network: Network) -> bool:
        return network.values_actions and isinstance(network, BacksUp)

    def _new_network(self, config: Config) -> Network:
        space = self.action_space
        if not isinstance(space, gymnasium.spaces.Discrete) or space.start:
            raise InputError(f"{type(self).__name__} needs Discrete actions that start at 0, not {space}.")
        given = {"v_min": -10.0, "v_max": 10.0, "dueling": True, "double_q": True, **self.defaults, **config}
        atoms, support, temperature = (
            given["num_atoms"],
            (given["v_min"], given["v_max"]),
            given["temperature"],
        )
        if not isinstance(temperature, int | float) or not 0 <= temperature < np.inf:
            raise InputError(f"The model_config's temperature must be 0 or more, not {temperature!r}.")
        if atoms > 1 and not support[0] < support[1]:
            raise InputError(f"v_min must be below v_max, but they are {support[0]} and {support[1]}.")
        preset: Any = PRESETS["c51" if atoms > 1 else "dqn"]
        algorithm = replace(
            preset, atoms=max(atoms, 2), support=support, temperature=temperature, epsilon=0.0,
            dueling=given["dueling"], double=given["double_q"],
        )  # fmt: skip
        network = algorithm.build_network(policy_spec(algorithm, self.observation_space, space, config))
        if atoms > 1:
            network.head.move_range(np.mean(support), np.ptp(support) / 2, keep_predictions=False)
        return network

    # The target network

    def make_target_networks(self) -> None:
        self._target_network = make_target_network(self.network)

    @property
    def _target(self) -> Any:
        """In our own runs, the trainer's."""
        return getattr(self, TARGET, None) or getattr(self.network, "target_network", self.network)

    def get_target_network_pairs(self) -> list[tuple[Any, Any]]:
        return [] if self._target is self.network else [(self.network, self._target)]

    def get_non_inference_attributes(self) -> list[str]:
        return [TARGET]

    def get_state(self, *args: Any, inference_only: bool = False, **kwargs: Any) -> dict[str, np.ndarray]:
        has_target = TARGET in self._modules and not inference_only
        return super().get_state() | (arrays_of(self._target, f"{TARGET}.") if has_target else {})

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Weights that come with no target network serve as both."""
        online = {name: array for name, array in state.items() if not name.startswith(TARGET)}
        super().set_state(online)
        if TARGET in self._modules:
            target = {name.removeprefix(f"{TARGET}."): state[name] for name in state if name not in online}
            load_arrays(self._target, target or online)

    # Values

    def compute_q_values(self, batch: RLlibBatch) -> dict[str, Any]:
        """With `atoms` and `qf_probs`, if it learns distributions."""
        return self._values_by(self.network, batch)

    def forward_target(self, batch: RLlibBatch) -> dict[str, Any]:
        return self._values_by(self._target, batch)

    def _values_by(self, network: Any, batch: RLlibBatch) -> dict[str, Any]:
        outputs, legal, memory = network.outputs(self._inputs(batch), training=False)
        return self._named(network.head, outputs, legal, batch) | self._state_out(memory)

    def _named(self, head: Any, outputs: Tensor, legal: Tensor | None, batch: RLlibBatch) -> dict[str, Any]:
        q, prediction = head.predict(outputs)
        named, shared = {QF_PREDS: _where_legal(q, legal)}, {}
        if isinstance(head, CategoricalHead):
            named[QF_LOGITS], named[QF_PROBS], shared[ATOMS] = outputs, prediction, head.support
        elif head.atoms > 1:
            named[ATOMS], named[QF_PROBS] = head.distribution(prediction)
        return {name: self._as_given(rows, batch) for name, rows in named.items()} | shared

    def _train_on_columns(self, batch: RLlibBatch) -> dict[str, Any]:
        self._require_fitting_learner()
        network, rows = self.network, self._network_batch(batch)
        outputs = network.forward_train(rows)["head"]
        later = {Columns.OBS: batch[Columns.NEXT_OBS], Columns.STATE_IN: batch.get(Columns.NEXT_STATE_IN)}
        return self._named(network.head, outputs, network.legal_combinations(rows.mask), batch) | {
            name: self._as_given(values, batch) for name, values in self._next_values(later).items()
        }

    @torch.no_grad()
    def _next_values(self, later: RLlibBatch) -> dict[str, Tensor]:
        network, target, inputs = self.network, self._target, self._inputs(later)
        assessment = chooser = target.assess(inputs)
        q, prediction, legal, _ = assessment
        values = {}
        if self.model_config.get("double_q", network.algorithm.double):
            chooser = network.assess(inputs)
            values[QF_NEXT_PREDS] = _where_legal(chooser.q, legal)
        if network.temperature > 0 or network.algorithm.risk < 1:
            # RLlib's learner backs up the best action. If each has the policy's value, it backs that up.
            value, returns, weights = target.bootstrap(assessment, *target.policy(chooser))
            q = value[:, None].expand_as(q)
            prediction = target.head.target(returns, weights)[:, None].expand_as(prediction)
        if isinstance(target.head, CategoricalHead):
            values[QF_TARGET_NEXT_PROBS] = prediction
        return values | {QF_TARGET_NEXT_PREDS: _where_legal(q, legal)}

    def _require_fitting_learner(self) -> None:
        """A policy that we trained has a head and actions of its own, which a DQNConfig must agree with."""
        config, head, action = self.model_config, self.network.head, self.network.spec.action
        if "policy_spec" not in config or "num_atoms" not in config:
            return
        if action.kind != "Discrete" or action.low[0]:
            raise InputError(f"RLlib's DQN needs Discrete actions that start at 0, not {action}.")
        if config["num_atoms"] == 1:
            return
        if not isinstance(head, CategoricalHead):
            raise InputError("This policy has no categorical head, so RLlib's DQN needs num_atoms=1.")
        low, high = head.support[[0, -1]].tolist()
        is_near = np.allclose([config["v_min"], config["v_max"]], [low, high], 0, 1e-4 * (high - low))
        if config["num_atoms"] != head.atoms or not is_near:
            raise InputError(f"This policy needs num_atoms={head.atoms}, v_min={low:.7g}, v_max={high:.7g}.")

    # Exploration

    @cached_property
    def _epsilon(self) -> Scheduler:
        return Scheduler(self.model_config["epsilon"], framework="torch")

    def _forward_exploration(self, batch: RLlibBatch, t: int = 0, **kwargs: Any) -> dict[str, Any]:
        """Under a DQNConfig, with its `epsilon` after `t` steps."""
        if "epsilon" not in self.model_config:
            return self._act(batch, "sample")
        if MASK_KEY in batch and "policy_spec" not in self.model_config:
            raise InputError(f'RLlib\'s DQN shows its learner no infos. Put "{MASK_KEY}" in the observation.')
        self.network.epsilon.fill_(self._epsilon.update(t))
        return self._act(batch, "train")


class SoftQModule(QModule):
    """It backs up T log sum exp(Q / T), and draws from softmax(Q / T), for the model_config's `temperature`.

    At 0 it is DQN.
    """

    defaults: ClassVar[Config] = {"temperature": 0.05, "num_atoms": 1}


class DistributionalQModule(QModule):
    """It learns the probabilities of `num_atoms` returns from `v_min` to `v_max`, as C51 does.

    With `num_atoms=1`, which is a DQNConfig's default, RLlib's learner has a loss only for the mean.
    """

    defaults: ClassVar[Config] = {"temperature": 0.0, "num_atoms": 51}


def _where_legal(q: Tensor, legal: Tensor | None) -> Tensor:
    return q if legal is None else q.where(legal, -torch.inf)
