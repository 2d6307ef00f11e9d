"""A plan: all that is decided about a run before it starts, and the networks and trainers built from it."""

from __future__ import annotations

from dataclasses import dataclass, field

from torch import Tensor

from sparring.envs.protocol import EnvSpec
from sparring.platform.config import Config
from sparring.platform.planning.memory import Needs
from sparring.platform.rollout.lineup import Agents
from sparring.platform.rollout.opponents import Opponent, seed_for
from sparring.policies.experience.transitions import Transitions
from sparring.policies.networks import Network, build_network
from sparring.policies.spec import PolicySpec
from sparring.policies.trainers import JointTrainer, Trainer, build_trainer
from sparring.policies.trainers.collective import ALONE, Collective
from sparring.policies.wrappers.curiosity import with_curiosity
from sparring.policies.wrappers.demonstrations import with_demonstrations


@dataclass(frozen=True)
class Plan:
    config: Config
    """Complete: planning it again gives the same plan."""
    env: EnvSpec
    agents: Agents
    """Over all stages of the curriculum."""
    policy_specs: dict[str, PolicySpec]
    fixed: list[tuple[Agents, Opponent]]
    initial: dict[str, dict[str, Tensor]]
    """Weights from `init`."""
    rollout_steps: int
    """The rollout's length: vectorised steps of each runner in each round."""
    threads: int = 1
    """Torch's, in the driver."""
    may_compete: bool = False
    """It is a game of two. Unless it declares a contest, the league's own games must show one."""
    memory: dict[str, Needs] = field(default_factory=dict)
    """By policy."""
    demonstrations: dict[str, Transitions] = field(default_factory=dict)
    game: str | None = None
    """What kind of game it was taken for, in words."""

    @property
    def learning_agents(self) -> Agents:
        return tuple(agent for policy_spec in self.policy_specs.values() for agent in policy_spec.agents)

    def networks(self) -> dict[str, Network]:
        networks = {}
        for index, (name, policy_spec) in enumerate(self.policy_specs.items()):
            networks[name] = build_network(policy_spec, seed_for(self.config.seed, index))
            networks[name].load_state_dict(self.initial.get(name, {}), strict=False)
        return networks

    def trainer(self, name: str, network: Network, seed: int, collective: Collective = ALONE) -> Trainer:
        """A policy's trainer, with the wrappers that work where it learns."""
        trainer = build_trainer(network, seed, collective)
        if name in self.demonstrations:
            trainer = with_demonstrations(trainer, self.demonstrations[name], seed_for(seed, 1))
        return (
            with_curiosity(trainer, self.config.curiosity, seed_for(seed, 2))
            if self.config.curiosity
            else trainer
        )

    def joint_trainers(self, trainers: dict[str, Trainer]) -> list[JointTrainer]:
        """One for each class of algorithm, which owns the policies that have it."""
        by_class: dict[type, dict[str, Trainer]] = {}
        for name, trainer in trainers.items():
            by_class.setdefault(type(trainer.algorithm), {})[name] = trainer
        return [next(iter(own.values())).algorithm.build_joint_trainer(own) for own in by_class.values()]
