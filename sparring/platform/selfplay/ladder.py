"""An Elo rating for the policy at each evaluation, with random play at 0.

A good policy wins every game against random play, which only bounds its rating from below. So it also plays
the best policy and an anchor, and the ratings are fitted to all games of the run. The anchor is an earlier
policy that stays until it is outgrown: in a chain of matches against the previous one, luck would add up.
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
NEAR = 200
"""Elo points within which the anchor stays, and a fixed opponent counts. The score against a much weaker
player stops rising long before the policy stops improving, and would hold the later ratings down."""


class Ladder:
    def __init__(self, config: Config, cutoff: Cutoff, results: Sequence[Result] = ()) -> None:
        self.config, self.cutoff, self.results = config, cutoff, list(results)

    def rate(
        self, new: Snapshot, earlier: Sequence[Snapshot], played: Mapping[str, Match], stage: int
    ) -> float:
        """`played`: the new snapshot's matches against the evaluation opponents."""
        past = {f"@{each.steps}": self._player(each) for each in earlier if each.steps != new.steps}
        rivals = past if RANDOM in played else {**past, RANDOM: Opponent()}
        returns = self.play(new, list(rivals.values()), stage) if rivals else np.empty(0)
        matches = {**played, **dict(zip(rivals, map(match_of, returns), strict=True))}
        name, is_first = f"@{new.steps}", not (past and self.results)
        self.results += [
            (name, other, *matches.pop(other)[:2]) for other in list(matches if is_first else past)
        ]
        ratings = self._ratings()
        for other, match in matches.items():
            gap = ratings[name] - ratings.get(other, ratings[name])
            is_upset = gap * (match.score - DRAW) < 0
            if abs(gap) <= NEAR or is_upset:
                self.results.append((name, other, match.score, match.games))
        return self._ratings()[name]

    def has_outgrown(self, new: Snapshot, anchor: Snapshot) -> bool:
        ratings = self._ratings()
        return abs(ratings[f"@{new.steps}"] - ratings[f"@{anchor.steps}"]) > NEAR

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
