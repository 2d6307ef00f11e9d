"""The whole tree of a small game as arrays, which compiled code can then play and measure.

A simultaneous move is a sequence of nodes, one for each player, who all see the state before it.
"""

from __future__ import annotations

import random
from array import array
from collections import deque
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from sparring.envs.spiel.games import Game, GameType, State, apply, movers, observer, pyspiel
from sparring.errors import InputError

CHANCE, FINAL = -1, -2
MOST_NODES = 10_000_000
MOST_TENSOR_ENTRIES = 250_000_000
PROBES = 200


class Tree(NamedTuple):
    """Nodes are in order of depth, and a node's children follow one another."""

    mover: np.ndarray  # [node], a player, CHANCE or FINAL
    first_child: np.ndarray  # [node + 1]
    action: np.ndarray  # [node], the one that leads to it
    chance: np.ndarray  # [node], the probability of that action if chance took it, else 1
    joined: np.ndarray  # [node], whether its mover chooses at the same time as its parent's
    returns: np.ndarray  # [node, player], so far
    infoset: np.ndarray  # [node], the mover's information state
    owner: np.ndarray  # [infoset], the player
    observation: np.ndarray  # [infoset, width]
    mask: np.ndarray  # [infoset, action]


def size_of(game: Game) -> float:
    """Roughly how many nodes `walk` would find; infinite if it cannot walk this game."""
    kind = game.get_type()
    if (
        kind.chance_mode == GameType.ChanceMode.SAMPLED_STOCHASTIC
        or not kind.provides_information_state_string
    ):
        return np.inf
    return _estimate(str(game))


@cache
def _estimate(name: str) -> float:
    """The branching along random lines of play gives an unbiased estimate (Knuth 1975)."""
    game, rng, total = pyspiel.load_game(name), random.Random(0), 0.0
    for _ in range(PROBES):
        state, width = game.new_initial_state(), 1.0
        while not state.is_terminal():
            actions = state.legal_actions()  # joint ones, if the move is simultaneous
            state.apply_action(rng.choice(actions))
            width *= len(actions)
            total += width / PROBES
            if total > MOST_NODES:
                return np.inf
    return total


@lru_cache(maxsize=2)
def walk(name: str) -> Tree:
    game = pyspiel.load_game(name)
    infosets, players = _Infosets(game), game.num_players()
    pays_early = game.get_type().reward_model == GameType.RewardModel.REWARDS
    mover, first_child, infoset, joined = array("i"), array("i"), array("i"), array("b")
    action, chance, returns, nothing = array("i", [0]), array("d", [1.0]), array("d"), [0.0] * players
    # A state is made only when its turn comes, since a whole level of them may not fit in memory.
    queue: deque[tuple[State, dict[int, int], int, int]] = deque([(game.new_initial_state(), {}, FINAL, 0)])
    while queue:
        state, chosen = _after(*queue.popleft())
        first_child.append(len(action))
        joined.append(bool(chosen))
        over = state.is_terminal()
        returns.extend(state.returns() if over or (pays_early and not state.is_chance_node()) else nothing)
        if over:
            player, seen, options = FINAL, -1, []
        elif state.is_chance_node():
            player, seen, options = CHANCE, -1, state.chance_outcomes()
        else:
            player = movers(state)[len(chosen)]
            seen = infosets.index(state, player)
            options = [(each, 1.0) for each in infosets.legal[seen]]
        mover.append(player)
        infoset.append(seen)
        for each, probability in options:
            action.append(each)
            chance.append(probability)
            queue.append((state, chosen, player, each))
        if len(action) > 2 * MOST_NODES or len(infosets.tensors) > MOST_TENSOR_ENTRIES:
            raise InputError(f"{name} is too large to walk: it has more than {len(action):,} histories.")
    first_child.append(len(action))
    return Tree(
        np.array(mover), np.array(first_child), np.array(action), np.array(chance), np.array(joined, bool),
        np.array(returns).reshape(-1, players), np.array(infoset), *infosets.arrays(),
    )  # fmt: skip


def _after(state: State, chosen: dict[int, int], mover: int, action: int) -> tuple[State, dict[int, int]]:
    """The next state, and the choices so far if it is in the middle of a simultaneous move."""
    if mover == FINAL:
        return state, chosen
    if not state.is_simultaneous_node():
        return state.child(action), chosen
    chosen = {**chosen, mover: action}
    if len(chosen) < len(movers(state)):
        return state, chosen
    state = state.clone()
    apply(state, chosen)
    return state, {}


class _Infosets:
    def __init__(self, game: Game) -> None:
        self._observe, self._actions = observer(game), game.num_distinct_actions()
        self._indices: dict[tuple[int, str], int] = {}
        self.tensors = array("f")
        self.legal: list[list[int]] = []

    def index(self, state: State, player: int) -> int:
        index = self._indices.setdefault((player, state.information_state_string(player)), len(self.legal))
        if index == len(self.legal):
            self.tensors.extend(self._observe(state, player))
            self.legal.append(state.legal_actions(player))
        return index

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mask = np.zeros((len(self.legal), self._actions), bool)
        mask[np.repeat(range(len(mask)), list(map(len, self.legal))), np.concatenate(self.legal)] = True
        owner = np.array([player for player, _ in self._indices])
        return owner, np.array(self.tensors).reshape(len(mask), -1), mask
