"""A search tree for two players who alternate, which proves wins, draws and losses as it grows.

A simulation is `descend`, a value for the leaf that it returns, then `back_up`. How a leaf is
valued is the caller's affair. A node's numbers are from the side of the player who moved into it.
"""

import numpy as np
from numba import njit

from sparring.envs.builtin.in_a_row import Rules, State, is_legal, step

ROOT = 0
WIN = 1.0
NODE = np.dtype(
    [
        ("mine", np.int64),
        ("theirs", np.int64),
        ("total", np.float64),
        ("proven", np.float32),  # the result of perfect play, or NaN
        ("visits", np.int32),
        ("parent", np.int32),
        ("first_child", np.int32),
        ("children", np.int16),
        ("action", np.int16),
    ],
    align=True,
)


def allocate(rules: Rules, simulations: int) -> np.ndarray:
    """Room for the root's children, and for one more node's in each simulation."""
    return np.empty(1 + (1 + simulations) * rules.actions, NODE)


@njit(cache=True, inline="always")
def state_of(node: np.void) -> State:
    return node["mine"], node["theirs"]


@njit(cache=True, inline="always")
def is_proven(node: np.void) -> bool:
    return not np.isnan(node["proven"])


@njit(cache=True, inline="always")
def children_of(node: np.void) -> range:
    return range(node["first_child"], node["first_child"] + node["children"])


@njit(cache=True, inline="always")
def _fill(node: np.void, state: State, parent: int, action: int, proven: float) -> None:
    node["mine"], node["theirs"] = state
    node["parent"], node["action"], node["proven"] = parent, action, proven
    node["total"], node["visits"], node["first_child"], node["children"] = 0.0, 0, 0, 0


@njit(cache=True)
def expand(rules: Rules, tree: np.ndarray, size: int, index: int, rng: np.random.Generator) -> int:
    """Append a node's children in random order, which breaks ties fairly. Returns the new size."""
    state, end = state_of(tree[index]), size
    for action in range(rules.actions):
        if is_legal(rules, state, action):
            place = size + int(rng.random() * (end - size + 1))
            tree[end] = tree[place]
            after, reward, over = step(rules, state, action)
            _fill(tree[place], after, index, action, reward if over else np.nan)
            end += 1
    tree[index]["first_child"], tree[index]["children"] = size, end - size
    return end


@njit(cache=True)
def plant(rules: Rules, tree: np.ndarray, state: State, rng: np.random.Generator) -> int:
    """Start a tree in a state that is not final. Returns its size."""
    _fill(tree[ROOT], state, -1, -1, np.nan)
    tree[ROOT]["visits"] = 1
    return expand(rules, tree, 1, ROOT, rng)


@njit(cache=True)
def _select(tree: np.ndarray, index: int, exploration: float) -> int:
    """The child with the highest upper confidence bound (Kocsis and Szepesvari 2006)."""
    best, best_bound = -1, -np.inf
    log_visits = np.log(tree[index]["visits"])
    for child in children_of(tree[index]):
        visits = tree[child]["visits"]
        if visits == 0:
            return child
        if is_proven(tree[child]):
            bound = tree[child]["proven"]
        else:
            bound = tree[child]["total"] / visits + exploration * np.sqrt(log_visits / visits)
        if bound > best_bound:
            best, best_bound = child, bound
    return best


@njit(cache=True)
def descend(
    rules: Rules, tree: np.ndarray, size: int, exploration: float, rng: np.random.Generator
) -> tuple[int, int]:
    """Walk down to a node that is new or proven. Returns it, and the tree's new size."""
    index = ROOT
    while tree[index]["visits"] and not is_proven(tree[index]):
        if not tree[index]["children"]:
            size = expand(rules, tree, size, index, rng)
        index = _select(tree, index, exploration)
    return index, size


@njit(cache=True)
def prove(tree: np.ndarray, index: int) -> None:
    """A node is proven once one reply is a proven win, or all are proven (Winands et al. 2008)."""
    best, undecided = -WIN, False
    for child in children_of(tree[index]):
        if is_proven(tree[child]):
            best = max(best, tree[child]["proven"])
        else:
            undecided = True
    if best == WIN or not undecided:
        tree[index]["proven"] = -best


@njit(cache=True)
def back_up(tree: np.ndarray, leaf: int, value: float) -> None:
    """Count a leaf's value in every node on the way to it, with the sign of each node's player."""
    index = leaf
    while index >= ROOT:
        node = tree[index]
        node["visits"] += 1
        node["total"] += value
        if index != ROOT and is_proven(node):
            prove(tree, node["parent"])
        index, value = node["parent"], -value


@njit(cache=True)
def best_action(tree: np.ndarray) -> int:
    """A proven win, else the most visited move that is not a proven loss."""
    action, best_rank = -1, (-np.inf, 0.0, 0.0)
    for child in children_of(tree[ROOT]):
        node = tree[child]
        rank = (
            np.float64(node["proven"]) if is_proven(node) else 0.0,
            np.float64(node["visits"]),
            node["total"],
        )
        if rank > best_rank:
            action, best_rank = node["action"], rank
    return action
