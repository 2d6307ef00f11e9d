"""Tiny environments whose answers are known."""

from functools import partial

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

CLIFF = ["." * 12] * 3 + ["S" + "C" * 10 + "G"]
NUMBERS = spaces.Box(-5, 5, (2,))


class Graph(gymnasium.Env):
    """`moves[place][action]` is (reward, next place or None). Actions that are left out are masked."""

    def __init__(self, moves, limit=None):
        self.moves, self.limit = moves, limit
        self.observation_space = spaces.Discrete(len(moves))
        self.action_space = spaces.Discrete(1 + max(max(options) for options in moves))
        self.masked = any(len(options) < self.action_space.n for options in moves)

    def mask(self, place):
        return np.array([action in self.moves[place] for action in range(self.action_space.n)], np.int8)

    def info(self):
        return {"action_mask": self.mask(self.place)} if self.masked else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.steps = 0
        return 0, self.info()

    def step(self, action):
        reward, after = self.moves[self.place][action]
        self.place, self.steps = after or 0, self.steps + 1
        reward = reward(self.np_random) if callable(reward) else reward
        return self.place, reward, after is None, self.steps == self.limit, self.info()


class Cue(gymnasium.Env):
    """One step: `show(cue, rng)` is the observation, and `pay(cue, action)` the reward."""

    def __init__(self, observation_space, show, action_space=None, pay=lambda cue, action: cue == action):
        self.observation_space, self.action_space = observation_space, action_space or spaces.Discrete(2)
        self.show, self.pay = show, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.show(self.cue, self.np_random), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.show(self.cue, self.np_random), float(self.pay(self.cue, action)), True, False, {}


def sampled(space):
    """A task whose observations are random samples of this space."""
    space.seed(0)
    return partial(Cue, space, lambda cue, rng: space.sample())


class Recall(gymnasium.Env):
    """A cue is shown first, and must be repeated after some blank steps."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)
    BLANK, ASKED = 2, 3

    def __init__(self, delay=4):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.steps += 1
        if self.steps > self.delay:
            return self.BLANK, float(action == self.cue), True, False, {}
        return self.ASKED if self.steps == self.delay else self.BLANK, 0.0, False, False, {}


class Frames(gymnasium.Env):
    """Seven steps, whose observations are bytes that count them."""

    observation_space, action_space = (
        spaces.Box(0, 255, (2,), np.uint8),
        spaces.Discrete(2),
    )

    def reset(self, *, seed=None, options=None):
        self.count = 1
        return np.uint8([1, 101]), {}

    def step(self, action):
        self.count += 1
        return np.uint8([self.count, self.count + 100]), self.count, False, self.count == 8, {}


class Pair(ParallelEnv):
    """Two agents who share a reward. Subclasses give `begin`, `play` and `see`."""

    places, actions = 1, 2

    def __init__(self):
        self.possible_agents, self.metadata = ["agent_0", "agent_1"], {}

    def observation_space(self, agent):
        return spaces.Discrete(self.places)

    def action_space(self, agent):
        return spaces.Discrete(self.actions)

    def reset(self, seed=None, options=None):
        self.rng, self.agents = np.random.default_rng(seed), list(self.possible_agents)
        self.begin()
        return {agent: self.see(agent) for agent in self.agents}, {}

    def step(self, actions):
        reward, ended = self.play(actions)
        playing, self.agents = self.agents, [agent for agent in self.agents if agent not in ended]
        seen = {agent: self.see(agent) for agent in playing}
        return seen, dict.fromkeys(playing, reward), {a: a in ended for a in playing}, {}, {}


class TwoStep(Pair):
    """The game of Rashid et al. (2018): agent_0 picks between a sure 7 and a matrix that no sum fits."""

    places = 3
    PAYOFFS = ((7, 7), (7, 7)), ((0, 1), (1, 8))

    def begin(self):
        self.place = 0

    def see(self, agent):
        return self.place

    def play(self, actions):
        if self.place == 0:
            self.place = 1 + actions["agent_0"]
            return 0.0, ()
        return float(self.PAYOFFS[self.place - 1][actions["agent_0"]][actions["agent_1"]]), self.agents


class Weather(Pair):
    """Matching the cue pays 1 each, drowned in a windfall that only the global state foretells."""

    places = 2
    state_space = spaces.Box(-1, 1, (1,))

    def begin(self):
        self.cue, self.windfall = int(self.rng.integers(2)), self.rng.choice([-1.0, 1.0])

    def see(self, agent):
        return self.cue

    def state(self):
        return np.array([self.windfall], np.float32)

    def play(self, actions):
        return 1000 * self.windfall + sum(action == self.cue for action in actions.values()), self.agents


class Sacrifice(Pair):
    """agent_0 dies after one move. If it pays 1 for it, its partner is paid 10 two steps later."""

    places = 6

    def begin(self):
        self.steps = self.gave = 0

    def see(self, agent):
        return min(self.steps, 2) * 2 + self.gave

    def play(self, actions):
        self.steps += 1
        if self.steps == 1:
            self.gave = actions["agent_0"]
            return -float(self.gave), ["agent_0"]
        return (10.0 * self.gave, self.agents) if self.steps == 3 else (0.0, ())
