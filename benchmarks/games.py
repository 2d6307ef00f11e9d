"""Train on a game with nothing but `env=`, and have the policy play a referee, alone and with search.

The exit status is 1 if the median over the seeds misses a bar.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import sparring
from benchmarks.board_referees import Lead, against_alpha_beta, against_mcts
from benchmarks.isolation import in_own_process
from benchmarks.plain_games import Joust, Reversi
from examples.kalah import Kalah

SIMULATIONS = 200


class Match(NamedTuple):
    name: str
    search: int | None
    play: Callable[[Any], float]
    bar: float


def _spiel(game: str, alone: float, searching: float) -> tuple[dict[str, Any], list[Match]]:
    return {"env": f"openspiel/{game}"}, [
        Match("alone against MCTS-100", None, partial(against_mcts, game, 100, 100), alone),
        Match("searching against MCTS-1000", SIMULATIONS, partial(against_mcts, game, 1000, 40), searching),
    ]


def _plain(game: type, lead: Lead, **arguments: int) -> tuple[dict[str, Any], list[Match]]:
    play = partial(against_alpha_beta, partial(game, **arguments), lead, 50)
    return {"env": game, "env_args": arguments}, [Match("searching against depth 4", SIMULATIONS, play, 0.7)]


def _lead_in_stores(env: Kalah, agent: str) -> float:
    return sum(row[-1] if owner == agent else -row[-1] for owner, row in env.rows.items())


ROWS = {
    "othello": _spiel("othello", 0.7, 0.75),
    "hex": _spiel("hex(board_size=7)", 0.85, 0.6),
    "breakthrough": _spiel("breakthrough(rows=6,columns=6)", 0.8, 0.8),
    "dots-and-boxes": _spiel("dots_and_boxes(num_rows=3,num_cols=3)", 0.8, 0.8),
    "kalah": _plain(Kalah, _lead_in_stores, pits=6, seeds=4),
    "reversi": _plain(Reversi, Reversi.lead),
    "joust": _plain(Joust, Joust.lead),
}


def train_and_play(row: str, seed: int, steps: int) -> tuple[float, list[float]]:
    """The training's CPU seconds, and the score in each match."""
    config, matches = ROWS[row]
    with tempfile.TemporaryDirectory() as folder:
        began, quiet = time.process_time(), {"tracking": False, "evaluation": {"episodes": 0}}
        run = sparring.train(**config, **quiet, seed=seed, stop={"steps": steps}, output=f"{folder}/run")
        seconds = time.process_time() - began
        return seconds, [match.play(sparring.load(run.path, search=match.search)) for match in matches]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=3_000_000)
    arguments, missed = parser.parse_args(), False
    for row in arguments.rows:
        matches, results = ROWS[row][1], []
        for seed in arguments.seeds:
            seconds, scores = in_own_process(train_and_play, row, seed, arguments.steps)
            results.append(scores)
            shown = ", ".join(f"{each.name} {score:.3f}" for each, score in zip(matches, scores, strict=True))
            print(
                f"{row}, seed {seed}, {arguments.steps:,} steps in {seconds:.0f} CPU s: {shown}", flush=True
            )
        for match, median in zip(matches, map(statistics.median, zip(*results, strict=True)), strict=True):
            if median < match.bar:
                missed = True
                print(f"  MISSED: {match.name}, the median is {median:.3f} and the bar {match.bar}")
    raise SystemExit(int(missed))


if __name__ == "__main__":
    main()
