"""Opponent sampling from the pool. Each side of the game has its own distribution."""

from __future__ import annotations

from typing import Any

import numpy as np

from sparring.errors import InputError
from sparring.imports import import_subclass
from sparring.platform.config import Config
from sparring.platform.evaluation import Cutoff
from sparring.platform.rollout.opponents import seed_for
from sparring.platform.selfplay import arena
from sparring.platform.selfplay.pool import Pool
from sparring.platform.selfplay.ratings import equilibrium


class Picker:
    """Uniform sampling, as in fictitious self-play. A subclass's `state` is JSON."""

    def __init__(self, config: Config) -> None:
        self.config = config

    def weights(self, pool: Pool, side: int) -> np.ndarray:
        """The relative probability with which each snapshot plays this side."""
        return np.ones(len(pool))

    def admit(self, pool: Pool, stage: int) -> None:
        """Called when a snapshot has joined the pool, and another may have left."""

    def observe(self, match_results: np.ndarray) -> None:
        """Called with a rollout's `match_results`: rows of (snapshot's side, its steps, learner's lead)."""

    def state(self) -> Any:
        return None

    def load_state(self, state: Any) -> None:
        """Restore what `state` returned."""


class ExploitersOnly(Picker):
    """The league of a policy that otherwise plays only its latest self."""

    def weights(self, pool: Pool, side: int) -> np.ndarray:
        return np.array([each.is_exploiter for each in pool.values()], float)


class Prioritized(Picker):
    """Prioritised fictitious self-play (PFSP; Vinyals et al. 2019): the hardest opponents are played most.

    It uses the lead in return, not the win rate, since one side of an asymmetric game may always win.
    """

    MEMORY = 100
    """The moving average of a lead weighs its old value as this many episodes."""
    FLOOR = 0.05
    """The weight of the easiest opponent. It is not 0, so that its estimate keeps being updated."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._leads: list[dict[int, float]] = [{}, {}]

    def weights(self, pool: Pool, side: int) -> np.ndarray:
        leads = self._leads[side]
        easiest, hardest = max(leads.values(), default=0), min(leads.values(), default=0)
        known = np.array([leads.get(steps, hardest) for steps in pool])
        return self.FLOOR + ((easiest - known) / (easiest - hardest or 1)) ** 2

    def admit(self, pool: Pool, stage: int) -> None:
        self._leads = [{steps: own[steps] for steps in pool if steps in own} for own in self._leads]

    def observe(self, match_results: np.ndarray) -> None:
        for side, leads in enumerate(self._leads):
            _, snapshots, results = match_results[match_results[:, 0] == side].T
            for steps in map(int, np.unique(snapshots)):
                new = results[snapshots == steps]
                old = leads.get(steps, new.mean())
                leads[steps] = float((old * self.MEMORY + new.sum()) / (self.MEMORY + len(new)))

    def state(self) -> Any:
        return [list(own.items()) for own in self._leads]

    def load_state(self, state: Any) -> None:
        self._leads = [dict(own) for own in state]


class Nash(Picker):
    """PSRO's meta-solver (Lanctot et al. 2017): the Nash equilibrium of the snapshots' payoff matrix."""

    MOST_CONTENDERS = 20
    """The matrix's largest size, as its cost is quadratic. The oldest snapshot of least weight is evicted."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._contenders: list[int] = []
        self._table = np.empty((0, 0))
        """The first side's lead, by the contender that plays it and the one that plays the second."""
        self._mixtures = np.empty((2, 0))
        self._cutoff = Cutoff(config)

    def weights(self, pool: Pool, side: int) -> np.ndarray:
        shares = dict(zip(self._contenders, self._mixtures[side], strict=True))
        return np.array([shares.get(steps, 0.0) for steps in pool])

    def admit(self, pool: Pool, stage: int) -> None:
        staying = [index for index, steps in enumerate(self._contenders) if steps in pool]
        if len(staying) == self.MOST_CONTENDERS:
            del staying[self._mixtures.sum(0).argmin()]
        newest, games = max(pool), self.config.self_play.nash_games
        self._contenders = [*(self._contenders[index] for index in staying), newest]
        self._table = np.pad(self._table[np.ix_(staying, staying)], (0, 1))
        last = len(staying)
        pairs = np.array([(last, last), *(pair for i in range(last) for pair in ((last, i), (i, last)))])
        players = [pool[steps].player for steps in self._contenders]
        returns = arena.play(
            self.config,
            players,
            pairs.repeat(games, 0),
            seed_for(self.config.seed, newest),
            stage,
            self._cutoff,
        )
        self._table[*pairs.T] = (returns[:, 0] - returns[:, 1]).reshape(-1, games).mean(1)
        self._solve()

    def state(self) -> Any:
        return {"contenders": self._contenders, "table": self._table.tolist()}

    def load_state(self, state: Any) -> None:
        count = len(state["contenders"])
        self._contenders, self._table = state["contenders"], np.array(state["table"]).reshape(count, count)
        if count:
            self._solve()

    def _solve(self) -> None:
        self._mixtures = np.array([equilibrium(self._table), equilibrium(-self._table.T)])


PICKERS: dict[str, type[Picker]] = {"pool": Picker, "prioritized": Prioritized, "nash": Nash}


def build_picker(config: Config) -> Picker | None:
    """None if the policy plays only against its latest self."""
    name = config.self_play.opponents
    if name == "latest":
        return ExploitersOnly(config) if config.self_play.exploiters else None
    return (PICKERS.get(name) or import_subclass(name, Picker, "self_play.opponents"))(config)


def checked_weights(picker: Picker, pool: Pool, side: int) -> np.ndarray:
    weights = np.asarray(picker.weights(pool, side), float)
    if weights.shape != (len(pool),) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(
            f"{type(picker).__name__}.weights gave {weights.tolist()}. It must give a number for each of the "
            f"pool's {len(pool)} snapshots, with none negative and not all 0."
        )
    return weights
