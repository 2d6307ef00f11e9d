"""Search trees, many side by side, for any number of seats, with rewards on the way and with chance.

A node is a position and an edge is a move; where chance has a say, an edge has a node for each outcome. An
edge's numbers are those of the seat that makes the move, and a node's vectors have an entry for each seat,
so nothing assumes that seats alternate (max-n; Luckhardt and Irani 1986). Results are proven as the trees
grow (Winands et al. 2008).

The trees know no rules. `select` asks for moves, which the caller has a simulator play; `attach` takes in
what came of them; and once no more are asked for, `absorb` takes the values of the leaves that wait.
"""

from __future__ import annotations

from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit
from numba.extending import register_jitable

from sparring.envs.lookahead.simulator import NO_REFERENCE_COUNTS, OVER, STAY, Moves, empty_moves

# As NumPy scalars, since numba compiles a function anew for each plain constant that it is given.
NONE, BEGUN, DONE = cast("list[Any]", [*np.array([-1, 1, -1], np.int64)])
UCT, PUCT = range(2)
"""How a move is selected: by its mean alone (Kocsis and Szepesvari 2006), or also by a prior and a guess."""
MINIMAX_SHARE = 0.5
"""In PUCT, a move is worth this mixture of its best line and the mean of all lines (Lanctot et al. 2014)."""
FORCED_DRAWS = 2.0
"""In PUCT, a move that chance has a say in gets at least sqrt(this * prior * N) of N visits, so that a few
unlucky draws do not rule it out. The form is that of forced playouts (Wu 2019)."""
TRUST = 0.9
"""Beside a proven result an estimate counts for this much, since a network may overshoot a win."""

TREE = np.dtype(
    [
        ("low", np.float64),  # the range of returns: the game's own, or else of those seen so far
        ("high", np.float64),
        ("shuffler", np.uint64),
        ("left", np.int32),  # simulations
        ("busy", np.int32),  # simulations that wait for a move or for a value
        ("first_edge", np.int32),  # by which simulations leave the root, or NONE to select as anywhere else
    ],
    align=True,
)
NODE = np.dtype(
    [
        ("outcome", np.int64),
        ("probability", np.float64),  # of its outcome, or NaN if only the number of `draws` tells
        ("draws", np.int32),
        ("tree", np.int32),
        ("parent", np.int32),
        ("edge", np.int32),
        ("sibling", np.int32),  # the edge's next outcome
        ("first_edge", np.int32),
        ("edges", np.int32),
        ("visits", np.int32),
        ("pending", np.int32),
        ("mover", np.int16),
        ("proven", np.bool_),
        ("pays", np.bool_),  # the move into it has rewards
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("total", np.float64),  # of its visits' returns; in PUCT also of a first guess
        ("value", np.float32),  # what it is selected by, with its `bonus` times the node's scale
        ("bonus", np.float32),
        ("prior", np.float32),
        ("line", np.float32),  # its value if all choose their best from here on, as far as the tree goes
        ("visits", np.int32),
        ("child", np.int32),
        ("action", np.int32),
        ("pending", np.int16),
        ("proven", np.bool_),  # the line's value is exact
        ("by_chance", np.bool_),
    ],
    align=True,
)
COUNTS = np.dtype([("nodes", np.int64), ("edges", np.int64), ("moves", np.int64), ("leaves", np.int64)])
REWARD, ESTIMATE, LINE = range(3)
"""A node's vectors: the rewards of the move into it, its first value, and the value of its best line."""

