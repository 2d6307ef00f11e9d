"""One game of a person against a policy."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from rich.console import Console

from sparring.envs.builtin.boards import game_with
from sparring.envs.builtin.in_a_row import START, is_legal, observe, step
from sparring.envs.protocol import MASK_KEY
from sparring.errors import InputError
from sparring.platform.cli.terminal_game.screen import STONES, appraisal, board
from sparring.policies.policy import Policy

HINT, QUIT = ("?", "h", "hint", "help"), ("q", "quit", "exit")


class Match:
    def __init__(self, policy: Policy, person_starts: bool | None, greedy: bool) -> None:
        policy_spec = next(iter(policy.networks.values())).spec
        game = game_with(policy_spec.observation, policy_spec.action)
        if game is None or not set(game.agents) & set(policy.agents):
            raise InputError(
                "play needs a policy for connect-four or tic-tac-toe. "
                "To watch any other, use `sparring record RUN --to FILE.gif`."
            )
        if person_starts is None:
            person_starts = game.agents[1] in policy.agents
        if (opposite := game.agents[person_starts]) not in policy.agents:
            raise InputError(f'This policy was not trained to play "{opposite}". Take the other seat.')
        self._policy, self._greedy, self._agents, self._rules = policy, greedy, game.agents, game.rules
        self._person, self._state, self._mover = int(not person_starts), START, 0
        self._place = "column" if game.rules.gravity else "cell"
        self._console = Console(markup=False, emoji=False, highlight=False)

    def play(self) -> None:
        """Raises EOFError if the person leaves."""
        say, over, won = self._console.print, False, 0.0
        say(
            f"You are {STONES[self._person]}. Type the number of a {self._place}, ? for a hint, or q to quit."
        )
        while not over:
            move = self._persons_move() if self._mover == self._person else self._policys_move()
            self._state, won, over = step(self._rules, self._state, move)
            self._mover = 1 - self._mover
        self._show_board()
        say("It is a draw." if not won else "The policy wins." if self._mover == self._person else "You win.")

    def _policys_move(self) -> int:
        seen, agent = self._observation(), self._agents[self._mover]
        considered = appraisal(self._policy, seen, agent, self._place, self._console.options.ascii_only)
        move = int(self._policy.act(seen, agent, greedy=self._greedy))
        self._console.print("", considered, f"The policy plays {move + 1}.", sep="\n")
        return move

    def _persons_move(self) -> int:
        seen, agent = self._observation(), self._agents[self._mover]
        moves = {str(move + 1): int(move) for move in np.flatnonzero(seen[MASK_KEY])}
        self._show_board()
        while (typed := self._ask()) not in moves:
            if typed in QUIT:
                raise EOFError
            if typed not in HINT:
                self._console.print(f"Choose a {self._place} that has room: {' '.join(moves)}.")
            elif agent in self._policy.agents:
                self._console.print(
                    appraisal(self._policy, seen, agent, self._place, self._console.options.ascii_only)
                )
            else:
                self._console.print("The policy was not trained to play your seat.")
        if agent in self._policy.agents and self._policy.network_of(agent).memory_size:
            self._policy.act(seen, agent)  # so that later hints remember this position
        return moves[typed]

    def _ask(self) -> str:
        typed = input("Your move: ")
        if not sys.stdin.isatty():  # nothing has echoed the end of the line
            print()
        return typed.strip().lower()

    def _show_board(self) -> None:
        stones = self._observation()["observation"]
        self._console.print(
            "", board(stones[..., ::-1] if self._mover else stones, self._rules.gravity), "", sep="\n"
        )

    def _observation(self) -> dict[str, Any]:
        rules = self._rules
        stones = np.zeros((rules.rows, rules.columns, 2), np.uint8)
        observe(rules, self._state, stones.ravel())
        legal = [is_legal(rules, self._state, action) for action in range(rules.actions)]
        return {"observation": stones, MASK_KEY: np.array(legal)}
