"""An Elo rating for the policy at each evaluation, with random play at 0.

A good policy wins every game against random play, which only bounds its rating from below. So it also plays
the previous and the best policy, and the ratings are fitted to all games of the run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from sparring.platform.config import Config
from sparring.platform.evaluation import Cutoff
from sparring.platform.evaluation.verdict import DRAW, Match, match_of
from sparring.platform.rollout.opponents import RANDOM, Opponent, Trained, seed_for
from sparring.platform.selfplay import arena
from sparring.platform.selfplay.pool import Snapshot
from sparring.platform.selfplay.ratings import BradleyTerry

Result = tuple[str, str, float, float]
"""Two players, and the score and games of the first one's `Match`."""
LOPSIDED = 0.25
"""A score further than this from a half, against a fixed opponent, counts only for the first rating. It
stops rising long before the policy stops improving, and would hold the later ratings down."""


class Ladder:
    def __init__(self, config: Config, cutoff: Cutoff, results: Sequence[Result] = ()) -> None:
        self.config, self.cutoff, self.results = config, cutoff, list(results)

    def rate(
        self, new: Snapshot, earlier: Sequence[Snapshot], played: Mapping[str, Match], stage: int
    ) -> float:
        """`played`: the new snapshot's matches against the evaluation opponents."""
        past = {f"@{each.steps}": self._player(each) for each in earlier if each.steps != new.steps}
        rivals = past if RANDOM in played else {**past, RANDOM: Opponent()}
        returns = self.play(new, list(rivals.values()), stage) if rivals else []
        matches = {**played, **dict(zip(rivals, map(match_of, returns), strict=True))}
        is_first = not (past and self.results)
        self.results += [
            (f"@{new.steps}", name, match.score, match.games)
            for name, match in matches.items()
            if is_first or name in past or abs(match.score - DRAW) <= LOPSIDED
        ]
        return self._ratings()[f"@{new.steps}"]

    def play(self, new: Snapshot, rivals: Sequence[Opponent], stage: int) -> np.ndarray:
        games, seed = max(self.config.evaluation.episodes, 1), seed_for(self.config.seed, new.steps)
        return arena.matches(self.config, self._player(new), rivals, games, seed, stage, self.cutoff)

    def _player(self, snapshot: Snapshot) -> Opponent:
        return Trained(snapshot.networks, "greedy" if self.config.evaluation.greedy else "sample")

    def _ratings(self) -> dict[str, float]:
        firsts, seconds, scores, games = zip(*self.results, strict=True)
        index = {name: number for number, name in enumerate(dict.fromkeys([RANDOM, *firsts, *seconds]))}
        pairs = np.array([[index[name] for name in names] for names in (firsts, seconds)]).T
        fit = BradleyTerry(pairs, np.array(scores), np.array(games))
        return dict(zip(index, fit.ratings.tolist(), strict=True))
