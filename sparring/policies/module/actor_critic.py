"""Our actor and critic, with the API that stock RLlib's PPO asks for."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.distribution import Distribution
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from torch import Tensor

from sparring.envs.protocol import MASK_KEY
from sparring.envs.spaces import Space
from sparring.errors import InputError
from sparring.policies.algorithms.presets import PRESETS
from sparring.policies.losses.softmax import only_legal
from sparring.policies.module import conventions
from sparring.policies.module.base import NetworkModule, RLlibBatch
from sparring.policies.module.model_config import Config, policy_spec
from sparring.policies.networks import ActorCritic, Network


class ActorCriticModule(NetworkModule, ValueFunctionAPI):
    """A softmax for each choice, and a Gaussian with a free deviation for each number."""

    network: ActorCritic
    own_keys = ("vf_share_layers", "free_log_std")

    @staticmethod
    def fits(network: Network) -> bool:
        spec = network.spec
        has_own_critic = isinstance(network, ActorCritic) and network.critic is not None and not spec.state
        return has_own_critic and _can_draw(spec.action)

    def _new_network(self, config: Config) -> Network:
        spec = policy_spec(PRESETS["ppo"], self.observation_space, self.action_space, config)
        if not _can_draw(spec.action):
            raise InputError(f"RLlib has no distribution for actions in {self.action_space}.")
        return ActorCritic(spec, shares_torso=config.get("vf_share_layers"))

    @cached_property
    def _distribution(self) -> type[Distribution]:
        return conventions.default_distribution(self.network.spec.action)

    def get_inference_action_dist_cls(self) -> Any:
        return self._distribution

    def compute_values(self, batch: RLlibBatch, embeddings: Any = None) -> Tensor:
        """In reward units. The embeddings of `forward_train` are the critic's outputs."""
        assert self.network.critic is not None
        if embeddings is None:
            return self._as_given(self.network.value(self._inputs(batch)), batch)
        return self.network.critic.mean(embeddings)[..., 0]

    def _train_on_columns(self, batch: RLlibBatch) -> dict[str, Any]:
        rows = self._network_batch(batch)
        outputs = self.network.forward_train(rows)
        return {
            Columns.ACTION_DIST_INPUTS: self._as_given(self._dist_inputs(outputs["actor"], rows.mask), batch),
            Columns.EMBEDDINGS: self._as_given(outputs["critic"], batch),
        }

    def _forward_inference(self, batch: RLlibBatch, **kwargs: Any) -> dict[str, Any]:
        return self._policy(batch) | self._act(batch, "greedy")

    def _forward_exploration(self, batch: RLlibBatch, **kwargs: Any) -> dict[str, Any]:
        outputs = self._policy(batch)
        distribution = self._distribution.from_logits(outputs[Columns.ACTION_DIST_INPUTS])
        actions = distribution.sample()
        if MASK_KEY in batch:  # RLlib keeps no infos for the learner, but it keeps these outputs
            outputs[MASK_KEY] = batch[MASK_KEY]
        return outputs | {Columns.ACTIONS: actions, Columns.ACTION_LOGP: distribution.logp(actions)}

    @torch.no_grad()
    def _policy(self, batch: RLlibBatch) -> dict[str, Any]:
        inputs = self._inputs(batch)
        outputs, memory = self.network.outputs(inputs, training=False)
        dist_inputs = self._as_given(self._dist_inputs(outputs, inputs.mask), batch)
        return {Columns.ACTION_DIST_INPUTS: dist_inputs, **self._state_out(memory)}

    def _dist_inputs(self, outputs: Tensor, mask: Tensor) -> Tensor:
        actor, layout = self.network.actor, self.network.layout
        logits, means = outputs.split([layout.mask_width, actor.numbers], 1)
        logits = only_legal(logits, mask if mask.shape[1] else None)
        if not actor.numbers:
            return logits
        centre, radius = conventions.action_units(layout.space)
        unit = np.where(radius, radius, 1)  # a number whose bounds are equal has no radius
        shift = outputs.new_tensor((actor.centre - centre) / unit)
        stretch = outputs.new_tensor(np.where(actor.radius, actor.radius, 1) / unit)
        log_deviations = (actor.log_deviations() + stretch.log()).expand_as(means)
        ours = torch.cat([logits, log_deviations, shift + stretch * means], 1)
        return ours[:, conventions.distribution_order(layout)]


def _can_draw(action: Space) -> bool:
    """RLlib's distributions number a choice's options from 0."""
    starts = (leaf.low for _, leaf in action.leaves if leaf.kind != "Box")
    return conventions.has_distribution(action) and not any(map(np.any, starts))
