"""Playing a policy and saving its transitions, as demonstrations."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparring.envs.protocol import BatchedEnv
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.evaluation import EVALUATION, Cutoff, make_evaluation_env
from sparring.platform.rollout import Sampler
from sparring.platform.rollout.collector import TrajectoryCollector
from sparring.platform.rollout.lineup import fixed_seats
from sparring.platform.rollout.opponents import Trained, fixed_players
from sparring.platform.runs.storage import write_atomically
from sparring.policies.experience.links import AgentStreams
from sparring.policies.experience.transitions import CUT, END, Transitions
from sparring.policies.networks import Network
from sparring.policies.wrappers.episodes import Recording

MOST_BYTES = 2**32

Columns = dict[str, np.ndarray]


class RecordingCollector(TrajectoryCollector):
    """It records actions as the environment takes them, not as the network sampled them."""

    def _empty_transitions(self, members: int) -> Transitions:
        return replace(super()._empty_transitions(members), action=self.actions.empty(0, members))

    def act(self, actions: list[np.ndarray], rng: np.random.Generator) -> None:
        super().act(actions, rng)
        rows = slice(self.first_undecided, self.size)
        copies, places = (
            self.transitions.stream[rows] // len(self.streams.seats),
            self.place_in_group[self.origin[rows, 0]],
        )
        self.transitions.action[rows, 0] = actions[self.group][copies, places]


def record(
    config: Config, networks: dict[str, Network], path: Path, episodes: int, greedy: bool
) -> dict[str, Any]:
    """Every seat that the run trained is recorded. Returns a summary of what was written."""
    with closing(make_evaluation_env(config, None, episodes, config.seed)) as env:
        spec, seats = env.spec, list(range(len(env.spec.agents)))
        own = [seat for seat in seats if seat not in fixed_seats(config, spec)]
        collectors = {
            str(index): RecordingCollector(
                env, player, AgentStreams.of([[seat] for seat in known_as], known_as)
            )
            for index, (player, known_as) in enumerate(
                Trained(networks, "greedy" if greedy else "sample").assign_seats(spec, own)
            )
        }
        others = [
            each
            for player, taken in fixed_players(config, spec, seats)
            for each in player.collectors(env, taken)
        ]
        sampler = Sampler(
            env,
            dict(collectors),
            others,
            list(config.metrics.values()),
            np.random.default_rng([config.seed, EVALUATION]),
        )
        by_group: dict[int, list[Columns]] = {}
        size, cutoff = 0, Cutoff(config)
        for group, columns in _play(sampler, episodes, cutoff):
            by_group.setdefault(group, []).append(columns)
            if (size := size + sum(column.nbytes for column in columns.values())) > MOST_BYTES:
                raise InputError(
                    f"These episodes take over {MOST_BYTES >> 30} GiB. "
                    "Record fewer, or set evaluation.max_steps."
                )
        limit = cutoff.limit(env)

    arrays: Columns = {}
    recordings = {group: _in_order(env, parts, limit) for group, parts in by_group.items()}
    for index, recording in recordings.items():
        prefix, spaces = f"{index}." if len(recordings) > 1 else "", spec.groups[index]
        arrays |= {
            prefix + name: x for name, x in recording.arrays(spaces.observation, spaces.action).items()
        }
    np.savez_compressed(content := io.BytesIO(), allow_pickle=False, **arrays)
    write_atomically(path, content.getvalue())
    returns = {
        str(agent): float(each.rewards[each.agents == agent].sum(dtype=float)) / episodes
        for each in recordings.values()
        for agent in np.unique(each.agents)
    }
    decisions = sum(len(each.rewards) for each in recordings.values())
    return {
        "file": str(path),
        "episodes": episodes,
        "cut": cutoff.count,
        "decisions": decisions,
        "return": returns,
    }


def _play(sampler: Sampler, episodes: int, cutoff: Cutoff) -> Iterator[tuple[int, Columns]]:
    """Transitions as they are completed. Each copy plays one episode for each reset."""
    copies = sampler.env.request.copies
    for first in range(0, episodes, copies):
        sampler.reset()
        for step, rollout, playing in cutoff.steps(sampler, episodes - first):
            for name, transitions in rollout.transitions.items():
                collector = sampler.learners[name]
                copy, stream = np.divmod(transitions.stream, len(collector.streams.seats))
                rows = np.flatnonzero(transitions.ready & playing[copy])
                columns = {
                    name: transitions.take(name, rows)[:, 0] for name in ("observation", "mask", "action")
                }
                yield (
                    collector.group,
                    columns
                    | {
                        "episode": first + copy[rows],
                        "step": np.full(len(rows), step),
                        "seat": collector.streams.seats[stream[rows], 0],
                        "reward": transitions.reward[rows],
                        "terminated": transitions.next[rows] == END,
                        "truncated": (transitions.next[rows] >= 0)
                        & (transitions.next[np.maximum(transitions.next[rows], 0)] == CUT),
                        "successor": transitions.observation[np.maximum(transitions.next[rows], 0), 0],
                    },
                )


def _in_order(env: BatchedEnv, parts: list[Columns], limit: int) -> Recording:
    """By episode, then by seat, then by time. An episode that ran out of steps counts as truncated."""
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    run = columns["episode"] * len(env.spec.agents) + columns["seat"]
    order = run.argsort(stable=True)
    order = order[columns["step"][order] <= limit]
    columns = {name: column[order] for name, column in columns.items()}
    truncated = (columns["truncated"] | (np.diff(run[order], append=-1) != 0)) & ~columns["terminated"]
    return Recording(
        agents=np.array(env.spec.agents)[columns["seat"]],
        observations=columns["observation"],
        masks=columns["mask"],
        actions=columns["action"],
        rewards=columns["reward"],
        terminated=columns["terminated"],
        truncated=truncated,
        final_observations=columns["successor"][truncated],
    ).in_own_order(env.spec)
