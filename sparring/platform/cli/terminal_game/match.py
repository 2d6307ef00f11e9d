"""One game of a person against a policy."""

from __future__ import annotations

import sys

import numpy as np
from rich.console import Console

from sparring.errors import InputError, did_you_mean
from sparring.platform.cli.terminal_game import screen
from sparring.platform.cli.terminal_game.tables import Table
from sparring.platform.reports.wording import by_agent
from sparring.policies.policy import Policy

HINT, QUIT = ("?", "h", "hint", "help"), ("q", "quit", "exit")


def persons_seat(table: Table, policy: Policy, first: bool | None, agent: str | None) -> int:
    """By default the first to move, unless there is one that the policy cannot play."""
    agents, (start,) = table.spec.agents, table.movers
    order = [*range(start, len(agents)), *range(start)]
    untrained = [seat for seat in order if agents[seat] not in policy.agents]
    if agent is None:
        seat = (untrained or order)[0] if first is None else order[not first]
    elif agent in agents:
        seat = agents.index(agent)
    else:
        hint = did_you_mean(agent, agents) or f" It has {', '.join(agents)}."
        raise InputError(f'This game has no agent "{agent}".{hint}')
    if missing := [agents[other] for other in untrained if other != seat]:
        advice = " Take that seat." * (len(untrained) == 1)
        raise InputError(f'This policy was not trained to play "{missing[0]}".{advice}')
    return seat


class Match:
    def __init__(self, table: Table, policy: Policy, person: int, temperature: float | None) -> None:
        """With no `temperature`, the policy samples as it was trained to."""
        self._table, self._policy, self._person, self._temperature = table, policy, person, temperature
        self._console = Console(markup=False, emoji=False, highlight=False)

    def play(self) -> None:
        """Raises EOFError if the person leaves."""
        table, say = self._table, self._console.print
        say(f"You are {table.name_of(self._person)}. Type {table.instruction}, ? for a hint, or q to quit.")
        while movers := table.movers:
            is_secret = table.spec.hidden_information or len(movers) > 1
            table.play(
                {
                    seat: self._persons_move()
                    if seat == self._person
                    else self._policys_move(seat, is_secret)
                    for seat in movers
                }
            )
        self._show_game()
        if table.return_bound is None:
            say("Returns:", by_agent(dict(zip(table.spec.agents, table.returns.tolist(), strict=True))))
        say(self._verdict())

    def _verdict(self) -> str:
        table = self._table
        if (table.env.truncated & ~table.env.terminated).any():
            return "The game was cut off before its end."
        name = table.spec.agents[self._person]
        team = next((team for team in table.spec.teams or () if name in team), (name,))
        if (is_ours := np.isin(table.spec.agents, team)).all():
            return "The game is over."
        lead = table.returns[is_ours].mean() - table.returns[~is_ours].max()
        return "You win." if lead > 0 else "The policy wins." if lead < 0 else "It is a draw."

    def _policys_move(self, seat: int, is_secret: bool) -> int:
        table = self._table
        who = "The policy" + f" ({table.name_of(seat)})" * (len(table.spec.agents) > 2)
        considered = None if is_secret else self._appraisal(seat)
        action = self._policy.act(**table.question(seat), state=table.state, temperature=self._temperature)
        move = int(table.spec.actions_of(seat).pack(action)[0])
        if is_secret:
            self._console.print(f"{who} has moved.")
        else:
            self._console.print("", considered, f"{who} plays {table.moves(seat)[move]}.", sep="\n")
        return move

    def _persons_move(self) -> int:
        table, say, agent = self._table, self._console.print, self._table.spec.agents[self._person]
        moves = table.moves(self._person)
        names = (", " if table.lists_moves else " ").join(moves.values())
        self._show_game()
        if table.lists_moves:
            say(f"Moves: {names}", soft_wrap=True)
        while (move := _named(typed := self._ask(), moves)) is None:
            if typed.lower() in QUIT:
                raise EOFError
            if typed.lower() not in HINT:
                say(f"{table.correction}: {names}.", soft_wrap=True)
            elif agent in self._policy.agents:
                say(self._appraisal(self._person))
            else:
                say("The policy was not trained to play your seat.")
        if agent in self._policy.agents and self._policy.network_of(agent).memory_size:
            self._policy.act(**table.question(self._person))  # so that later hints remember this position
        return move

    def _appraisal(self, seat: int) -> screen.Table:
        table, question = self._table, self._table.question(seat)
        chances = self._policy.probabilities(
            **question, state=table.state, temperature=self._temperature or None
        )
        columns = screen.estimates(
            self._policy, question, table.return_bound, self._console.options.ascii_only
        )
        return screen.appraisal(table.place, table.moves(seat), chances, *columns)

    def _ask(self) -> str:
        typed = input("Your move: ")
        if not sys.stdin.isatty():  # nothing has echoed the end of the line
            print()
        return typed.strip()

    def _show_game(self) -> None:
        picture = screen.drawn(self._table.picture(self._person), self._console)
        self._console.print("", picture, "", sep="\n", soft_wrap=True)


def _named(typed: str, moves: dict[int, str]) -> int | None:
    """Spaces do not count, nor does case where it tells no moves apart. An action's number does too, unless
    numbers are names.
    """
    for plain in (lambda text: "".join(text.split()), lambda text: "".join(text.lower().split())):
        if len(found := [move for move, name in moves.items() if plain(name) == plain(typed)]) == 1:
            return found[0]
    if any(name.lstrip("-").isdecimal() for name in moves.values()):
        return None
    return next((move for move in moves if str(move) == typed), None)
