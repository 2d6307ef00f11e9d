"""What Sparring adds to the cost of PettingZoo's own environments, and of many agents."""

import random
from typing import Any, ClassVar

import mpe2  # noqa: F401  (registers its environments)
import numpy as np
import pettingzoo
import torch
from gymnasium.spaces import Box, Discrete

from benchmarks.speed import ours
from benchmarks.speed.work import PPOWork, steps_per_second
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler

DECISIONS_PER_BATCH = 25_600


def bare_turns(env_id: str, seconds: float) -> float:
    """Random legal moves, and nothing else."""
    env = pettingzoo.make("aec", env_id)

    def episode() -> int:
        env.reset()
        moves = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            over = terminated or truncated
            env.step(None if over else random.choice(observation["action_mask"].nonzero()[0].tolist()))
            moves += not over
        return moves

    return steps_per_second(episode, seconds)


def bare_joint_moves(env_id: str, seconds: float) -> float:
    env = pettingzoo.make("parallel", env_id)
    choices = {agent: int(env.action_space(agent).n) for agent in env.possible_agents}

    def episode() -> int:
        env.reset()
        moves = 0
        while env.agents:
            env.step({agent: random.randrange(choices[agent]) for agent in env.agents})
            moves += 1
        return moves

    return steps_per_second(episode, seconds)


def sampler(env_id: str, seconds: float) -> float:
    """Adapter, forward passes and rollouts, on PPO's default settings."""
    torch.set_num_threads(1)
    plan = make_plan(load_config({"env": env_id, "algorithm": "ppo", "self_play": {"openings": 0}}))
    source = TrainingSampler(plan, plan.networks(), source=0)
    return steps_per_second(lambda: source.sample().steps, seconds)


class Crowd(pettingzoo.ParallelEnv):
    """An agent costs the same here however many there are, so any growth is Sparring's."""

    metadata: ClassVar = {"name": "crowd"}
    VIEW = Box(-1, 1, (16,))
    MOVES: ClassVar[Discrete] = Discrete(5)
    LENGTH = 25

    def __init__(self, N: int) -> None:
        self.possible_agents = [f"agent_{i}" for i in range(N)]
        self._rng = np.random.default_rng(0)

    def observation_space(self, agent: str) -> Box:
        return self.VIEW

    def action_space(self, agent: str) -> Discrete:
        return self.MOVES

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self.agents, self._steps = self.possible_agents, 0
        self._views = {agent: self._rng.random(self.VIEW.shape, np.float32) for agent in self.agents}
        return self._views, {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, int]) -> tuple[dict, ...]:
        self._steps += 1
        over = self._steps == self.LENGTH
        self.agents = [] if over else self.agents
        rewards = {agent: float(action == 0) for agent, action in actions.items()}
        infos: dict[str, dict] = {agent: {} for agent in actions}
        return self._views, rewards, dict.fromkeys(actions, False), dict.fromkeys(actions, over), infos


def agent_steps(env: str, agents: int, seconds: float) -> float:
    """Agent-steps per second of PPO, with the same decisions in a batch for any number of agents."""
    work = PPOWork(env, decisions_per_step=agents, batch=DECISIONS_PER_BATCH // agents)
    return agents * ours.training(work, seconds, copies=16, N=agents)
