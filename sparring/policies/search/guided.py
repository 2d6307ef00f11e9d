"""Tree search in which a trained policy proposes the moves and values the leaves (Silver et al. 2017)."""

from collections.abc import Callable

import numpy as np
from numba import njit

from sparring.envs.builtin.in_a_row import Rules, State, is_legal, observe, state_from, step
from sparring.policies.search.tree import (
    ROOT,
    WIN,
    allocate,
    back_up,
    best_action,
    children_of,
    expand,
    is_proven,
    plant,
    prove,
    state_of,
)

EXPLORATION = 0.45
MINIMAX_SHARE = 0.5
"""A move is worth this mixture of its best line and the mean of all its lines (Lanctot et al. 2014)."""
LEAVES_AT_ONCE = 4
"""Of each tree, in one pass of the network: a pass over a few positions costs little more than one."""
MOST_NODES = 4_000_000
"""In the trees that grow side by side."""
ADVICE = np.dtype(
    [("prior", np.float32), ("guess", np.float32), ("minimax", np.float32), ("pending", np.int32)]
)
"""By node: its move's share of the policy, its value before any visit and at the end of its best line,
and the leaves that wait below."""

Appraiser = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]
"""From observations and masks to priors [n, action], the moves' values [n, action] and the mover's [n]."""


def guided_search(
    rules: Rules, appraise: Appraiser, observations: np.ndarray, simulations: int, rng: np.random.Generator
) -> np.ndarray:
    """A move for each unfinished position. observations: [positions, width] -> [positions]"""
    tree = allocate(rules, simulations)
    at_once = max(MOST_NODES // len(tree), 1)
    parts = np.split(observations, range(at_once, len(observations), at_once))
    return np.concatenate([_search(rules, appraise, part, tree, simulations, rng) for part in parts])


def _search(
    rules: Rules,
    appraise: Appraiser,
    roots: np.ndarray,
    like: np.ndarray,
    simulations: int,
    rng: np.random.Generator,
) -> np.ndarray:
    trees = np.empty((len(roots), len(like)), like.dtype)
    advice, sizes = np.zeros(trees.shape, ADVICE), _plant(rules, trees, roots, rng)
    left = np.full(len(roots), simulations + 1)  # the root's own appraisal is not a simulation
    leaves = np.empty((len(roots) * LEAVES_AT_ONCE, 2), np.int64)
    observations = np.empty((len(leaves), roots.shape[1]), roots.dtype)
    masks = np.empty((len(leaves), rules.actions), bool)
    while count := _gather(rules, trees, advice, sizes, left, leaves, observations, masks, rng):
        _absorb(trees, advice, leaves[:count], *appraise(observations[:count], masks[:count]))
    return np.array([best_action(tree) for tree in trees], np.int64)


@njit(cache=True)
def _plant(rules: Rules, trees: np.ndarray, roots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sizes = np.empty(len(trees), np.int64)
    for index, tree in enumerate(trees):
        sizes[index] = plant(rules, tree, state_from(rules, roots[index]), rng)
        tree[ROOT]["visits"] = 0
        _prove_blunders(rules, tree, ROOT)
    return sizes


@njit(cache=True)
def _can_win(rules: Rules, state: State) -> bool:
    for action in range(rules.actions):
        if is_legal(rules, state, action) and step(rules, state, action)[1] == WIN:
            return True
    return False


@njit(cache=True)
def _prove_blunders(rules: Rules, tree: np.ndarray, index: int) -> None:
    """A move that lets the other player win at once is lost, and needs no pass of the network."""
    for child in children_of(tree[index]):
        if not is_proven(tree[child]) and _can_win(rules, state_of(tree[child])):
            tree[child]["proven"] = -WIN
    prove(tree, index)


@njit(cache=True)
def _select(tree: np.ndarray, advice: np.ndarray, index: int) -> int:
    """The child with the highest value plus prior bonus, or -1 if all that are worth a visit are waiting."""
    best, best_bound = -1, -np.inf
    scale = EXPLORATION * np.sqrt(tree[index]["visits"] + advice[index]["pending"])
    for child in children_of(tree[index]):
        node, (visits, pending) = tree[child], (tree[child]["visits"], advice[child]["pending"])
        if node["proven"] == -WIN or (pending and not visits):
            continue
        mean = (node["total"] + advice[child]["guess"]) / (visits + 1)
        value = (
            node["proven"] if is_proven(node) else mean + MINIMAX_SHARE * (advice[child]["minimax"] - mean)
        )
        bound = value + scale * advice[child]["prior"] / (1 + visits + pending)
        if bound > best_bound:
            best, best_bound = child, bound
    return best


@njit(cache=True)
def _back_up_minimax(tree: np.ndarray, advice: np.ndarray, index: int) -> None:
    while index >= ROOT:
        best = -WIN
        for child in children_of(tree[index]):
            best = max(best, tree[child]["proven"] if is_proven(tree[child]) else advice[child]["minimax"])
        advice[index]["minimax"], index = -best, tree[index]["parent"]


@njit(cache=True)
def _mark_pending(tree: np.ndarray, advice: np.ndarray, index: int, change: int) -> None:
    while index >= ROOT:
        advice[index]["pending"] += change
        index = tree[index]["parent"]


@njit(cache=True)
def _gather(
    rules: Rules,
    trees: np.ndarray,
    advice: np.ndarray,
    sizes: np.ndarray,
    left: np.ndarray,
    leaves: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    rng: np.random.Generator,
) -> int:
    """Simulate until each tree has its leaves for the network, or is finished. Returns their number."""
    count = 0
    for number, tree in enumerate(trees):
        own, full = advice[number], count + LEAVES_AT_ONCE
        while left[number] and count < full and not is_proven(tree[ROOT]):
            index = ROOT
            while index >= ROOT and tree[index]["visits"] and not is_proven(tree[index]):
                index = _select(tree, own, index)
            if index < ROOT or own[index]["pending"]:
                break
            left[number] -= 1
            leaf = tree[index]
            if index != ROOT and not is_proven(leaf):
                sizes[number] = expand(rules, tree, sizes[number], index, rng)
                _prove_blunders(rules, tree, index)
            if is_proven(leaf):
                back_up(tree, index, leaf["proven"])
                _back_up_minimax(tree, own, leaf["parent"])
                continue
            _mark_pending(tree, own, index, 1)
            leaves[count] = number, index
            observe(rules, state_of(leaf), observations[count])
            for action in range(rules.actions):
                masks[count, action] = is_legal(rules, state_of(leaf), action)
            count += 1
    return count


@njit(cache=True)
def _absorb(
    trees: np.ndarray,
    advice: np.ndarray,
    leaves: np.ndarray,
    priors: np.ndarray,
    guesses: np.ndarray,
    values: np.ndarray,
) -> None:
    for row, (number, index) in enumerate(leaves):
        tree, own = trees[number], advice[number]
        for child in children_of(tree[index]):
            action = tree[child]["action"]
            own[child]["prior"] = priors[row, action]
            own[child]["guess"] = own[child]["minimax"] = guesses[row, action]
        _mark_pending(tree, own, index, -1)
        back_up(tree, index, -values[row])
        _back_up_minimax(tree, own, index)
