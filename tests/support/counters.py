"""Small environments that tests bend into the shapes that people write."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Counter(gymnasium.Env):
    """Shows how many steps it has taken, pays 1 for each, and is truncated after `length`."""

    observation_space, action_space = spaces.Box(0, 100, (1,)), spaces.Discrete(3)

    def __init__(self, length=3):
        self.length, self.actions, self.seeds = length, [], []

    def observe(self):
        return np.array([self.t], np.float32)

    def info(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        self.seeds.append(seed)
        return self.observe(), self.info()

    def step(self, action):
        self.t += 1
        self.actions.append(action)
        return self.observe(), 1.0, False, self.t >= self.length, self.info()


class Pair(ParallelEnv):
    """Two Counters side by side. `bend` may change the five results of a step."""

    possible_agents = ("left", "right")

    def observation_space(self, agent):
        return Counter.observation_space

    def action_space(self, agent):
        return Counter.action_space

    def observations(self):
        return {agent: np.array([self.t], np.float32) for agent in self.agents}

    def bend(self, observations, rewards, terminations, truncations, infos):
        pass

    def reset(self, seed=None, options=None):
        self.t, self.agents = 0, ["left", "right"]
        return self.observations(), {}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.t += 1
        rewards, terminations, truncations = (dict.fromkeys(self.agents, x) for x in (1, False, self.t == 3))
        results = self.observations(), rewards, terminations, truncations, {}
        self.agents = [] if self.t == 3 else self.agents
        self.bend(*results)
        return results


class Turns(AECEnv):
    """Two agents take six moves in turn, and each move pays its mover 1."""

    possible_agents = ("first", "second")
    observation_space, action_space = Pair.observation_space, Pair.action_space

    def observe(self, agent):
        return np.array([self.t], np.float32)

    def reset(self, seed=None, options=None):
        self.t, self.agents, self.agent_selection = 0, list(self.possible_agents), "first"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.truncations[mover]:
            return self._was_dead_step(action)
        self.t += 1
        self._cumulative_rewards[mover] = 0
        self._clear_rewards()
        self.rewards[mover], self.infos[mover] = 1, {"moves": 1}
        self._accumulate_rewards()
        self.truncations = dict.fromkeys(self.agents, self.t == 6)
        self.agent_selection = self.agents[self.t % 2]
        return None


def variant(base, **attributes):
    return type(base.__name__, (base,), attributes)
