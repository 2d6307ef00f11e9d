"""Policy improvement by planning with Gumbel (Danihelka et al. 2022), which needs only a few simulations.

The root draws moves without replacement, and shares the simulations among them by sequential halving.
Below it, the tree selects by PUCT as in any other search.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.lookahead.simulator import Simulator
from sparring.policies.search import tree
from sparring.policies.search.growing import Evaluator, RootCheck, forests
from sparring.policies.search.tree import ESTIMATE, Forest, Settings

VISITS_OF_THE_PRIOR = 50
"""The paper's c_visit."""


class Improvement(NamedTuple):
    actions: np.ndarray  # [root]
    policies: np.ndarray  # [root, action]
    values: np.ndarray  # [root], the mover's under the improved policy
    lines: np.ndarray  # [root, seat], the value of the best line after the action


class Roots(NamedTuple):
    """What search knows of the moves of some roots. Arrays are [root, move], padded with a prior of 0."""

    priors: np.ndarray
    q: np.ndarray
    visits: np.ndarray
    proven: np.ndarray
    estimates: np.ndarray  # [root], the network's value
    solved: np.ndarray  # [root], whether a best move is proven

    def completed_q(self) -> np.ndarray:
        """A move that was not tried is worth a mixture of the estimate and of those that were."""
        tried, visits = self.visits > 0, self.visits.sum(1)
        weights = self.priors * tried
        mean = (weights * self.q).sum(1) / np.maximum(weights.sum(1), 1e-30)
        mixed = (self.estimates + visits * mean) / (1 + visits)
        return np.where(tried | self.proven, self.q, mixed[:, None])

    def improved_logits(self, scale: float) -> np.ndarray:
        """The log of the prior plus sigma(completed Q). A solved root keeps only its best moves."""
        q, allowed = self.completed_q(), self.priors > 0
        if self.solved.any():
            sure = np.where(self.proven & allowed, q, -np.inf)
            allowed &= ~self.solved[:, None] | (sure == sure.max(1, keepdims=True))
        logits = np.log(self.priors, out=np.full(q.shape, -np.inf), where=allowed)
        return logits + scale * (VISITS_OF_THE_PRIOR + self.visits.max(1, keepdims=True)) * q


@cache
def halving_schedule(considered: int, simulations: int) -> tuple[int, ...]:
    """For each simulation, the visits that its move has had before. The best such move is taken."""
    phases, schedule, visits = max(math.ceil(math.log2(considered)), 1), list[int](), 0
    while len(schedule) < simulations:
        for _ in range(max(simulations // (phases * considered), 1)):
            schedule += [visits] * considered
            visits += 1
        considered = max(considered // 2, min(considered, 2))
    return tuple(schedule[:simulations])


class Gumbel(NamedTuple):
    simulations: int
    considered: int
    """The most moves that are drawn at a root."""
    value_scale: float
    """The paper's c_scale, for Q values that are divided by the range of returns."""
    usual_range: float
    """Stands for that range in a game that does not know its own."""

    def search(
        self,
        simulator: Simulator,
        roots: Sequence[Any],
        evaluate: Evaluator,
        settings: Settings,
        rng: np.random.Generator,
        check_roots: RootCheck | None = None,
    ) -> Improvement:
        """`settings` must ask for one leaf at once, since each simulation depends on the last."""
        count, simulations, span = len(roots), self.simulations, settings.most - settings.least
        scale = self.value_scale / (span if span < np.inf else self.usual_range)
        most = min(self.considered, simulations, simulator.actions)
        schedules = np.array([halving_schedule(moves, simulations) for moves in range(1, most + 1)])
        noise = rng.gumbel(size=(count, simulator.actions))

        def scores(part: slice, known: Roots) -> np.ndarray:
            return noise[part, : known.q.shape[1]] + known.improved_logits(scale)

        def root_rule(part: slice, forest: Forest, simulation: int) -> np.ndarray:
            edges, known = _read(forest)
            due = schedules[np.minimum(np.count_nonzero(known.priors, 1), most) - 1, simulation]
            return _best(edges, scores(part, known), known.visits == due[:, None])

        policies, lines = np.zeros(noise.shape, np.float32), np.empty((count, len(simulator.agents)))
        result = Improvement(np.empty(count, np.int64), policies, np.empty(count), lines)
        for part, forest in forests(
            simulator, roots, evaluate, settings, simulations, rng, check_roots, root_rule
        ):
            edges, known = _read(forest)
            is_left = known.visits == known.visits.max(1, keepdims=True)
            chosen = _best(edges, scores(part, known), is_left | known.proven)
            result.actions[part] = forest.edges["action"][chosen]
            tree.lines_after(forest, chosen, lines[part])
            policy, (rows, moves) = _softmax(known.improved_logits(scale)), known.priors.nonzero()
            policies[part][rows, forest.edges["action"][edges[rows, moves]]] = policy[rows, moves]
            result.values[part] = (policy * known.completed_q()).sum(1)
        return result


def _read(forest: Forest) -> tuple[np.ndarray, Roots]:
    """With the number of each move's edge."""
    nodes = forest.nodes[: len(forest.trees)]
    places = np.arange(nodes["edges"].max())
    is_move = places < nodes["edges"][:, None]
    numbers = nodes["first_edge"][:, None] + places * is_move
    edges = forest.edges.take(numbers)
    estimates = forest.vectors[np.arange(len(nodes)), ESTIMATE, nodes["mover"]]
    # A root that is solved at a glance was never shown to the network, and has no priors.
    priors, visits = np.maximum(edges["prior"], 1e-20) * is_move, edges["visits"] * is_move
    return numbers, Roots(priors, edges["value"], visits, edges["proven"], estimates, nodes["proven"])


def _best(edges: np.ndarray, scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    return edges[np.arange(len(edges)), np.where(among, scores, -np.inf).argmax(1)].astype(np.int64)


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)
