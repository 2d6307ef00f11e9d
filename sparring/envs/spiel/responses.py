"""Exact values and best responses in a walked game. A profile is probabilities, [infoset, action]."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numba import njit

from sparring.envs.spiel.tree import CHANCE, FINAL, Tree, walk

NONE = -1


def expected_returns(tree: Tree, profile: np.ndarray) -> np.ndarray:
    """By player, when all follow the profile."""
    final = tree.mover == FINAL
    return _reach(tree, profile, FINAL)[final] @ tree.returns[final]


def best_response_return(tree: Tree, profile: np.ndarray, player: int) -> float:
    """What the player can earn if all others follow the profile."""
    final = np.flatnonzero(tree.mover == FINAL)
    last_move, moves = _own_history(tree, player)
    # What each of the player's moves earns, weighted by how often chance and the others allow it.
    # The extra entry, at index NONE, is the whole game's.
    worth = np.zeros(len(tree.mover) + 1)
    np.add.at(worth, last_move[final], _reach(tree, profile, player)[final] * tree.returns[final, player])
    parent, own_moves = _parents(tree), np.flatnonzero(last_move == np.arange(len(last_move)))
    for count in range(moves.max(), 0, -1):
        nodes = own_moves[moves[own_moves] == count]
        before, action = parent[nodes], tree.action[nodes]
        infosets, infoset = np.unique(tree.infoset[before], return_inverse=True)
        q = np.where(tree.mask[infosets], 0.0, -np.inf)
        np.add.at(q, (infoset, action), worth[nodes])
        best = action == q.argmax(1)[infoset]
        np.add.at(worth, last_move[before[best]], worth[nodes[best]])
    return float(worth[NONE])


@cache
def perfect_choices(game: str) -> dict[tuple[int, bytes], np.ndarray]:
    """Which actions are best, by player and observation, in a game with nothing hidden."""
    tree = walk(game)
    seen = zip(tree.owner.tolist(), map(np.ndarray.tobytes, tree.observation), strict=True)
    return dict(zip(seen, _induce_backwards(tree), strict=True))


@njit(cache=True)
def _induce_backwards(tree: Tree) -> np.ndarray:
    worth, best = tree.returns.copy(), np.zeros_like(tree.mask)
    for node in range(len(worth) - 1, -1, -1):
        mover, first, end = tree.mover[node], tree.first_child[node], tree.first_child[node + 1]
        if mover == CHANCE:
            worth[node] = (worth[first:end] * tree.chance[first:end].reshape(-1, 1)).sum(0)
        elif mover != FINAL:
            worth[node] = worth[first + worth[first:end, mover].argmax()]
            for child in range(first, end):
                best[tree.infoset[node], tree.action[child]] = worth[child, mover] > worth[node, mover] - 1e-9
    return best


def in_order_of_play(tree: Tree, player: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For the player's first decision, its second and so on: the infosets, and each's previous or NONE."""
    (last_move, moves), parent = _own_history(tree, player), _parents(tree)
    nodes = np.flatnonzero(tree.mover == player)
    infosets, first = np.unique(tree.infoset[nodes], return_index=True)
    last_move, moves = last_move[nodes[first]], moves[nodes[first]]
    earlier = np.where(last_move == NONE, NONE, tree.infoset[parent[last_move]])
    for count in np.unique(moves):
        yield infosets[moves == count], earlier[moves == count]


def _parents(tree: Tree) -> np.ndarray:
    return np.append(NONE, np.repeat(np.arange(len(tree.mover)), np.diff(tree.first_child)))


@njit(cache=True)
def _own_history(tree: Tree, player: int) -> tuple[np.ndarray, np.ndarray]:
    """For each node: the node that the player's latest move led to or NONE, and its number of moves."""
    last_move, moves = np.full(len(tree.mover), NONE), np.zeros(len(tree.mover), np.int64)
    for node, mover in enumerate(tree.mover):
        for child in range(tree.first_child[node], tree.first_child[node + 1]):
            last_move[child] = child if mover == player else last_move[node]
            moves[child] = moves[node] + (mover == player)
    return last_move, moves


@njit(cache=True)
def _reach(tree: Tree, profile: np.ndarray, without: int) -> np.ndarray:
    """The probability of each node, with one player's choices left out."""
    reach = tree.chance.copy()
    for node, mover in enumerate(tree.mover):
        for child in range(tree.first_child[node], tree.first_child[node + 1]):
            reach[child] *= reach[node]
            if mover >= 0 and mover != without:
                reach[child] *= profile[tree.infoset[node], tree.action[child]]
    return reach
