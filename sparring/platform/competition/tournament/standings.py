"""From a round robin's returns to its tables, ratings and verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from sparring.platform.competition.tournament.matches import pairs_of
from sparring.platform.evaluation.intervals import Z, mean_interval, score_interval
from sparring.platform.evaluation.verdict import (
    DRAW,
    WIN,
    by_pair,
    cooperate,
    leads,
    match_of,
    outcomes,
    scored_in_pairs,
)
from sparring.platform.selfplay.ratings import BradleyTerry, equilibrium, outside_cycles, shortest_cycle

FALSE_ALARMS = 0.05
"""The family-wise error rate of the tests of who beats whom (Bonferroni correction)."""
COOPERATION = " The two sides' returns rise and fall together: if they cooperate, ratings mean nothing."


def standings(names: Sequence[str], returns: np.ndarray) -> dict[str, Any]:
    """returns: [pairing, game, player]. Tables are [row player][column player], for the row."""
    pairs, games = pairs_of(len(names)), returns.shape[1]
    own = {(i, j): each for (i, j), each in zip(pairs.tolist(), returns, strict=True)}
    own |= {(j, i): each[:, ::-1] for (i, j), each in own.items()}
    in_pairs = scored_in_pairs(returns)
    points = {pair: outcomes(each, in_pairs) for pair, each in own.items()}
    means = {pair: by_pair(each) for pair, each in own.items()}
    matches = {pair: match_of(each) for pair, each in own.items()}

    def table(entries: dict[tuple[int, int], Any], diagonal: Any = None) -> list[list[Any]]:
        return [[entries.get((i, j), diagonal) for j in range(len(names))] for i in range(len(names))]

    scores, weights, _ = np.array([matches[i, j] for i, j in pairs.tolist()]).T
    fit = BradleyTerry(pairs, scores, weights)
    clear_leads = {pair: max(each.score - DRAW, 0) * each.is_clear for pair, each in matches.items()}
    ratings = fit.ordered(outside_cycles(np.array(table(clear_leads, 0.0))))
    beats = np.array(table({pair: _beats(leads(each), len(own)) for pair, each in means.items()}, False))
    cycle = shortest_cycle(beats)
    unbeaten = [name for name, row in zip(names, beats, strict=True) if row.sum() == len(names) - 1]
    mixture = equilibrium(np.array(table({pair: leads(each).mean() for pair, each in means.items()}, 0.0)))
    ends = ratings[:, None] + Z * fit.errors()[:, None] * [-1, 1]
    result = {
        "players": list(names),
        "games": games,
        "paired": in_pairs,
        **{
            name: table({pair: int((each == value).sum()) for pair, each in points.items()})
            for name, value in (("wins", WIN), ("draws", DRAW))
        },
        "score": table({pair: float(each.mean()) for pair, each in points.items()}),
        "score_interval": table(
            {pair: score_interval(each.mean(), games // (1 + in_pairs)) for pair, each in points.items()}
        ),
        "return": table({pair: float(each[:, 0].mean()) for pair, each in own.items()}),
        "return_interval": table({pair: mean_interval(each[:, 0]) for pair, each in means.items()}),
        "ratings": dict(zip(names, ratings.tolist(), strict=True)),
        "rating_intervals": dict(zip(names, ends.tolist(), strict=True)),
        "nash": dict(zip(names, mixture.tolist(), strict=True)),
        "cyclic": cycle is not None,
        "cycle": [names[index] for index in cycle] if cycle else None,
        "winner": unbeaten[0] if unbeaten else None,
    }
    verdict = _verdict(result["cycle"], result["winner"])
    return result | {"verdict": verdict + COOPERATION * cooperate(returns)}


def _beats(lead: np.ndarray, tests: int) -> bool:
    """By Student's t, on the lead in each pair of games."""
    if len(lead) < 2:
        return False
    margin = special.stdtrit(len(lead) - 1, 1 - FALSE_ALARMS / tests) / np.sqrt(len(lead))
    return bool(lead.mean() > margin * lead.std(ddof=1))


def _verdict(cycle: list[str] | None, winner: str | None) -> str:
    best = f"{winner} beats every other player." if winner else "No player clearly beats all the others."
    if not cycle:
        return f"No cycle shows. {best}"
    chain = ", which beats ".join([*cycle[1:], cycle[0]])
    return f"The results are cyclic: {cycle[0]} beats {chain}. Ratings cannot order such players. {best}"
