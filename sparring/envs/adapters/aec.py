"""PettingZoo's agent-environment cycle, in which one agent moves at a time."""

from __future__ import annotations

import math
from collections import ChainMap, defaultdict
from collections.abc import Iterable
from typing import Any

from sparring.envs.adapters.copy import Agent, ApiViolation, Ending, Turn
from sparring.envs.adapters.multi_agent import LEFT_WITHOUT_FLAG, STAYED_AFTER_END, MultiAgentCopy

MOST_AGENTS_PAID_AT_ONCE = 16

REWARDS_DISAGREE = ApiViolation(
    "last() does not give the sum of env.rewards since the agent's previous move. Training follows last().",
    "In step, zero self._cumulative_rewards[agent] and call self._clear_rewards() before setting rewards, "
    "then call self._accumulate_rewards().",
)


class AECCopy(MultiAgentCopy):
    """Between two of its turns, an agent's rewards sum to exactly what `last()` reports.

    With few agents it gets `env.rewards` in advance, move by move, because a negamax backup needs to know
    which move earned a reward. With many, that would make the cost of a move grow with their number.
    """

    api = "PettingZoo AEC"

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._pays_at_once = True
        self._advances: defaultdict[Agent, float] = defaultdict(float)
        self._movers_info: Any = None
        self._has_repeated_moves = False

    def reset(self, seed: int | None) -> Turn:
        self._begin()
        self._advances.clear()
        self.env.reset(seed=seed)
        self._pays_at_once = len(self.env.agents) <= MOST_AGENTS_PAID_AT_ONCE
        return self._next_turn(defaultdict(float))

    def resume(self) -> Turn:
        """Take over an environment in mid-episode. What its agents have earned so far counts as paid."""
        env = self.env
        self._involved.update(env.agents)
        self._advances.update(
            {agent: self.number(env._cumulative_rewards[agent], agent) for agent in env.agents}
        )
        return self._next_turn(defaultdict(float))

    def step(self, actions: dict[Agent, Any]) -> Turn:
        self.steps += 1
        ((mover, action),) = actions.items()
        self.env.step(action)
        self._movers_info = self.env.infos.get(mover)
        rewards: defaultdict[Agent, float] = defaultdict(float)
        if self._pays_at_once:
            for agent, reward in self.env.rewards.items():
                if (amount := self.number(reward, agent)) and agent not in self._ended:
                    rewards[agent] = amount
                    self._advances[agent] += amount
        turn = self._next_turn(rewards)
        if mover in turn.acting:
            self._has_repeated_moves = True
        elif (
            turn.endings and self._has_repeated_moves
        ):  # many games that alternate end without passing the turn
            self.final_mover = next(iter(turn.endings))
        return turn

    def reports(self, turn: Turn) -> Iterable[Any]:
        """The others' infos are left over from their own moves, so they count only as they end."""
        infos = (self._movers_info, *(turn.infos.get(agent) for agent in turn.endings))
        return [ChainMap(*filter(None, infos))]

    def _next_turn(self, rewards: defaultdict[Agent, float]) -> Turn:
        """Step the agents that have ended with None, until a live one is selected."""
        env = self.env
        endings: dict[Agent, Ending] = {}
        infos: dict[Agent, Any] = {}
        repeats = 0
        while env.agents:
            agent = env.agent_selection
            observation, reward, terminated, truncated, infos[agent] = env.last()
            self._involved.add(agent)
            if not (terminated or truncated):
                self._ended.discard(agent)
                self._settle(agent, reward, rewards)
                return Turn({agent: observation}, rewards, endings, infos)
            if agent not in self._ended:
                self._settle(agent, reward, rewards)
                endings[agent] = self._end(agent, bool(terminated), observation)
            else:
                self.violations.add(STAYED_AFTER_END)
                if all(env.terminations[other] or env.truncations[other] for other in env.agents):
                    break
                if (repeats := repeats + 1) > len(env.agents):
                    raise self.error(
                        "it has ended but stays selected; call self._was_dead_step(action)", agent
                    )
            env.step(None)
        self._end_the_rest(rewards, endings)
        return Turn({}, rewards, endings, infos)

    def _settle(self, agent: Agent, reward: Any, rewards: defaultdict[Agent, float]) -> None:
        total, advance = self.number(reward, agent), self._advances.pop(agent, 0.0)
        if total != advance:
            rewards[agent] += total - advance
            had_a_turn = self._pays_at_once and self.steps > len(self._involved)
            if (
                had_a_turn
                and math.isfinite(total)
                and not math.isclose(total, advance, rel_tol=1e-3, abs_tol=1e-3)
            ):
                self.warn(REWARDS_DISAGREE)

    def _end_the_rest(self, rewards: defaultdict[Agent, float], endings: dict[Agent, Ending]) -> None:
        """Those that the environment dropped without selecting them a last time."""
        env = self.env
        for agent in self._involved.union(self._advances) - self._ended:
            terminated, truncated = env.terminations.get(agent), env.truncations.get(agent)
            if not (terminated or truncated):
                self.warn(LEFT_WITHOUT_FLAG)
            if not self._pays_at_once:
                rewards[agent] += self.number(env._cumulative_rewards.get(agent, 0), agent)
            cut_short = bool(truncated and not terminated)
            endings[agent] = self._end(agent, not cut_short, env.observe(agent) if cut_short else None)
