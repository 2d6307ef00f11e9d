"""Analysis of a payoff matrix: Elo ratings, the Nash equilibrium, and cycles."""

from __future__ import annotations

import numpy as np
import scipy  # it loads each part on first use

ELO = 400 / np.log(10)
VIRTUAL_DRAW = 0.2
"""A prior: each pairing gets a draw of this weight, so that a perfect score has a finite rating."""
LEAST_GAP = 1.0
"""A player who clearly leads another in return is rated higher by at least this."""


class BradleyTerry:
    """The ratings under which the results are likeliest, if i beats j with probability
    1 / (1 + 10^((r_j - r_i) / 400)). Player 0 is rated 0, and pairings must connect all to it.
    """

    def __init__(self, pairs: np.ndarray, scores: np.ndarray, games: np.ndarray) -> None:
        """pairs: [n, 2] players. scores: [n], the first one's wins and half its draws as a share."""
        rows, signs = np.arange(len(pairs)).repeat(2), np.tile([1.0, -1.0], len(pairs))
        design = scipy.sparse.csc_array((signs, (rows, pairs.ravel())))[:, 1:]
        points, games = scores * games + VIRTUAL_DRAW / 2, games + VIRTUAL_DRAW

        def cost(strength: np.ndarray) -> float:
            lead = design @ strength
            return float(games @ np.logaddexp(0, lead) - points @ lead)

        strength = np.zeros(design.shape[1])
        for _ in range(200):  # Newton's method
            expected = scipy.special.expit(design @ strength)
            self._information = (
                design.T @ scipy.sparse.diags_array(games * expected * (1 - expected)) @ design
            )
            step = scipy.sparse.linalg.spsolve(
                self._information.tocsc(), design.T @ (points - games * expected)
            )
            while cost(strength + step) > cost(strength):
                step /= 2
            strength += step
            if np.abs(step).max() < 1e-7:
                break
        self.ratings = ELO * np.append(0, strength)

    def errors(self) -> np.ndarray:
        """The standard error of each rating's distance from player 0."""
        return ELO * np.append(0, np.sqrt(np.linalg.inv(self._information.toarray()).diagonal()))

    def ordered(self, above: np.ndarray) -> np.ndarray:
        """The nearest ratings, in standard errors, in which i is over j wherever `above[i, j]`.

        The fit alone orders players by their total scores, which may contradict their own match.
        `above` must have no cycle. This is least distance programming (Lawson and Hanson 1974, chapter 23).
        """
        ratings, binding = self.ratings, np.zeros_like(above)
        root = np.linalg.cholesky(np.linalg.inv(self._information.toarray()))
        root = ELO * np.pad(root, ((1, 0), (0, 0)))
        while (broken := above & ~binding & (ratings[:, None] - ratings < LEAST_GAP)).any():
            binding |= broken
            higher, lower = np.nonzero(binding)
            shortfall = LEAST_GAP - (self.ratings[higher] - self.ratings[lower])
            system = np.vstack([(root[higher] - root[lower]).T, shortfall])
            target = np.eye(len(system))[-1]
            residual = system @ scipy.optimize.nnls(system, target)[0] - target
            ratings = self.ratings - root @ residual[:-1] / residual[-1]
        return ratings


def outside_cycles(lead: np.ndarray) -> np.ndarray:
    """Which positive leads are not the weakest link of a cycle (Split Cycle; Holliday and Pacuit 2023).

    lead: [player, player] -> [player, player]
    """
    widest = lead
    for via in range(len(lead)):
        widest = np.maximum(widest, np.minimum(widest[:, via, None], widest[via]))
    return lead > widest.T


def equilibrium(payoff: np.ndarray) -> np.ndarray:
    """The row player's maximin strategy, which is its Nash equilibrium strategy in the zero-sum game."""
    rows, columns = payoff.shape
    scaled = payoff / (np.abs(payoff).max() or 1)
    # The variables are the mixed strategy and the value of the game.
    solution = scipy.optimize.linprog(
        c=np.append(np.zeros(rows), -1),
        A_ub=np.column_stack([-scaled.T, np.ones(columns)]),
        b_ub=np.zeros(columns),
        A_eq=np.append(np.ones(rows), 0)[None],
        b_eq=[1],
        bounds=[(0, None)] * rows + [(None, None)],
    )
    mixture = solution.x[:rows].clip(0)
    return mixture / mixture.sum()


def shortest_cycle(beats: np.ndarray) -> list[int] | None:
    """Players of whom each beats the next, and the last beats the first. beats: [player, player]"""
    distance, before = scipy.sparse.csgraph.shortest_path(
        scipy.sparse.csr_array(beats), unweighted=True, return_predecessors=True
    )
    around = np.where(beats.T, distance, np.inf)
    if np.isinf(around).all():
        return None
    first, last = np.unravel_index(around.argmin(), around.shape)
    cycle = [int(last)]
    while cycle[0] != first:
        cycle.insert(0, int(before[first, cycle[0]]))
    return cycle