_OPTIONS: dict[str, Any] = NO_REFERENCE_COUNTS | {"error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
kernel = njit(cache=True, forceinline=True, **_OPTIONS)
inlined = njit(forceinline=True, **_INTERNAL)
called = njit(**_INTERNAL)


class Settings(NamedTuple):
    rule: int
    exploration: float
    """In units of half the range of returns."""
    leaves_at_once: int
    """Of each tree."""
    discount: float
    zero_sum: bool
    least: float
    most: float
    """With a result of `most`, no other move needs a look."""


class Forest(NamedTuple):
    """Tree i has its root in node i. A node's number is also its position's slot in the simulator."""

    settings: Settings
    counts: np.ndarray
    trees: np.ndarray
    nodes: np.ndarray
    edges: np.ndarray
    vectors: np.ndarray  # [node, REWARD | ESTIMATE | LINE, seat]
    scratch: np.ndarray  # [2, seat]
    moves: Moves
    moved: np.ndarray  # [move], its edge
    leaves: np.ndarray  # [leaf], its node
    legal: np.ndarray  # [leaf, action]

    def with_room(self, count: int) -> Forest:
        """For the edges of the positions that the first `count` moves have led to."""
        needed = self.counts["edges"][0] + np.count_nonzero(self.moves.legal[:count])
        return self if needed <= len(self.edges) else self._replace(edges=np.resize(self.edges, 2 * needed))


@register_jitable
def empty_forest(settings: Settings, trees: int, simulations: int, seats: int, actions: int) -> Forest:
    """With room for every edge if there are few actions; else see `with_room`."""
    nodes, at_once = trees * (1 + simulations), trees * settings.leaves_at_once
    return Forest(
        settings,
        np.zeros(1, COUNTS),
        np.zeros(trees, TREE),
        np.empty(nodes, NODE),
        np.empty(nodes * min(actions, 16), EDGE),
        np.empty((nodes, 3, seats)),
        np.empty((2, seats)),
        empty_moves(at_once, seats, actions),
        np.empty(at_once, np.int64),
        np.empty(at_once, np.int64),
        np.empty((at_once, actions), np.bool_),
    )


@kernel
def plant(forest: Forest, simulations: int, seeds: np.ndarray) -> int:
    """Begin anew, by asking for the roots. A tree's seed breaks its ties. Returns the number of moves."""
    counts, settings = forest.counts[0], forest.settings
    counts["nodes"], counts["edges"], counts["moves"], counts["leaves"] = len(forest.trees), 0, 0, 0
    is_bounded = np.isfinite(settings.most - settings.least)
    for root in range(len(forest.trees)):
        tree = forest.trees[root]
        tree["low"], tree["high"] = (settings.least, settings.most) if is_bounded else (np.inf, -np.inf)
        tree["shuffler"], tree["left"], tree["busy"], tree["first_edge"] = seeds[root], simulations, 1, NONE
        move, forest.moved[root] = forest.moves.rows[root], NONE
        move["source"], move["action"], move["target"], move["draw"] = root, STAY, root, 0
    return len(forest.trees)


@kernel
def select(forest: Forest) -> int:
    """Start simulations until each tree has its leaves. Returns the number of moves that are asked for."""
    for root in range(len(forest.trees)):
        tree, node = forest.trees[root], forest.nodes[root]
        while tree["left"] and tree["busy"] < forest.settings.leaves_at_once:
            first = np.int64(tree["first_edge"])
            if node["proven"] or not node["visits"] or not _descend(forest, root, first, NONE):
                break
            tree["left"] -= 1
    return forest.counts[0]["moves"]


@kernel
def attach(forest: Forest, count: int) -> None:
    """Take in the first `count` moves. A simulation that meets a known outcome of chance goes on from it."""
    nodes, forest.counts[0]["moves"] = forest.nodes, 0
    for row in range(count):
        move, edge = forest.moves.rows[row], forest.moved[row]
        source, slot, child = np.int64(move["source"]), np.int64(move["target"]), NONE
        if edge != NONE:
            child = forest.edges[edge]["child"]
            while child != NONE and nodes[child]["outcome"] != move["outcome"]:
                child = nodes[child]["sibling"]
        if child == NONE:
            child = slot
            _add_node(forest, row)
        nodes[child]["draws"] += 1
        _wait(forest, source, edge, DONE)
        _descend(forest, child, NONE, slot)


@kernel
def absorb(forest: Forest, values: np.ndarray, priors: np.ndarray, guesses: np.ndarray) -> None:
    """values: [leaf, seat], NaN where none is known. For PUCT, priors and guesses: [leaf, action]"""
    counts, returns = forest.counts[0], forest.scratch[0]
    for row in range(counts["leaves"]):
        index = forest.leaves[row]
        node = forest.nodes[index]
        _complete(forest, index, values[row], returns)
        if not node["visits"] and forest.settings.rule != UCT:
            _copy(returns, forest.vectors[index, ESTIMATE])
            for each in _edges_of(node):
                edge = forest.edges[each]
                guess = guesses[row, edge["action"]]
                edge["prior"] = priors[row, edge["action"]]
                edge["total"] = returns[node["mover"]] if np.isnan(guess) else guess
                edge["line"] = edge["line"] if edge["proven"] else edge["total"]
                _rate(forest.settings, edge)
                _widen(forest.trees[node["tree"]], edge["line"])
            _review(forest, index)
        _wait(forest, index, NONE, DONE)
        _back_up(forest, index, NONE, returns)
    counts["leaves"] = 0


@kernel
def conclude(forest: Forest, best: np.ndarray, values: np.ndarray, visits: np.ndarray) -> None:
    """For each root: the most visited move, or the best proven one if that is better; and, by action, the
    values and visits of the legal moves.
    """
    edges = forest.edges
    for root in range(len(forest.trees)):
        tree, sure, likely = forest.trees[root], NONE, NONE
        for each in _edges_of(forest.nodes[root]):
            edge = edges[each]
            values[root, edge["action"]], visits[root, edge["action"]] = edge["value"], edge["visits"]
            if not edge["proven"]:
                rank = edge["visits"], edge["total"]
                if likely == NONE or rank > (edges[likely]["visits"], edges[likely]["total"]):
                    likely = each
            elif sure == NONE or (edge["line"], edge["visits"]) > (
                edges[sure]["line"],
                edges[sure]["visits"],
            ):
                sure = each
        if sure != NONE and likely != NONE:
            middle = (tree["low"] + tree["high"]) / 2 if tree["low"] < tree["high"] else 0.0
            estimate = middle + TRUST * (edges[likely]["value"] - middle)
            likely = sure if edges[sure]["line"] > estimate else likely
        best[root] = edges[sure if likely == NONE else likely]["action"]


@kernel
def lines_after(forest: Forest, edges: np.ndarray, lines: np.ndarray) -> None:
    """[root, seat]: the value of the best line that begins with each root's edge."""
    for root in range(len(edges)):
        _line_after(forest, root, edges[root], lines[root])


@inlined
def _edges_of(node: np.void) -> range:
    return range(node["first_edge"], node["first_edge"] + node["edges"])


@inlined
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    for seat in range(len(source)):
        destination[seat] = source[seat]


@inlined
def _widen(tree: np.void, value: float) -> None:
    tree["low"], tree["high"] = min(tree["low"], value), max(tree["high"], value)


@inlined
def _rate(settings: Settings, edge: np.void) -> None:
    """Whenever its numbers have changed. A bonus of infinity asks for a visit, and NaN rules one out."""
    visits, pending, proven = edge["visits"], edge["pending"], edge["proven"]
    if settings.rule == UCT:
        share = np.float32(1) / np.float32(visits)
        value, bonus = edge["total"] * share if visits else 0.0, 0.0 if proven and visits else np.sqrt(share)
    else:
        mean = edge["total"] / (visits + 1)
        value, bonus = mean + MINIMAX_SHARE * (edge["line"] - mean), edge["prior"] / (1 + visits + pending)
        bonus = np.nan if proven and edge["line"] <= settings.least else bonus
    edge["value"], edge["bonus"] = (
        edge["line"] if proven else value,
        np.nan if pending and not visits else bonus,
    )


@inlined
def _choose(forest: Forest, node: np.void) -> int:
    """The edge with the highest value plus bonus, or NONE if all that are worth a visit are waiting."""
    settings, tree, best, best_bound = forest.settings, forest.trees[node["tree"]], NONE, -np.inf
    scale = settings.exploration * ((tree["high"] - tree["low"]) / 2 if tree["low"] < tree["high"] else 1.0)
    visits = node["visits"] + node["pending"]
    scale *= np.sqrt(np.log(np.float32(visits)) + 1e-9 if settings.rule == UCT else visits)
    for index in _edges_of(node):
        edge = forest.edges[np.uint64(index)]
        bound = edge["value"] + scale * edge["bonus"]
        if edge["by_chance"] and settings.rule != UCT and edge["visits"] and not edge["proven"]:
            is_due = (edge["visits"] + edge["pending"]) ** 2 < FORCED_DRAWS * edge["prior"] * visits
            bound = np.inf if is_due else bound
        if bound > best_bound:
            best, best_bound = index, bound
    return best


@inlined
def _descend(forest: Forest, index: int, chosen: int, slot: int) -> bool:
    """Until a move must be played, or a value is needed or known. Returns whether it got anywhere.

    Its first edge may be `chosen`. A simulation adds at most one node, in `slot`, which is NONE until it
    first asks for a move.
    """
    counts = forest.counts[0]
    while True:
        node = forest.nodes[index]
        if chosen == NONE and node["visits"] and not node["proven"]:
            chosen = _choose(forest, node)
        if node["proven"] or (chosen != NONE and forest.edges[chosen]["proven"]):
            if slot == NONE and node["pending"]:  # it may be the best only until the others have values
                return False
            _count_proof(forest, index, chosen)
            return True
        if chosen == NONE:
            if slot != NONE:
                _add_leaf(forest, index)
            return slot != NONE
        edge = forest.edges[chosen]
        if edge["child"] == NONE or edge["by_chance"]:
            break
        index, chosen = edge["child"], NONE
    if slot == NONE:
        slot = counts["nodes"]
        counts["nodes"] += 1
    move, forest.moved[counts["moves"]] = forest.moves.rows[counts["moves"]], chosen
    move["source"], move["action"], move["target"] = index, edge["action"], slot
    move["draw"] = edge["visits"] + edge["pending"]
    counts["moves"] += 1
    _wait(forest, index, chosen, BEGUN)
    return True


@called
def _count_proof(forest: Forest, index: int, edge: int) -> None:
    """Of a node, or of one of its edges."""
    returns = forest.scratch[0]
    if edge == NONE:
        _copy(forest.vectors[index, LINE], returns)
    else:
        _line_after(forest, index, edge, returns)
    _back_up(forest, index, edge, returns)


@inlined
def _add_leaf(forest: Forest, index: int) -> None:
    row = forest.counts[0]["leaves"]
    forest.leaves[row], forest.counts[0]["leaves"] = index, row + 1
    if forest.settings.rule != UCT:
        forest.legal[row] = False
        for each in _edges_of(forest.nodes[index]):
            forest.legal[row, forest.edges[each]["action"]] = True
    _wait(forest, index, NONE, BEGUN)


@inlined
def _wait(forest: Forest, index: int, edge: int, change: int) -> None:
    """Count a simulation that waits here on all its way, so that the next ones spread out."""
    forest.trees[forest.nodes[index]["tree"]]["busy"] += change
    while index != NONE and forest.settings.leaves_at_once > 1:
        node = forest.nodes[index]
        if edge != NONE:
            forest.edges[edge]["pending"] += change
            node["pending"] += change
            _rate(forest.settings, forest.edges[edge])
        index, edge = node["parent"], node["edge"]


@inlined
def _add_node(forest: Forest, row: int) -> None:
    """With its edges in random order, which breaks ties fairly."""
    moves, edges, into = forest.moves, forest.edges, forest.moved[row]
    move = moves.rows[row]
    index, first = np.int64(move["target"]), forest.counts[0]["edges"]
    node = forest.nodes[index]
    node["tree"], node["parent"], node["edge"], node["sibling"] = index, NONE, into, NONE
    if into != NONE:
        node["tree"], node["parent"] = forest.nodes[move["source"]]["tree"], move["source"]
        node["sibling"], edges[into]["child"] = edges[into]["child"], index
        edges[into]["by_chance"] = move["probability"] != 1
    node["outcome"], node["probability"], node["mover"] = move["outcome"], move["probability"], move["mover"]
    node["draws"], node["visits"], node["pending"], node["proven"] = 0, 0, 0, move["mover"] == OVER
    node["pays"] = False
    for seat in range(moves.rewards.shape[1]):
        node["pays"] |= moves.rewards[row, seat] != 0
        forest.vectors[index, REWARD, seat] = moves.rewards[row, seat]
        forest.vectors[index, ESTIMATE, seat] = forest.vectors[index, LINE, seat] = 0.0
    tree, end, knows = forest.trees[node["tree"]], first, False
    for action in range(0 if node["proven"] else moves.legal.shape[1]):
        if moves.legal[row, action]:
            tree["shuffler"] = tree["shuffler"] * np.uint64(6364136223846793005) + np.uint64(1)  # Knuth's LCG
            place = first + (np.int64(tree["shuffler"] >> np.uint64(33)) * (end - first + 1) >> 31)
            edges[end] = edges[place]
            edge, known = edges[place], moves.known[row, action]
            edge["total"], edge["visits"], edge["pending"], edge["child"] = 0.0, 0, 0, NONE
            edge["prior"], edge["action"], edge["proven"] = 0, action, not np.isnan(known)
            edge["by_chance"] = False
            edge["line"] = known if edge["proven"] else -np.inf
            edge["value"], edge["bonus"] = known if edge["proven"] else 0, np.inf
            end, knows = end + 1, knows or edge["proven"]
    node["first_edge"], node["edges"], forest.counts[0]["edges"] = first, end - first, end
    if knows:
        _review(forest, index)


@inlined
def _complete(forest: Forest, index: int, given: np.ndarray, values: np.ndarray) -> None:
    """A network is trained on a seat's own turns. So a seat without a value keeps that of its last turn, less
    the rewards since.
    """
    node, parent, unknown, total = forest.nodes[index], forest.nodes[index]["parent"], 0, 0.0
    for seat in range(len(values)):
        values[seat] = given[seat]
        if np.isnan(given[seat]):
            unknown, values[seat] = unknown + 1, 0.0
            if parent != NONE:
                moved = seat == forest.nodes[parent]["mover"]
                before = (
                    forest.edges[node["edge"]]["value"] if moved else forest.vectors[parent, ESTIMATE, seat]
                )
                values[seat] = (before - forest.vectors[index, REWARD, seat]) / forest.settings.discount
        total += values[seat]
    if forest.settings.zero_sum and unknown:
        for seat in range(len(values)):
            values[seat] -= total / unknown if np.isnan(given[seat]) else 0.0


@called
def _line_after(forest: Forest, index: int, edge: int, line: np.ndarray) -> bool:
    """The value of an edge's best line for every seat, averaged over chance. Returns whether it is exact."""
    vectors, child, weights, covered = forest.vectors, forest.edges[edge]["child"], 0.0, 0.0
    line[:] = 0.0
    while child != NONE:
        node = forest.nodes[child]
        if node["visits"]:
            weight = node["draws"] if np.isnan(node["probability"]) else node["probability"]
            weights, covered = weights + weight, covered + (node["probability"] if node["proven"] else 0.0)
            for seat in range(len(line)):
                later = forest.settings.discount * vectors[child, LINE, seat]
                line[seat] += weight * (vectors[child, REWARD, seat] + later)
        child = node["sibling"]
    if weights:
        for seat in range(len(line)):
            line[seat] /= weights
        return covered > 1 - 1e-6
    mover, own = forest.nodes[index]["mover"], forest.edges[edge]["line"]
    gain = own - vectors[index, ESTIMATE, mover] if forest.settings.zero_sum else 0.0
    for seat in range(len(line)):
        line[seat] = own if seat == mover else vectors[index, ESTIMATE, seat] - gain / (len(line) - 1)
    return forest.edges[edge]["proven"]


@called
def _review(forest: Forest, index: int) -> None:
    """Find a node's best line. It is proven once a move is sure to give the most, or all are proven."""
    node, edges, best, undecided = forest.nodes[index], forest.edges, NONE, False
    for each in _edges_of(node):
        if edges[each]["proven"] and edges[each]["line"] >= np.float32(forest.settings.most):
            best, undecided = each, False
            break
        undecided |= not edges[each]["proven"]
        if best == NONE or edges[each]["line"] > edges[best]["line"]:
            best = each
    node["proven"] = not undecided
    _line_after(forest, index, best, forest.vectors[index, LINE])


@inlined
def _back_up(forest: Forest, index: Any, below: Any, returns: np.ndarray) -> None:
    """Count the returns from a node on, by way of its edge `below` or of none, in all that leads to it."""
    settings, tree, line = forest.settings, forest.trees[forest.nodes[index]["tree"]], forest.scratch[1]
    while True:
        node = forest.nodes[index]
        node["visits"] += 1
        if below != NONE:
            edge = forest.edges[below]
            edge["visits"] += 1
            edge["total"] += returns[node["mover"]]
            _rate(settings, edge)
        parent = np.int64(node["parent"])
        if parent == NONE:
            return
        if node["pays"] or settings.discount != 1:
            for seat in range(len(returns)):
                returns[seat] = forest.vectors[index, REWARD, seat] + settings.discount * returns[seat]
        if settings.most == np.inf:
            own = returns[forest.nodes[parent]["mover"]]
            _widen(tree, own)
            _widen(tree, -own if settings.zero_sum else own)
        below = np.int64(node["edge"])
        index = parent
        if node["proven"] or settings.rule != UCT:
            edge = forest.edges[below]
            edge["proven"] = _line_after(forest, index, below, line)
            edge["line"] = line[forest.nodes[index]["mover"]]
            _review(forest, index)
