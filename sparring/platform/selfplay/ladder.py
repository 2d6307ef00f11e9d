"""An Elo rating for the policy at each evaluation, with random play at 0.

A good policy wins every game against random play, which only bounds its rating from below. So it also plays
the previous and the best policy, and the ratings are fitted to all games of the run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from sparring.platform.config import Config
from sparring.platform.evaluation import Cutoff
from sparring.platform.evaluation.verdict import points
from sparring.platform.rollout.opponents import RANDOM, Opponent, Trained, seed_for
from sparring.platform.selfplay import arena
from sparring.platform.selfplay.pool import Snapshot
from sparring.platform.selfplay.ratings import BradleyTerry

Result = tuple[str, str, float, int]
"""Two players, the first one's score and the number of games."""


class Ladder:
    def __init__(self, config: Config, cutoff: Cutoff, results: Sequence[Result] = ()) -> None:
        self.config, self.cutoff, self.results = config, cutoff, list(results)

    def rate(
        self,
        new: Snapshot,
        earlier: Sequence[Snapshot],
        evaluation_opponents: Mapping[str, float],
        stage: int,
    ) -> float:
        """`evaluation_opponents`: the new snapshot's score against each, from the evaluation."""
        config, name = self.config, f"@{new.steps}"
        episodes = max(config.evaluation.episodes, 1)
        self.results += [(name, other, score, episodes) for other, score in evaluation_opponents.items()]

        def player(snapshot: Snapshot) -> Opponent:
            return Trained(snapshot.networks, "greedy" if config.evaluation.greedy else "sample")

        rivals = {f"@{each.steps}": player(each) for each in earlier if each.steps != new.steps}
        if RANDOM not in evaluation_opponents:
            rivals[RANDOM] = Opponent()
        if rivals:
            games = episodes + episodes % 2
            pairs = arena.alternating(np.array([(0, 1 + index) for index in range(len(rivals))]), games)
            seed = seed_for(config.seed, new.steps)
            returns = arena.play(config, [player(new), *rivals.values()], pairs, seed, stage, self.cutoff)
            scores = points(arena.by_pair(returns, games)).mean(1).tolist()
            self.results += [(name, other, score, games) for other, score in zip(rivals, scores, strict=True)]
        return self._ratings()[name]

    def _ratings(self) -> dict[str, float]:
        firsts, seconds, scores, games = zip(*self.results, strict=True)
        index = {name: number for number, name in enumerate(dict.fromkeys([RANDOM, *firsts, *seconds]))}
        pairs = np.array([[index[name] for name in names] for names in (firsts, seconds)]).T
        fit = BradleyTerry(pairs, np.array(scores), np.array(games))
        return dict(zip(index, fit.ratings.tolist(), strict=True))
