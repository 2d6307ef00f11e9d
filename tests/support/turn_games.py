"""Small PettingZoo AEC games for search, whose values can be worked out by hand."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from sparring.envs.lookahead.choosing import simulator_for
from sparring.policies.search.growing import search, settings_for
from sparring.policies.search.tree import PUCT


class TurnGame(AECEnv):
    """A subclass gives `begin`, `view` and `move`, which returns the rewards and the next seat or None."""

    metadata = {"negamax": True}  # noqa: RUF012
    seats, actions = 2, 2

    def __init__(self):
        self.possible_agents = [f"player_{seat}" for seat in range(self.seats)]

    def observation_space(self, agent):
        return spaces.Box(-100, 100, (3,))

    def action_space(self, agent):
        return spaces.Discrete(self.actions)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = list(self.possible_agents), "player_0"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}
        self.begin(seed)

    def observe(self, agent):
        return np.array(self.view(self.possible_agents.index(agent)), np.float32)

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            return self._was_dead_step(action)
        rewards, seat = self.move(self.possible_agents.index(agent), action)
        self.rewards, self._cumulative_rewards[agent] = dict(zip(self.agents, rewards, strict=True)), 0
        self.terminations = dict.fromkeys(self.agents, seat is None)
        self.agent_selection = self.agents[seat or 0]
        return self._accumulate_rewards()


class Row(TurnGame):
    """Take a coin from either end of a row, and be paid it at once. After a 1 you go again."""

    def __init__(self, coins=(2, 1, 9, 3, 1, 4, 2), seats=2):
        self.start, self.seats = coins, seats
        self.metadata = {"negamax": True} if seats == 2 else {"hidden_information": False}
        super().__init__()

    def begin(self, seed):
        self.coins = list(self.start)

    def view(self, seat):
        return [len(self.coins), *(self.coins or [0])[:: max(len(self.coins) - 1, 1)], 0][:3]

    def move(self, seat, action):
        coin = self.coins.pop(-action)
        rewards = [coin if each == seat else -coin * (self.seats == 2) for each in range(self.seats)]
        return rewards, (seat + (coin != 1)) % self.seats if self.coins else None


class Bet(TurnGame):
    """Take 0.2, or roll: a 1 or 2 wins 1, and else the other player picks your loss of 0.3 or of 0.4."""

    def begin(self, seed):
        self.die, self.rng = 0, np.random.default_rng(seed)

    def roll(self):
        return int(self.rng.integers(1, 7))

    def view(self, seat):
        return [self.die, seat, 0]

    def move(self, seat, action):
        if seat:
            return [-0.3 - 0.1 * action, 0.3 + 0.1 * action], None
        if not action:
            return [0.2, -0.2], None
        self.die = self.roll()
        return ([1, -1], None) if self.die <= 2 else ([0, 0], 1)


def started(env, *moves, seed=0):
    env.reset(seed=seed)
    for move in moves:
        env.step(move)
    return env


def unguided(states, simulations, observations=None, board=None):
    """The search that a policy makes, if that policy knows nothing."""
    simulator, roots = simulator_for(states, observations, board)

    def evaluate(slots, movers, legal):
        values = np.full((len(slots), len(simulator.agents)), np.nan)
        values[np.arange(len(slots)), movers] = 0
        return values, (legal / legal.sum(1, keepdims=True)).astype("f"), np.full(legal.shape, np.nan, "f")

    settings = settings_for(simulator, PUCT, 2.0, leaves_at_once=4)
    return search(simulator, roots, evaluate, settings, simulations, np.random.default_rng(0))
