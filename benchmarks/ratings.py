"""Whether a run's ratings order its policies as their head-to-head returns do."""

import numpy as np

from benchmarks.referees import Figures
from sparring.platform.competition.tournament.matches import Entrant, pairs_of, play_all, snapshots_of
from sparring.platform.competition.tournament.standings import standings
from sparring.platform.rollout.opponents import find_opponent
from sparring.platform.runs import RunFolder

POLICIES, TOURNAMENT_GAMES, REFERENCE_GAMES = 10, 200, 1000
CLEAR = 3
"""Standard errors by which a lead in the reference games counts."""


def agreement(path: str) -> Figures:
    """The run must have kept a checkpoint of each policy that it rated. The reference has its own seed."""
    run = RunFolder.open(path)
    rated = {record["steps"]: record["rating"] for record in run.history() if "rating" in record}
    entrants = [each for each in snapshots_of(run, POLICIES + 1) if each.steps in rated]
    names = [each.name for each in entrants]
    tournament = standings(names, play_all(run.config, entrants, TOURNAMENT_GAMES)[0])["ratings"]

    everyone = [*entrants, Entrant("best", find_opponent(f"{path}@best"))]
    returns, _ = play_all(
        run.config.model_copy(update={"seed": run.config.seed + 1}), everyone, REFERENCE_GAMES
    )
    leads = (returns[..., 0] - returns[..., 1]).reshape(len(returns), -1, 2).sum(-1)
    is_clear = np.abs(leads.mean(1)) > CLEAR * leads.std(1) / np.sqrt(leads.shape[1])
    pairs = pairs_of(len(everyone))
    winners, losers = np.where(leads.mean(1, keepdims=True) > 0, pairs, pairs[:, ::-1])[is_clear].T
    others = np.maximum(winners, losers) < len(entrants)

    def in_order(ratings: list[float]) -> float:
        return float(np.mean(np.take(ratings, winners[others]) > np.take(ratings, losers[others])))

    return {
        "clear leads": int(others.sum()),
        "in order in training": in_order([rated[each.steps] for each in entrants]),
        "in order in a tournament": in_order(list(tournament.values())),
        "policies that beat the best": int((losers == len(entrants)).sum()),
    }
