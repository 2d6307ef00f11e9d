"""An OpenSpiel game as a simulator. A root is a `pyspiel.State`."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import sub

import numpy as np

from sparring.envs.lookahead.objects import LONGEST_PLAYOUT, ObjectSimulator, Step
from sparring.envs.lookahead.simulator import OVER
from sparring.envs.spiel.games import GameType, State, observer, pyspiel, spec_of
from sparring.errors import InputError

MOST_MOVES_FORESEEN = 24


class SpielSimulator(ObjectSimulator):
    def __init__(self, state: State) -> None:
        game = state.get_game()
        kind, spec = game.get_type(), spec_of(game)
        if spec.unsearchable:
            raise InputError(f"Search cannot play {kind.short_name}: {spec.unsearchable}")
        self.agents, self.actions, self._observe = spec.agents, game.num_distinct_actions(), observer(game)
        self.zero_sum = kind.utility == GameType.Utility.ZERO_SUM
        if kind.reward_model == GameType.RewardModel.TERMINAL:
            self.bounds = (game.min_utility(), game.max_utility())
        # A known result is only the mover's, which tells the other's only in a zero-sum game of two.
        self._foresees = spec.negamax and type(game) is pyspiel.Game  # one in Python is too slow

    @contextmanager
    def opened(self, roots: Sequence[State], slots: int, rng: np.random.Generator) -> Iterator[None]:
        if any(root.is_chance_node() for root in roots):
            raise InputError("It is chance's turn in this state. Apply one of its chance_outcomes() first.")
        self._random = random.Random(int(rng.integers(2**63)))
        with super().opened(roots, slots, rng):
            yield

    def play(self, position: State, action: int, uniform: float) -> Step:
        after, outcomes, probability = position.child(action), [], 1.0
        while after.is_chance_node():
            outcome, chance = _draw(after.chance_outcomes(), uniform)
            after.apply_action(outcome)
            outcomes.append(outcome)
            probability, uniform = probability * chance, self._random.random()
        return Step(after, _rewards(position, after), hash(tuple(outcomes)), probability)

    def ending(self, position: State, action: int) -> list[float] | None:
        after = position.child(action)
        return _rewards(position, after) if after.is_terminal() else None

    def is_worth_foresight(self, legal: Sequence[int]) -> bool:
        return self._foresees and len(legal) <= MOST_MOVES_FORESEEN

    def turn(self, position: State) -> tuple[int, list[int]]:
        return (OVER, []) if position.is_terminal() else (position.current_player(), position.legal_actions())

    def observation(self, position: State) -> list[float]:
        return self._observe(position, position.current_player())

    def playout(self, position: State) -> list[float]:
        state, uniform = position.clone(), self._random.random
        for _ in range(LONGEST_PLAYOUT):
            if state.is_terminal():
                break
            legal = state.legal_actions()
            state.apply_action(legal[int(uniform() * len(legal))])
            while state.is_chance_node():
                state.apply_action(_draw(state.chance_outcomes(), uniform())[0])
        return _rewards(position, state)


def _draw(outcomes: list[tuple[int, float]], uniform: float) -> tuple[int, float]:
    for outcome in outcomes:
        if (uniform := uniform - outcome[1]) < 0:
            break
    return outcome


def _rewards(before: State, after: State) -> list[float]:
    return list(map(sub, after.returns(), before.returns()))
