"""A tournament's entrants, and the playing of their games, in this process or as Ray tasks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.config.credentials import without_credentials
from sparring.platform.evaluation import Cutoff, make_evaluation_env
from sparring.platform.process.seeding import own_globals
from sparring.platform.process.threads import free_threads, torch_threads
from sparring.platform.process.watchdog import watching
from sparring.platform.rollout.opponents import RANDOM, Opponent, Trained, find_opponent, seed_for
from sparring.platform.runs import RunFolder
from sparring.platform.selfplay import arena
from sparring.policies.files import load_policy
from sparring.policies.search.searching import with_search

MOST_GAMES = 10**8
PAIRS_PER_TASK = 4096
"""Tasks have their own seeds, so the results do not depend on how many runners share them."""
FEWEST_TASKS = 8
BLOCK = 5
"""Pairings are scheduled in blocks of this many players a side, so that each network acts on large batches.
"""
MOST_THREADS = 4


class Entrant(NamedTuple):
    name: str
    player: Opponent
    steps: int | None = None
    """The training step of a snapshot; None for any other entrant."""


def snapshots_of(run: RunFolder, most: int) -> list[Entrant]:
    """Spread evenly over those that the run has, with its last policy among them."""
    kept = [(int(name), folder) for name, folder in run.checkpoints.policies().items() if name.isdecimal()]
    if most and not kept:
        raise InputError(f"{run.path} has no whole checkpoint.")
    chosen = np.linspace(len(kept) - 1, 0, min(most, len(kept))).round().astype(int)[::-1]
    return [
        Entrant(f"@{steps}", Trained(load_policy(folder, trust=True).networks), steps)
        for steps, folder in (kept[index] for index in chosen)
    ]


def line_up(
    snapshots: Sequence[Entrant], opponents: Sequence[str], greedy: bool, search: int | None = None
) -> list[Entrant]:
    """The random player comes first, since ratings are anchored to it. It is added if there are snapshots."""
    names = dict.fromkeys(RANDOM if name.lower() == RANDOM else name for name in opponents)
    first = [Entrant(RANDOM, Opponent())] if snapshots or RANDOM in names else []
    entrants = [
        *first,
        *snapshots,
        *(Entrant(without_credentials(name), find_opponent(name)) for name in names if name != RANDOM),
    ]
    if len(entrants) < 2:
        raise InputError("A tournament needs two players. Name more opponents, or allow --snapshots.")
    trained = [entrant.player for entrant in entrants if isinstance(entrant.player, Trained)]
    if search is not None and not trained:
        raise InputError("--search is for trained policies, and none is in this tournament. Use mcts:N.")
    for player in trained:
        if greedy:
            player.mode = "greedy"
        if search is not None:
            player.networks = with_search(player.networks, search)
    return entrants


def pairs_of(count: int) -> np.ndarray:
    return np.array(list(itertools.combinations(range(count), 2)))


def play_all(config: Config, entrants: Sequence[Entrant], games: int) -> tuple[np.ndarray, int]:
    """The returns of each pairing's match, [pairing, game, player], and how many games were cut off."""
    pairs, players = pairs_of(len(entrants)), [entrant.player for entrant in entrants]
    if len(pairs) * games > MOST_GAMES:
        raise InputError(f"That is {len(pairs) * games:,} games, and the limit is {MOST_GAMES:,}.")
    with watching(config), closing(make_evaluation_env(config, None, 1, 0)) as env:
        for player, seats in itertools.product(
            players, arena.require_sides(config, env.spec, "A tournament")
        ):
            player.assign_seats(env.spec, seats)
    order = np.lexsort((pairs // BLOCK).T)
    schedule = pairs[order].repeat(games // 2, 0)
    parts = np.array_split(schedule, min(max(len(schedule) // PAIRS_PER_TASK, FEWEST_TASKS), len(schedule)))
    cutoff = Cutoff(config)
    tasks = [
        (
            config,
            {index: players[index] for index in np.unique(part).tolist()},
            part,
            seed_for(config.seed, number),
            cutoff,
        )
        for number, part in enumerate(parts)
    ]
    played = _on_runners(config, tasks) if config.resources.runners else [_play(*task) for task in tasks]
    returns, cut = zip(*played, strict=True)
    return np.concatenate(returns).reshape(len(pairs), games, 2)[order.argsort()], sum(cut)


def _play(
    config: Config, players: arena.Players, pairs: np.ndarray, seed: int, cutoff: Cutoff
) -> tuple[np.ndarray, int]:
    cut_before = cutoff.count
    with torch_threads(free_threads(MOST_THREADS)), watching(config), own_globals(seed):
        returns = arena.play(config, players, pairs, seed, cutoff=cutoff, both_ways=True)
    return returns, cutoff.count - cut_before


def _on_runners(config: Config, tasks: Sequence[tuple[Any, ...]]) -> list[tuple[np.ndarray, int]]:
    import ray

    from sparring.platform import cluster

    resources = config.resources
    with cluster.connected(resources.address):
        remote = ray.remote(_play).options(num_cpus=1, runtime_env=cluster.runtime_env_for(config))
        answers: list[ray.ObjectRef] = []
        for task in tasks:
            if len(answers) >= resources.runners:
                ray.wait(answers, num_returns=len(answers) - resources.runners + 1)
            answers.append(remote.remote(*task))
        return ray.get(answers)
