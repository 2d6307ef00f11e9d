"""How training is going: a live bar in a terminal, and now and then a plain line elsewhere."""

from __future__ import annotations

from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from sparring.platform.reports.wording import by_agent, duration, interval, number
from sparring.platform.runs.metrics import Record

_SHORTEST_GAP, _LONGEST_GAP = 5.0, 300.0


class Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._next_line = 0.0
        self._scores = ""

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def say(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    def show(self, record: Record) -> None:
        if record.get("evaluation"):
            self._scores = _scores(record)
        for each in record.get("exploiters", ()):
            gain = f"{number(each['gain'])} ({interval(each['interval'])})"
            self.say(f"exploiter at {each['at']:,} steps: gains {gain}")
        pace, results = _pace(record), "  ".join(filter(None, [_results(record), self._scores]))
        if self._console.is_terminal:
            bar = Table.grid(padding=(0, 1))
            total = None if record.get("progress") is None else 1
            bar.add_row(ProgressBar(total, record.get("progress") or 0, width=16), pace)
            self._live.update(Group(bar, results), refresh=True)
        elif record["seconds"] >= self._next_line:
            self.say(f"{pace}  {results}")
            gap = min(max(record["seconds"] / 5, _SHORTEST_GAP), _LONGEST_GAP)
            self._next_line = record["seconds"] + gap


def _pace(record: Record) -> str:
    parts = [
        f"{record['steps']:,} steps",
        f"{number(record['steps_per_second'])}/s",
        duration(record["seconds"]),
    ]
    if done := record.get("progress"):
        parts += [f"{done:.0%}", f"{duration(record['seconds'] * (1 - done) / done)} left"]
    return "  ".join(parts)


def _results(record: Record) -> str:
    if record["return"]:
        return f"return {by_agent(record['return'])}"
    return f"reward per step {by_agent(record['reward_per_step'])}"


def standing(record: Record) -> list[tuple[str, str]]:
    return [(name, number(record[name])) for name in ("rating", "exploitability") if name in record]


def _scores(record: Record) -> str:
    evaluation = record["evaluation"]
    scored = {opponent: result["score"] for opponent, result in evaluation.items() if "score" in result}
    against = [f"against {opponent} {score:.2f}" for opponent, score in scored.items()]
    return "  ".join([*against, *map(" ".join, standing(record))])
