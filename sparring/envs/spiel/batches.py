"""An OpenSpiel game as a batch: compiled if its game tree is small, and else through OpenSpiel."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numba import njit

from sparring.envs.builtin.arguments import check_openings
from sparring.envs.protocol import BatchedEnv, Request
from sparring.envs.spiel.games import (
    Game,
    Parameters,
    State,
    apply,
    from_parameters,
    load_with_parameters,
    movers,
    observer,
    spec_of,
    with_seed,
)
from sparring.envs.spiel.tree import CHANCE, FINAL, Tree, size_of, walk
from sparring.errors import EnvError, InputError

NODES_WORTH_WALKING = 1_000_000
MOST_ATTEMPTS_TO_START = 1000


def make_batch(env: str, /, request: Request, **env_args: Any) -> BatchedEnv:
    game, parameters = load_with_parameters(env, env_args)
    if with_seed(parameters, 0) != parameters:
        return LiveGame(game, request, parameters)
    if size_of(game) <= NODES_WORTH_WALKING and not request.render:
        return WalkedGame(game, request)
    return LiveGame(game, request)


class LiveGame(BatchedEnv):
    render_fps = 1

    def __init__(self, game: Game, request: Request, unseeded: Parameters | None = None) -> None:
        """A game that samples its own chance events is loaded from its `unseeded` parameters for each
        episode.
        """
        self._unseeded = unseeded
        check_openings(request.openings, game.max_game_length())
        super().__init__(spec_of(game), request)
        self.game, self._observe, self._rng = game, observer(game), random.Random(request.seed)
        self._states: list[State] = [None] * request.copies
        self._paid = np.zeros_like(self.reward)

    def reseed(self, seed: int) -> None:
        self._rng.seed(seed)

    def reset(self) -> None:
        for copy in range(self.request.copies):
            self._start(copy)

    def step(self, actions: Sequence[np.ndarray]) -> None:
        for copy, (state, row) in enumerate(zip(self._states, actions[0][..., 0].tolist(), strict=True)):
            chosen = {player: row[player] for player in movers(state)}
            for player, action in chosen.items():
                if not self.mask[0][copy, player, action]:
                    raise EnvError(f'Agent "player_{player}" chose {action}, which is not legal.')
            apply(state, chosen)
            self._sample_chance(state)
            returns = state.returns()
            self.reward[copy], self._paid[copy] = returns - self._paid[copy], returns
            self.done[copy] = self.terminated[copy] = state.is_terminal()
            if self.done[copy]:
                self.keep_final_frame(copy)
                self._start(copy)
            else:
                self._show(copy)

    def render(self) -> str:
        return str(self._states[0])

    def render_for(self, seat: int) -> str | None:
        state, kind = self._states[0], self.game.get_type()
        if not self.spec.hidden_information:
            return self.render()
        if kind.provides_information_state_string:
            return str(state.information_state_string(seat))
        return state.observation_string(seat) if kind.provides_observation_string else None

    def action_names(self, seat: int, actions: list[int]) -> list[str]:
        return [self._states[0].action_to_string(seat, action) for action in actions]

    def live_states(self, copies: Sequence[int]) -> list[State]:
        return [self._states[copy] for copy in copies]

    def _start(self, copy: int) -> None:
        for _ in range(MOST_ATTEMPTS_TO_START):
            game = self.game
            if self._unseeded:
                game = from_parameters(with_seed(self._unseeded, self._rng.randrange(1, 2**30)))
            state = self._states[copy] = game.new_initial_state()
            self._sample_chance(state)
            for _ in range(self._rng.randint(*self.request.openings)):
                if not state.is_terminal():
                    apply(state, {p: self._rng.choice(state.legal_actions(p)) for p in movers(state)})
                    self._sample_chance(state)
            if not state.is_terminal():
                self.opening_reward[copy] = self._paid[copy] = state.returns()
                return self._show(copy)
        raise _too_long(self.request)

    def _sample_chance(self, state: State) -> None:
        while state.is_chance_node():
            state.apply_action(self._rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])

    def _show(self, copy: int) -> None:
        state, mask = self._states[copy], self.mask[0][copy]
        self.acting[copy] = False
        for player in movers(state):
            self.acting[copy, player], mask[player] = True, False
            mask[player, state.legal_actions(player)] = True
            self.observation[0][copy, player] = self._observe(state, player)


class WalkedGame(BatchedEnv):
    def __init__(self, game: Game, request: Request) -> None:
        check_openings(request.openings, game.max_game_length())
        self.game, self._tree = game, (tree := walk(str(game)))
        bounds = min(tree.observation.min(), 0), max(tree.observation.max(), 1)
        super().__init__(replace(spec_of(game, bounds), vectorised=True, walked_game=str(game)), request)
        self._nodes = np.zeros(request.copies, np.int64)
        self._rng = np.random.default_rng(request.seed)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def reset(self) -> None:
        self._start_games(np.ones(self.request.copies, bool))

    def step(self, actions: Sequence[np.ndarray]) -> None:
        if not _move(self._tree, self._nodes, actions[0], self.reward, self.done, self._rng):
            raise EnvError("An action was chosen that the mask does not allow.")
        self.terminated[:] = self.done[:, None]
        self._start_games(self.done)

    def live_states(self, copies: Sequence[int]) -> list[State]:
        return [self._state_at(self._nodes[copy]) for copy in copies]

    def _state_at(self, node: int) -> State:
        if not node:
            return self.game.new_initial_state()
        parent = (
            int(self._tree.first_child.searchsorted(self._tree.first_child.dtype.type(node), "right")) - 1
        )
        return self._state_at(parent).child(int(self._tree.action[node]))

    def _start_games(self, fresh: np.ndarray) -> None:
        if not _start_games(
            self._tree, self._nodes, fresh, self.request.openings, self.opening_reward,
            self.acting, self.observation[0], self.mask[0], self._rng,
        ):  # fmt: skip
            raise _too_long(self.request)


def _too_long(request: Request) -> InputError:
    return InputError(f"No game outlasts {request.openings[0]} random opening moves. Ask for fewer.")


@njit(cache=True, inline="always")
def _sample_chance(tree: Tree, node: int, rng: np.random.Generator) -> int:
    while tree.mover[node] == CHANCE:
        last, node, left = tree.first_child[node + 1] - 1, tree.first_child[node], rng.random()
        while node < last and left >= tree.chance[node]:
            left, node = left - tree.chance[node], node + 1
    return node


@njit(cache=True)
def _opening(tree: Tree, openings: tuple[int, int], rng: np.random.Generator) -> int:
    """The node after some random moves, or -1 if they always end the game."""
    for _ in range(MOST_ATTEMPTS_TO_START):
        node, moves = _sample_chance(tree, 0, rng), openings[0]
        if openings[1] > moves:
            moves = int(rng.integers(moves, openings[1] + 1))
        while tree.mover[node] != FINAL and (moves or tree.joined[node]):
            first, end = tree.first_child[node], tree.first_child[node + 1]
            node = _sample_chance(tree, int(first + rng.random() * (end - first)), rng)
            moves -= 0 if tree.joined[node] else 1
        if tree.mover[node] != FINAL:
            return node
    return -1


@njit(cache=True)
def _move(
    tree: Tree,
    nodes: np.ndarray,
    actions: np.ndarray,
    reward: np.ndarray,
    done: np.ndarray,
    rng: np.random.Generator,
) -> bool:
    """Returns whether all actions were legal."""
    for copy, before in enumerate(nodes):
        node = before
        while node == before or tree.joined[node]:
            action, end = actions[copy, tree.mover[node], 0], tree.first_child[node + 1]
            node = tree.first_child[node]
            while tree.action[node] != action:
                node += 1
                if node == end:
                    return False
        node = nodes[copy] = _sample_chance(tree, node, rng)
        done[copy] = tree.mover[node] == FINAL
        for player in range(reward.shape[1]):
            reward[copy, player] = tree.returns[node, player] - tree.returns[before, player]
    return True


@njit(cache=True)
def _start_games(
    tree: Tree,
    nodes: np.ndarray,
    fresh: np.ndarray,
    openings: tuple[int, int],
    opening_reward: np.ndarray,
    acting: np.ndarray,
    observation: np.ndarray,
    mask: np.ndarray,
    rng: np.random.Generator,
) -> bool:
    """Start games in the `fresh` copies, and show every mover what it knows. Returns whether it could."""
    acting[:] = False
    for copy, node in enumerate(nodes):
        if fresh[copy]:
            node = _opening(tree, openings, rng)
            if node < 0:
                return False
            nodes[copy] = node
            for player in range(acting.shape[1]):
                opening_reward[copy, player] = tree.returns[node, player]
        while node == nodes[copy] or tree.joined[node]:
            player, infoset = tree.mover[node], tree.infoset[node]
            acting[copy, player] = True
            for entry in range(observation.shape[2]):
                observation[copy, player, entry] = tree.observation[infoset, entry]
            for action in range(mask.shape[2]):
                mask[copy, player, action] = tree.mask[infoset, action]
            node = tree.first_child[node]
    return True
