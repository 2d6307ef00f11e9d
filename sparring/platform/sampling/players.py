"""Who can sit in a seat: a network, chance, the user's function, or tree search."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from sparring.envs.builtin.boards import Game
from sparring.envs.protocol import MASK_KEY, EnvSpec, Group
from sparring.envs.random_play import random_rows
from sparring.envs.spaces import ActionLayout, ObservationLayout
from sparring.errors import EnvError
from sparring.policies.networks import Choice, Mode, Network
from sparring.policies.search.mcts import random_playout_search
from sparring.policies.search.perfect import perfect_moves


class Player(ABC):
    memory_size = 0

    @abstractmethod
    def choose(
        self,
        observation: np.ndarray,
        mask: np.ndarray,
        seat: np.ndarray,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> Choice: ...


class NetworkPlayer(Player):
    def __init__(self, network: Network, mode: Mode) -> None:
        self.network, self.mode, self.memory_size = network, mode, network.memory_size
        self.executor = network.new_executor()

    def choose(
        self,
        observation: np.ndarray,
        mask: np.ndarray,
        seat: np.ndarray,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> Choice:
        return self.network.act(observation, mask, seat, memory, rng, self.mode, self.executor)


class PlainPlayer(Player):
    """One that keeps nothing between moves."""

    def choose(
        self,
        observation: np.ndarray,
        mask: np.ndarray,
        seat: np.ndarray,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> Choice:
        rows = self.moves(observation, mask, seat, rng)
        return Choice(rows, memory, rows)

    @abstractmethod
    def moves(
        self, observation: np.ndarray, mask: np.ndarray, seat: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray: ...


class RandomPlayer(PlainPlayer):
    def __init__(self, group: Group) -> None:
        self.actions = ActionLayout(group.action)

    def moves(
        self, observation: np.ndarray, mask: np.ndarray, seat: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return random_rows(self.actions, mask, rng)


class SearchPlayer(PlainPlayer):
    def __init__(self, game: Game, simulations: int) -> None:
        self.game, self.simulations = game, simulations

    def moves(
        self, observation: np.ndarray, mask: np.ndarray, seat: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return random_playout_search(self.game, observation, self.simulations, rng)[:, None]


class PerfectPlayer(PlainPlayer):
    def __init__(self, game: Game) -> None:
        self.game = game

    def moves(
        self, observation: np.ndarray, mask: np.ndarray, seat: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return perfect_moves(self.game.rules, observation, rng)[:, None]


class WalkedPerfectPlayer(PlainPlayer):
    """It looks its moves up in the tree of an OpenSpiel game."""

    def __init__(self, game: str) -> None:
        from sparring.envs.spiel.responses import perfect_choices

        self.best = perfect_choices(game)

    def moves(
        self, observation: np.ndarray, mask: np.ndarray, seat: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        best = np.array(
            [self.best[own, row.tobytes()] for own, row in zip(seat.tolist(), observation, strict=True)]
        )
        return (rng.random(mask.shape) + best + 2 * mask).argmax(1)[:, None]


class FunctionPlayer(PlainPlayer):
    """Observation to action. It is also given `agent` and `mask` if it has parameters of those names."""

    def __init__(self, function: Callable[..., Any], group: Group, spec: EnvSpec) -> None:
        self.function, self.group, self.agents = function, group, spec.agents
        self.observations = ObservationLayout(group.observation)
        self.actions = {seat: spec.actions_of(seat) for seat in group.seats}
        self.wanted = list(inspect.signature(function).parameters)[1:]

    def moves(
        self, observation: np.ndarray, mask: np.ndarray, seat: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return np.array([self._move(*each) for each in zip(observation, mask, seat, strict=True)])

    def _move(self, row: np.ndarray, mask: np.ndarray, seat: int) -> np.ndarray:
        observation, actions = self.observations.unpack(row), self.actions[seat]
        flags = actions.to_own_order(mask).astype(np.int8) if mask.size else None
        extras = {"agent": self.agents[seat], "mask": flags}
        if self.group.mask == "observation":
            observation[MASK_KEY] = extras["mask"]
        action = self.function(observation, **{name: extras[name] for name in self.wanted if name in extras})
        try:
            packed = actions.pack(action)
        except (TypeError, ValueError, LookupError):
            packed = None
        if packed is None or not actions.allows(packed, mask):
            name = getattr(self.function, "__name__", self.function)
            raise EnvError(
                f'The opponent {name} chose {action!r} for "{extras["agent"]}", which is not legal.'
            )
        return packed
