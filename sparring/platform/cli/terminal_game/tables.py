"""The game at which a person sits down: one copy of an environment, with a picture and named moves."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from rich.text import Text

from sparring.envs.builtin.boards import BoardEnv, Game, game_for, game_with
from sparring.envs.protocol import BatchedEnv, Frame, Request
from sparring.envs.spaces import ActionLayout, ObservationLayout
from sparring.errors import InputError
from sparring.platform.cli.options import config_and_policy
from sparring.platform.cli.terminal_game import screen
from sparring.platform.config import Config
from sparring.platform.rollout.opponents import Trained
from sparring.platform.rollout.stages import make_stage
from sparring.policies.policy import Policy

TO_WATCH = "To watch the policy, use `sparring record RUN --to FILE.gif`."


class Table:
    place, instruction, correction = "move", "the name of a move", "Choose one of these moves"
    lists_moves = True
    return_bound: float | None = None

    def __init__(self, env: BatchedEnv) -> None:
        self.env, self.spec = env, env.spec
        env.reset()
        self.returns = env.opening_reward[0].copy()

    @property
    def movers(self) -> list[int]:
        return [] if self.env.done[0] else np.flatnonzero(self.env.acting[0]).tolist()

    def name_of(self, seat: int) -> str:
        return self.spec.agents[seat]

    def question(self, seat: int) -> dict[str, Any]:
        """What a policy is asked about this seat's turn."""
        (group, member), env = self.spec.place_of(seat), self.env
        layout, mask = ObservationLayout(self.spec.groups[group].observation), env.mask[group][0, member]
        return {
            "observation": layout.unpack(env.observation[group][0, member]),
            "agent": self.spec.agents[seat],
            "mask": mask if mask.size else None,
        }

    @property
    def state(self) -> Any:
        return None if self.spec.unsearchable else self.env.live_states([0])[0]

    def moves(self, seat: int) -> dict[int, str]:
        """The legal ones, counted from 0, with names that tell them apart."""
        mask, count = self.question(seat)["mask"], self.spec.actions_of(seat).mask_width
        legal = list(range(count)) if mask is None else np.flatnonzero(mask).tolist()
        names = [" ".join(name.split()) for name in self.env.action_names(seat, legal)]
        uses = Counter(names)
        return {
            move: name if name and uses[name] == 1 else f"{name}#{move}"
            for move, name in zip(legal, names, strict=True)
        }

    def play(self, moves: dict[int, int]) -> None:
        rows = [ActionLayout(group.action).empty(1, len(group.seats)) for group in self.spec.groups]
        for seat, move in moves.items():
            group, member = self.spec.place_of(seat)
            rows[group][0, member] = move
        self.env.step(rows)
        self.returns += self.env.reward[0]

    def admit(self, policy: Policy) -> None:
        """Raise now if it cannot play its seats here, or cannot search."""
        seats = [seat for seat, agent in enumerate(self.spec.agents) if agent in policy.agents]
        Trained(policy.networks).assign_seats(self.spec, seats)

    def picture(self, seat: int) -> Frame | Text | None:
        return self.env.final_frame if self.env.done[0] else self.env.render_for(seat)


class BoardTable(Table):
    lists_moves, return_bound = False, 1.0

    def __init__(self, game: Game) -> None:
        super().__init__(_BoardInText(game, Request(render=True)))
        self.place = "column" if game.rules.gravity else "cell"
        self.instruction = f"the number of a {self.place}"
        self.correction = f"Choose a {self.place} that has room"

    def name_of(self, seat: int) -> str:
        return screen.STONES[seat]


class _BoardInText(BoardEnv):
    def render(self) -> Any:
        return screen.board(self.stones(), self._rules.gravity)

    def action_names(self, seat: int, actions: list[int]) -> list[str]:
        return [str(action + 1) for action in actions]


def table_for(policy: Policy, source: Config | str, seed: int) -> Table:
    """The game of a config, or of a RUN. A built-in board is known by its spaces, even with no config."""
    spec = next(iter(policy.networks.values())).spec
    board = game_with(spec.observation, spec.action)
    board = board if board and set(board.agents) & set(policy.agents) else None
    try:
        config = config_and_policy(source, None, "play")[0] if isinstance(source, str) else source
        request = Request(seed=seed, render=True, for_a_person=True)
        env = make_stage(config, len(config.curriculum), request, config.evaluation.env_args)
    except InputError:
        if board is None or not isinstance(source, str):
            raise
        return BoardTable(board)
    if board and game_for(env.spec) and not _has_own_rules(env):
        env.close()
        return BoardTable(board)
    if need := _unmet_need(table := Table(env)):
        env.close()
        raise InputError(f"play needs {need}")
    return table


def _has_own_rules(env: BatchedEnv) -> bool:
    if env.spec.unsearchable:
        return env.spec.hidden_information
    from sparring.envs.adapters.declarations import is_an_original_board

    return not is_an_original_board(env.live_states([0])[0])


def _unmet_need(table: Table) -> str | None:
    if len(table.spec.agents) < 2 or len(table.movers) != 1:
        return f"a game in which several agents take turns. {TO_WATCH}"
    if odd := next((group.action for group in table.spec.groups if group.action.kind != "Discrete"), None):
        return f"Discrete actions, and this game has {odd}. {TO_WATCH}"
    if table.picture(table.movers[0]) is None:
        return "a game that renders. Give it a render() that returns or prints text."
    return None
