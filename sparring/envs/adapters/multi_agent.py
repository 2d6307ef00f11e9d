"""Environments that answer with dicts by agent: PettingZoo's parallel API and RLlib's."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from sparring.envs.adapters.copy import Agent, ApiViolation, Copy, Ending, Turn, own_attribute
from sparring.envs.adapters.rows import describe_space
from sparring.envs.spaces import ActionLayout

EVERYONE = "__all__"
MOST_EMPTY_STEPS = 100_000

NO_POSSIBLE_AGENTS = ApiViolation(
    "possible_agents is not set, so only the agents that are known at reset can take part.",
    "List every agent that can ever appear in self.possible_agents.",
)
LEFT_WITHOUT_FLAG = ApiViolation(
    "An agent left without being terminated or truncated. It counts as terminated.",
    "Set its termination flag in the step in which it leaves, or its truncation flag at a time limit.",
)
REWARD_FOR_EVERYONE = ApiViolation(
    f'The reward under "{EVERYONE}" is paid to nobody.',
    "Give each agent its own entry in the rewards, even if they are all the same.",
)
STAYED_AFTER_END = ApiViolation(
    "An agent stayed in env.agents after its end.",
    "Remove it in the step in which it ends. In an AEC environment, call self._was_dead_step(action).",
)


class MultiAgentCopy(Copy):
    """Tracks the agents that take part in the episode, so that each is terminated or truncated."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._involved: set[Agent] = set()
        self._ended: set[Agent] = set()

    def agents(self, first: Turn) -> list[Agent]:
        if possible := list(getattr(self.env, "possible_agents", None) or ()):
            return possible
        self.violations.add(NO_POSSIBLE_AGENTS)
        listed = (getattr(self.unwrapped, name, None) or () for name in ("observation_spaces", "agents"))
        known = [agent for agents in listed for agent in agents]
        return list(dict.fromkeys([*known, *first.acting]))

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self._space("observation_space", agent), self._space("action_space", agent)

    def _space(self, name: str, agent: Agent) -> Any:
        """People write a method, a dict by agent, or one space for all."""
        source = own_attribute(self.env, name)
        if source is None:
            source = getattr(self.env, f"{name}s", None)
        if callable(source):
            return source(agent)
        return source.get(agent) if isinstance(source, dict) else source

    def _begin(self) -> None:
        self.steps = 0
        self._involved.clear()
        self._ended.clear()

    def _end(self, agent: Agent, terminated: bool, observation: Any) -> Ending:
        self._ended.add(agent)
        # The environment may be called again before this is read, and may reuse its arrays.
        return Ending(terminated, None if terminated else deepcopy(observation))


class DictCopy(MultiAgentCopy):
    def reset(self, seed: int | None) -> Turn:
        self._begin()
        observations, infos = self._reset_pair(seed)
        return self._turn(observations, {}, {}, {}, infos)

    def step(self, actions: dict[Agent, Any]) -> Turn:
        self.steps += 1
        return self._turn(*self._step_results(actions))

    @abstractmethod
    def _present(self, observations: Mapping[Agent, Any]) -> Iterable[Agent]:
        """Those of whom the environment wants an action, unless they have ended."""

    def _turn(self, observations: Any, rewards: Any, terminations: Any, truncations: Any, infos: Any) -> Turn:
        for value in (observations, rewards, terminations, truncations, infos):
            if not isinstance(value, dict | Mapping):
                raise self.error(f"every result must be a dict by agent, but one is {type(value).__name__}")
        paid = {agent: amount for agent, reward in rewards.items() if (amount := self.number(reward, agent))}
        if paid.pop(EVERYONE, None):
            self.warn(REWARD_FOR_EVERYONE)
        flagged = {agent for flags in (terminations, truncations) for agent, flag in flags.items() if flag}
        acting = {}
        if EVERYONE not in flagged:
            acting = {
                agent: observations.get(agent)
                for agent in self._present(observations)
                if agent not in flagged and (agent not in self._ended or observations.get(agent) is not None)
            }
        self._involved.update(acting, paid)
        self._ended.difference_update(acting)

        endings = {}
        if flagged:
            self._check_known(flagged - self._involved - {EVERYONE})
            self._involved.update(a for a in flagged if observations.get(a) is not None)
            ending = self._involved if EVERYONE in flagged else self._involved & flagged
            for agent in ending - self._ended:
                terminated = bool(terminations.get(agent if agent in flagged else EVERYONE))
                endings[agent] = self._end(agent, terminated, observations.get(agent))
        return Turn(acting, paid, endings, infos)

    def _check_known(self, flagged: set[Agent]) -> None:
        if flagged and (possible := list(getattr(self.env, "possible_agents", None) or ())):
            for key in flagged.difference(possible):
                problem = f"The termination or truncation of {key!r} ends nothing, as it is no agent."
                self.warn(ApiViolation(problem, f'Use the ids of possible_agents, or "{EVERYONE}".'))


class ParallelCopy(DictCopy):
    api = "PettingZoo parallel"

    def step(self, actions: dict[Agent, Any]) -> Turn:
        movers = list(actions)
        if self._ended:
            self._act_for_the_ended(actions)
        turn = super().step(actions)
        expected = movers if turn.acting else self._involved
        if left := [agent for agent in expected if agent not in turn.acting and agent not in self._ended]:
            if any(agent in movers for agent in left):
                self.warn(LEFT_WITHOUT_FLAG)
            turn.endings = {**turn.endings, **{agent: self._end(agent, True, None) for agent in left}}
        return turn

    def _present(self, observations: Mapping[Agent, Any]) -> Iterable[Agent]:
        return getattr(self.env, "agents", observations)

    def _act_for_the_ended(self, actions: dict[Agent, Any]) -> None:
        """An environment that keeps listing an agent may well look up its action."""
        for agent in self._ended.intersection(self._present({})):
            self.violations.add(STAYED_AFTER_END)
            layout = ActionLayout(describe_space(self.spaces(agent)[1], f'action space of agent "{agent}"'))
            actions[agent] = layout.unpack(layout.empty())


class RLlibCopy(DictCopy):
    """Those that get an observation act, so one class serves turn-based and simultaneous play."""

    api = "RLlib MultiAgentEnv"

    def reset(self, seed: int | None) -> Turn:
        return self._until_someone_acts(super().reset(seed))

    def step(self, actions: dict[Agent, Any]) -> Turn:
        return self._until_someone_acts(super().step(actions))

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return self.unwrapped.get_observation_space(agent), self.unwrapped.get_action_space(agent)

    def _present(self, observations: Mapping[Agent, Any]) -> Iterable[Agent]:
        return [agent for agent, observation in observations.items() if observation is not None]

    def _until_someone_acts(self, turn: Turn) -> Turn:
        for _ in range(MOST_EMPTY_STEPS):
            if turn.acting or (self._involved and self._involved <= self._ended):
                return turn
            later = self._turn(*self._step_results({}))
            rewards = dict(turn.rewards)
            for agent, reward in later.rewards.items():
                rewards[agent] = rewards.get(agent, 0.0) + reward
            turn = Turn(
                later.acting, rewards, {**turn.endings, **later.endings}, {**turn.infos, **later.infos}
            )
        raise self.error(
            f'no agent got an observation for {MOST_EMPTY_STEPS} steps, yet "{EVERYONE}" is not set'
        )
