"""Who won, from the players' returns. Evaluation, ratings and tournaments all use these rules.

In a match, two players change sides after each game. Games 2k and 2k + 1 are a pair, with the same start.
"""

from typing import NamedTuple

import numpy as np

from sparring.platform.evaluation.intervals import Z

WIN, DRAW, LOSS = 1.0, 0.5, 0.0
UNEVEN = 2 / 3
"""The sides are uneven if one wins more than this share of the games that are not drawn."""
COOPERATIVE = 0.1
"""Two sides cooperate if their returns' difference has less than this share of their sum's variance."""


class Match(NamedTuple):
    """A match as the first player's evidence for a rating."""

    score: float
    """Each win and loss is weighted by its margin, so it is above a half just if the mean return leads."""
    games: float
    """The effective sample size (Kish)."""
    is_clear: bool = False
    """The mean returns differ at the 95% level."""


def points(returns: np.ndarray) -> np.ndarray:
    """The first player's WIN, DRAW or LOSS. Returns that differ only by rounding error are a draw.

    returns: [..., 2] -> [...]
    """
    first, second = np.moveaxis(returns, -1, 0)
    return np.select([np.isclose(first, second, rtol=1e-9, atol=0), first > second], [DRAW, WIN], LOSS)


def leads(returns: np.ndarray) -> np.ndarray:
    """The first player's return less the second's, and 0 in a draw. returns: [..., 2] -> [...]"""
    return np.where(points(returns) == DRAW, 0.0, returns[..., 0] - returns[..., 1])


def by_pair(returns: np.ndarray) -> np.ndarray:
    """Means in which the sides' own advantages cancel. returns: [..., game, player] -> [..., pair, player]"""
    return (returns[..., :-1:2, :] + returns[..., 1::2, :]) / 2


def by_side(returns: np.ndarray) -> np.ndarray:
    """[..., game, player] -> [..., game, side], and back."""
    swapped = returns.copy()
    swapped[..., 1::2, :] = returns[..., 1::2, ::-1]
    return swapped


def scored_in_pairs(returns: np.ndarray) -> bool:
    """Whether the side decides who wins a game, so that only the margins tell the players apart."""
    margins = leads(by_side(returns))
    most_wins = max((margins > 0).sum(), (margins < 0).sum())
    return bool(most_wins > UNEVEN * np.count_nonzero(margins)) and _vary(margins)


def outcomes(returns: np.ndarray, in_pairs: bool) -> np.ndarray:
    """[..., game, player] -> [..., game] points. In pairs, both games go to the higher total."""
    result = points(returns)
    if in_pairs:
        shared = points(by_pair(returns)).repeat(2, -1)
        result[..., : shared.shape[-1]] = shared
    return result


def match_of(returns: np.ndarray) -> Match:
    """returns: [game, player]. Where all wins are by one margin, this is the plain score of the games."""
    paired = by_pair(returns)
    units = paired if _vary(leads(returns)) else returns
    weights, lead = np.abs(leads(units)), leads(paired)
    weights[weights == 0] = weights.sum() / max(np.count_nonzero(weights), 1) or 1
    return Match(
        score=float(np.average(points(units), weights=weights)),
        games=float(weights.sum() ** 2 / (weights**2).sum()),
        is_clear=bool(abs(lead.sum()) > Z * np.linalg.norm(lead)),
    )


def cooperate(returns: np.ndarray) -> bool:
    """Whether the two sides' returns rise and fall together. returns: [..., game, player]"""
    sides = by_side(returns)
    return bool(leads(sides).var() < COOPERATIVE * sides.sum(-1).var())


def _vary(margins: np.ndarray) -> bool:
    sizes = np.abs(margins[margins != 0])
    return bool(len(sizes)) and not np.allclose(sizes, sizes[0], rtol=1e-6, atol=0)
