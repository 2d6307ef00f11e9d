"""The share of a connect-four policy's moves that worsen the outcome, on positions labelled by a solver.

Each line of the file holds a set's name, the moves so far, and the moves that keep the position's win, draw
or loss. Moves are columns from 0, written as one word. Lines that start with # are passed over.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

import pettingzoo

import sparring


def mistakes(player: Any, lines: list[str]) -> dict[str, list[bool]]:
    """By set."""
    board, found = pettingzoo.make("aec", "classic/connect_four-v3"), defaultdict(list)
    for name, moves, best in (line.split() for line in lines if line.strip() and not line.startswith("#")):
        board.reset()
        for move in moves:
            board.step(int(move))
        agent = board.agent_selection
        found[name].append(str(player.act(board.observe(agent), agent=agent, greedy=True)) not in best)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run folder")
    parser.add_argument("positions", type=Path)
    parser.add_argument("--search", type=int, metavar="N", help="simulations before each move")
    arguments = parser.parse_args()
    player = sparring.load(arguments.run, search=arguments.search, trust=True)
    found = mistakes(player, arguments.positions.read_text().splitlines())
    for name, wrong in [*sorted(found.items()), ("all", [each for own in found.values() for each in own])]:
        print(f"{name}: {fmean(wrong):.2%} of {len(wrong):,}")


if __name__ == "__main__":
    main()
