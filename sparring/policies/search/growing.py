"""One search: the loop between the trees, a simulator, and whatever values the leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.lookahead.simulator import OVER, Simulator
from sparring.errors import InputError
from sparring.policies.search import tree
from sparring.policies.search.tree import Forest, Settings

MOST_SIMULATIONS = 1_000_000

Evaluator = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""From the leaves' slots, movers and legal actions to what `tree.absorb` takes."""
RootCheck = Callable[[slice, np.ndarray, np.ndarray], None]
"""It gets a part of the roots, with their movers and legal actions, which it may narrow."""
RootRule = Callable[[slice, Forest, int], np.ndarray]
"""From a part of the roots, their trees and a simulation's number to the edge by which it leaves each."""


class Result(NamedTuple):
    actions: np.ndarray  # [root]
    values: np.ndarray  # [root, action], the mover's; -inf where illegal
    visits: np.ndarray  # [root, action]

    @staticmethod
    def empty(roots: int, actions: int) -> Result:
        values = np.full((roots, actions), -np.inf)
        return Result(np.empty(roots, np.int64), values, np.zeros(values.shape, np.int64))


def check_simulations(simulations: Any, name: str) -> None:
    if not isinstance(simulations, Integral) or not 1 <= int(simulations) <= MOST_SIMULATIONS:
        raise InputError(f"{name} takes 1 to {MOST_SIMULATIONS:,} simulations a move, not {simulations!r}.")


def settings_for(
    simulator: Simulator, rule: int, exploration: float, leaves_at_once: int = 1, discount: float = 1.0
) -> Settings:
    least, most = map(float, simulator.bounds)
    return Settings(rule, exploration, leaves_at_once, float(discount), simulator.zero_sum, least, most)


def parts_of(simulator: Simulator, roots: int, simulations: int) -> Iterator[slice]:
    """The roots that are searched side by side."""
    at_once = max(simulator.most_slots // (1 + simulations), 1)
    return (slice(start, start + at_once) for start in range(0, roots, at_once))


def search(
    simulator: Simulator,
    roots: Sequence[Any],
    evaluate: Evaluator,
    settings: Settings,
    simulations: int,
    rng: np.random.Generator,
    check_roots: RootCheck | None = None,
) -> Result:
    result = Result.empty(len(roots), simulator.actions)
    for part, forest in forests(simulator, roots, evaluate, settings, simulations, rng, check_roots):
        tree.conclude(forest, *(each[part] for each in result))
    return result


def forests(
    simulator: Simulator,
    roots: Sequence[Any],
    evaluate: Evaluator,
    settings: Settings,
    simulations: int,
    rng: np.random.Generator,
    check_roots: RootCheck | None = None,
    root_rule: RootRule | None = None,
) -> Iterator[tuple[slice, Forest]]:
    """Each part of the roots, with its grown trees. Without a `root_rule`, a root selects as any node."""
    seed = rng.integers(2**63)
    for part in parts_of(simulator, len(roots), simulations):
        count = len(roots[part])
        forest = tree.empty_forest(settings, count, simulations, len(simulator.agents), simulator.actions)
        with simulator.opened(roots[part], len(forest.nodes), rng):
            # With a network, the same position is to get the same move wherever it stands in a batch.
            seeds = rng.integers(2**63, size=count) if settings.rule == tree.UCT else np.full(count, seed)
            tree.plant(forest, 0 if root_rule else simulations, seeds)
            simulator.step(forest.moves, count, settings.rule != tree.UCT)
            movers = forest.moves.rows["mover"][:count]
            if OVER in movers:
                raise InputError("In this state the game is over for the agent whose turn it is.")
            if check_roots:
                check_roots(part, movers, forest.moves.legal[:count])
            if root_rule and not simulator.is_duel:
                forest.moves.known[:count] = np.nan  # only playing a last move tells what the others get
            forest = _grow(forest, count, simulator, evaluate)
            if root_rule:
                for simulation in range(simulations):
                    forest.trees["first_edge"], forest.trees["left"] = root_rule(part, forest, simulation), 1
                    forest = _grow(forest, 0, simulator, evaluate)
        yield part, forest


def _grow(forest: Forest, count: int, simulator: Simulator, evaluate: Evaluator) -> Forest:
    """From `count` moves that have been played, until no simulation is left."""
    while True:
        forest = forest.with_room(count)
        tree.attach(forest, count)
        while not (count := tree.select(forest)) and (waiting := forest.counts["leaves"][0]):
            leaves = forest.leaves[:waiting]
            tree.absorb(forest, *evaluate(leaves, forest.nodes["mover"][leaves], forest.legal[:waiting]))
        if not count:
            return forest
        simulator.step(forest.moves, count, forest.settings.rule != tree.UCT)
