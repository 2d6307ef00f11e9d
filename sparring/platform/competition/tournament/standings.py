"""From a round robin's returns to its tables, ratings and verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from sparring.platform.competition.tournament.matches import pairs_of
from sparring.platform.evaluation.intervals import Z, mean_interval, score_interval
from sparring.platform.evaluation.verdict import DRAW, WIN, points
from sparring.platform.selfplay.ratings import BradleyTerry, equilibrium, shortest_cycle

FALSE_ALARMS = 0.05
"""The family-wise error rate of the tests of who beats whom (Bonferroni correction)."""


def standings(names: Sequence[str], returns: np.ndarray) -> dict[str, Any]:
    """returns: [pair, game, player of the pair]. Tables are [row player][column player], for the row."""
    pairs, games = pairs_of(len(names)), returns.shape[1]
    own = {(i, j): each for (i, j), each in zip(pairs.tolist(), returns, strict=True)}
    own |= {(j, i): each[:, ::-1] for (i, j), each in own.items()}
    outcomes = {pair: points(each) for pair, each in own.items()}
    leads = {pair: each[:, 0] - each[:, 1] for pair, each in own.items()}

    def table(entries: dict[tuple[int, int], Any], diagonal: Any = None) -> list[list[Any]]:
        return [[entries.get((i, j), diagonal) for j in range(len(names))] for i in range(len(names))]

    def clearly_ahead(samples: dict[tuple[int, int], np.ndarray], even: float) -> np.ndarray:
        margin = special.stdtrit(games - 1, 1 - FALSE_ALARMS / len(samples)) / np.sqrt(games)
        return np.array(
            table({p: x.mean() - even > margin * x.std(ddof=1) for p, x in samples.items()}, False)
        )

    fit = BradleyTerry(pairs, points(returns).mean(1), np.full(len(pairs), games))
    by_wins, by_returns = clearly_ahead(outcomes, DRAW), clearly_ahead(leads, 0.0)
    cycle = shortest_cycle(by_wins) or shortest_cycle(by_returns)
    unbeaten = [name for name, row in zip(names, by_returns, strict=True) if row.sum() == len(names) - 1]
    mixture = equilibrium(np.array(table({pair: lead.mean() for pair, lead in leads.items()}, 0.0)))
    ends = fit.ratings[:, None] + Z * fit.errors()[:, None] * [-1, 1]
    result = {
        "players": list(names),
        "games": games,
        **{
            name: table({pair: int((each == value).sum()) for pair, each in outcomes.items()})
            for name, value in (("wins", WIN), ("draws", DRAW))
        },
        "score": table({pair: float(each.mean()) for pair, each in outcomes.items()}),
        "score_interval": table(
            {pair: score_interval(each.mean(), games) for pair, each in outcomes.items()}
        ),
        "return": table({pair: float(each[:, 0].mean()) for pair, each in own.items()}),
        "return_interval": table({pair: mean_interval(each[:, 0]) for pair, each in own.items()}),
        "ratings": dict(zip(names, fit.ratings.tolist(), strict=True)),
        "rating_intervals": dict(zip(names, ends.tolist(), strict=True)),
        "nash": dict(zip(names, mixture.tolist(), strict=True)),
        "cyclic": cycle is not None,
        "cycle": [names[index] for index in cycle] if cycle else None,
        "winner": unbeaten[0] if unbeaten else None,
    }
    return result | {"verdict": _verdict(result["cycle"], result["winner"])}


def _verdict(cycle: list[str] | None, winner: str | None) -> str:
    best = f"{winner} beats every other player." if winner else "No player clearly beats all the others."
    if not cycle:
        return f"No cycle shows. {best}"
    chain = ", which beats ".join([*cycle[1:], cycle[0]])
    return f"The results are cyclic: {cycle[0]} beats {chain}. Ratings cannot order such players. {best}"
