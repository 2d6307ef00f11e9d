"""Board games for two: how each looks from outside, and the batched environment that plays any."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit

from sparring.envs.builtin.arguments import check_openings
from sparring.envs.builtin.in_a_row import (
    START,
    Rules,
    State,
    in_a_row,
    is_legal,
    observe,
    random_action,
    step,
)
from sparring.envs.canvas import BLUE, PAPER, RED, YELLOW, Canvas
from sparring.envs.protocol import BatchedEnv, EnvSpec, Group, Request, Symmetry
from sparring.envs.spaces import Space

ILLEGAL_MOVE_REWARD = -1.0


@dataclass(frozen=True)
class Game:
    agents: tuple[str, str]
    rules: Rules

    @cached_property
    def spec(self) -> EnvSpec:
        board = Space.box(0, 1, (self.rules.rows, self.rules.columns, 2), "int8")
        observation, action = Space.dict_of({"observation": board}), Space.discrete(self.rules.actions)
        players = Group((0, 1), observation, action, mask="observation")
        spec = EnvSpec(self.agents, (players,), negamax=True, symmetries=self._symmetries(), vectorised=True)
        return replace(spec, perfect_information=True, plays_openings=True)

    def _symmetries(self) -> tuple[Symmetry, ...]:
        rules = self.rules
        cells = np.arange(rules.rows * rules.columns).reshape(rules.rows, rules.columns)
        turns = [np.rot90(cells, quarters) for quarters in range(1 if rules.gravity else 4)]
        images = [image for turn in turns if turn.shape == cells.shape for image in (turn, turn[:, ::-1])]
        return tuple(
            Symmetry(
                observation=tuple(np.stack([2 * image, 2 * image + 1], -1).ravel().tolist()),
                action=tuple(image.ravel()[: rules.actions].tolist()),  # columns go where the top row goes
            )
            for image in images[1:]
        )


CONNECT_FOUR = Game(("player_0", "player_1"), in_a_row(4, rows=6, columns=7, gravity=True))
TIC_TAC_TOE = Game(("player_1", "player_2"), in_a_row(3, rows=3, columns=3, gravity=False))
GAMES = (CONNECT_FOUR, TIC_TAC_TOE)


def game_for(spec: EnvSpec) -> Game | None:
    """The game with these agents and spaces, be it a twin or PettingZoo's original."""
    for game in GAMES:
        if (spec.agents, spec.groups) == (game.spec.agents, game.spec.groups):
            return game
    return None


def game_with(observation: Space, action: Space) -> Game | None:
    """The game that a policy with these spaces plays."""
    return next(
        (game for game in GAMES if game.spec.groups[0] == Group((0, 1), observation, action, "observation")),
        None,
    )


class BoardEnv(BatchedEnv):
    """As in PettingZoo, an illegal move ends the game, costs its player 1 and pays the other nothing."""

    render_fps = 2

    def __init__(self, game: Game, request: Request) -> None:
        check_openings(request.openings, game.rules.rows * game.rules.columns)
        super().__init__(game.spec, request)
        self._rules = game.rules
        self._states = np.zeros((request.copies, 2), np.int64)
        self._rng = np.random.default_rng(request.seed)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def reset(self) -> None:
        self._start_games(np.ones(self.request.copies, bool))

    def step(self, actions: Sequence[np.ndarray]) -> None:
        _move(self._rules, self._states, self.acting, actions[0], self.reward, self.terminated, self.done)
        self.keep_final_frame()
        self._start_games(self.done)

    def stones(self) -> np.ndarray:
        """Of the first copy, as [row, column, seat]."""
        rules = self._rules
        stones = np.zeros((rules.rows, rules.columns, 2), np.uint8)
        observe(rules, tuple(self._states[0, :: -1 if self.acting[0, 1] else 1]), stones.ravel())
        return stones

    def render(self) -> np.ndarray:
        canvas = Canvas(self._rules.columns + 0.2, self._rules.rows + 0.2, BLUE)
        for (row, column), owner in np.ndenumerate(self.stones() @ [1, 2]):
            canvas.disc(column + 0.6, row + 0.6, 0.41, (PAPER, RED, YELLOW)[int(owner)])
        return canvas.pixels()

    def _start_games(self, fresh: np.ndarray) -> None:
        """Start games in the `fresh` copies, and show every mover its board."""
        _open(self._rules, self._states, self.acting, fresh, self.request.openings, self._rng)
        _show(self._rules, self._states, self.acting, self.observation[0], self.mask[0])


@njit(cache=True)
def _move(
    rules: Rules,
    states: np.ndarray,
    acting: np.ndarray,
    actions: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    done: np.ndarray,
) -> None:
    for copy in range(len(states)):
        mover = int(acting[copy, 1])
        state, action = (states[copy, 0], states[copy, 1]), actions[copy, mover, 0]
        if is_legal(rules, state, action):
            (states[copy, 0], states[copy, 1]), paid, over = step(rules, state, action)
            reward[copy, mover], reward[copy, 1 - mover] = paid, 0.0 - paid
        else:
            reward[copy, mover], reward[copy, 1 - mover], over = ILLEGAL_MOVE_REWARD, 0.0, True
        done[copy] = terminated[copy, 0] = terminated[copy, 1] = over
        acting[copy, mover], acting[copy, 1 - mover] = False, True


@njit(cache=True)
def _opening(rules: Rules, moves: int, rng: np.random.Generator) -> State:
    """The state after random moves. A game that they end is begun again."""
    state, played = START, 0
    while played < moves:
        state, _, over = step(rules, state, random_action(rules, state, rng))
        state, played = (START, 0) if over else (state, played + 1)
    return state


@njit(cache=True)
def _open(
    rules: Rules,
    states: np.ndarray,
    acting: np.ndarray,
    fresh: np.ndarray,
    openings: tuple[int, int],
    rng: np.random.Generator,
) -> None:
    fewest, most = openings
    for copy in range(len(states)):
        if fresh[copy]:
            moves = fewest + int(rng.random() * (most - fewest + 1))
            states[copy, 0], states[copy, 1] = _opening(rules, moves, rng)
            acting[copy, 0], acting[copy, 1] = moves % 2 == 0, moves % 2 == 1


@njit(cache=True)
def _show(
    rules: Rules, states: np.ndarray, acting: np.ndarray, observation: np.ndarray, mask: np.ndarray
) -> None:
    for copy in range(len(states)):
        mover, state = int(acting[copy, 1]), (states[copy, 0], states[copy, 1])
        observe(rules, state, observation[copy, mover])
        for action in range(rules.actions):
            mask[copy, mover, action] = is_legal(rules, state, action)
