"""What chooses an agent's actions: a network, random play, the user's function, or tree search."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sparring.envs.builtin.boards import Game, game_for
from sparring.envs.lookahead.choosing import simulator_for
from sparring.envs.protocol import MASK_KEY, BatchedEnv, EnvSpec, Group
from sparring.envs.random_play import random_rows
from sparring.envs.spaces import ActionLayout, ObservationLayout
from sparring.errors import EnvError, InputError
from sparring.introspection import signature
from sparring.policies.networks import Choice, Inputs, Mode, Network
from sparring.policies.search.guided import Guide
from sparring.policies.search.mcts import random_playout_search
from sparring.policies.search.perfect import perfect_moves
from sparring.policies.search.searching import SearchingNetwork


class Player(ABC):
    memory_size = 0
    needs_states = False
    """It is asked to `search` on the environment's live states, in place of `act`."""

    @abstractmethod
    def act(self, seen: Inputs, rng: np.random.Generator) -> Choice: ...

    def search(self, seen: Inputs, states: Sequence[Any] | None, rng: np.random.Generator) -> Choice:
        raise NotImplementedError


class NetworkPlayer(Player):
    def __init__(self, network: Network, mode: Mode) -> None:
        self.network, self.mode, self.memory_size = network, mode, network.memory_size
        self.executor = network.new_executor()

    def act(self, seen: Inputs, rng: np.random.Generator) -> Choice:
        return self.network.act(seen, rng, self.mode, self.executor)


class RandomPlayer(Player):
    def __init__(self, group: Group) -> None:
        self.actions = ActionLayout(group.action)

    def act(self, seen: Inputs, rng: np.random.Generator) -> Choice:
        return Choice.of(random_rows(self.actions, seen.mask, rng), seen)


class SearchingNetworkPlayer(NetworkPlayer):
    network: SearchingNetwork

    def __init__(self, network: SearchingNetwork, spec: EnvSpec) -> None:
        super().__init__(network, "greedy")
        self.needs_states = _needs_states(spec, network.guide.board, "Search")

    def search(self, seen: Inputs, states: Sequence[Any] | None, rng: np.random.Generator) -> Choice:
        return Choice.of(self.network.search(seen, states).actions[:, None], seen)


class SearchingLearner(NetworkPlayer):
    """Those of the run's `networks` that search also appraise the positions of each other's trees."""

    def __init__(self, network: Network, networks: Mapping[str, Network], spec: EnvSpec) -> None:
        super().__init__(network, "train")
        self.guide = Guide({name: each for name, each in networks.items() if each.algorithm.searches})
        self.needs_states = _needs_states(spec, self.guide.board, network.algorithm.name)

    def act(self, seen: Inputs, rng: np.random.Generator) -> Choice:
        return self.search(seen, None, rng)

    def search(self, seen: Inputs, states: Sequence[Any] | None, rng: np.random.Generator) -> Choice:
        return self.network.sample_by_search(seen, states, self.guide, rng)


def training_player(network: Network, networks: Mapping[str, Network], spec: EnvSpec) -> NetworkPlayer:
    if network.algorithm.searches:
        return SearchingLearner(network, networks, spec)
    return NetworkPlayer(network, "train")


class PlayoutPlayer(Player):
    def __init__(self, spec: EnvSpec, simulations: int) -> None:
        self.board, self.simulations = game_for(spec), simulations
        self.needs_states = _needs_states(spec, self.board, "mcts:N")

    def act(self, seen: Inputs, rng: np.random.Generator) -> Choice:
        return self.search(seen, None, rng)

    def search(self, seen: Inputs, states: Sequence[Any] | None, rng: np.random.Generator) -> Choice:
        simulator, roots = simulator_for(states, seen.observation, self.board)
        return Choice.of(
            random_playout_search(simulator, roots, self.simulations, rng).actions[:, None], seen
        )


def rehearse_search(env: BatchedEnv) -> None:
    """Raise now if its states turn out not to copy, or to hide something."""
    env.reset()
    simulator, roots = simulator_for(env.live_states([0]), np.empty(0), None)
    random_playout_search(simulator, roots, 1, np.random.default_rng(0))


def _needs_states(spec: EnvSpec, board: Game | None, who: str) -> bool:
    """A game with the spaces of a built-in `board`, and no states to copy, is taken to have its rules."""
    if board and spec.unsearchable and not spec.hidden_information:
        return False
    if spec.unsearchable:
        raise InputError(f"{who} cannot play this environment: {spec.unsearchable}")
    if odd := next((group.action for group in spec.groups if group.action.kind != "Discrete"), None):
        raise InputError(f"{who} cannot play this environment: it needs Discrete actions, and not {odd}.")
    return True


class PerfectPlayer(Player):
    def __init__(self, game: Game) -> None:
        self.game = game

    def act(self, seen: Inputs, rng: np.random.Generator) -> Choice:
        return Choice.of(perfect_moves(self.game.rules, seen.observation, rng)[:, None], seen)


class WalkedPerfectPlayer(Player):
    """It looks its moves up in the tree of an OpenSpiel game."""

    def __init__(self, game: str) -> None:
        from sparring.envs.spiel.responses import perfect_choices

        self.best = perfect_choices(game)

    def act(self, seen: Inputs, rng: np.random.Generator) -> Choice:
        decisions = zip(seen.seat.tolist(), seen.observation, strict=True)
        best = np.array([self.best[seat, row.tobytes()] for seat, row in decisions])
        return Choice.of((rng.random(seen.mask.shape) + best + 2 * seen.mask).argmax(1)[:, None], seen)


class FunctionPlayer(Player):
    """Observation to action. It is also given `agent` and `mask` if it has parameters of those names."""

    def __init__(self, function: Callable[..., Any], group: Group, spec: EnvSpec) -> None:
        self.function, self.group, self.agents = function, group, spec.agents
        self.observations = ObservationLayout(group.observation)
        self.actions = {seat: spec.actions_of(seat) for seat in group.seats}
        self.wanted = list(signature(function).parameters)[1:]

    def act(self, seen: Inputs, rng: np.random.Generator) -> Choice:
        decisions = zip(seen.observation, seen.mask, seen.seat, strict=True)
        return Choice.of(np.array([self._move(*each) for each in decisions]), seen)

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
