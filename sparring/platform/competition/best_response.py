"""A lower bound on exploitability: for each team, a new policy is trained against the others as they are."""

from __future__ import annotations

import glob
import math
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.platform import training
from sparring.platform.config import Config, PolicyEntry
from sparring.platform.config.unused import holding_warnings, keys_outside, warn_of
from sparring.platform.evaluation import Cutoff, evaluate, make_evaluation_env
from sparring.platform.process.seeding import own_globals
from sparring.platform.process.watchdog import watching
from sparring.platform.rollout import lineup
from sparring.platform.rollout.opponents import load_networks
from sparring.platform.rollout.stages import as_evaluated
from sparring.platform.selfplay.exploitability import Result, summary
from sparring.policies.algorithms.base import Unused

FROZEN = "frozen policy"
COMPILED_EPISODES, PYTHON_EPISODES = 100_000, 1000


def lower_bound(
    config: Config, policy: Path, episodes: int | None, on_iteration: Callable[[dict[str, Any]], None]
) -> Result:
    """Each response learns with the config's algorithm until its `stop`, and then plays greedily."""
    with watching(config), closing(make_evaluation_env(config, None, 1, 0)) as env:
        spec = env.spec
    fixed = lineup.fixed_seats(config, spec)
    teams = [[spec.agents[s] for s in team if s not in fixed] for team in lineup.scoring_teams(config, spec)]
    if len(teams) < 2:
        raise InputError("A best response needs another team to respond to, and this environment has one.")
    assigned = lineup.assign(config, lineup.spaces_by_agent([spec]))

    episodes = episodes or (COMPILED_EPISODES if spec.vectorised else PYTHON_EPISODES)
    cutoff = Cutoff(config)

    def play(config: Config, policy: str, greedy: bool) -> Result:
        with watching(config), own_globals(config.seed):
            return evaluate(
                config,
                load_networks(policy),
                episodes=episodes,
                greedy=greedy,
                seed=config.seed,
                cutoff=cutoff,
            )

    own, returns, responses, margins = play(config, str(policy), False), {}, {}, []
    unused: list[Unused] = []
    for team in filter(None, teams):
        with tempfile.TemporaryDirectory() as folder, holding_warnings() as held:
            responding = _responding(config, assigned, team, str(policy), folder)
            earned = play(responding, training.train(responding, on_iteration).path, True)
        unused.append(held)
        name = ", ".join(team)
        (returns[name], margin), (responses[name], other_margin) = _mean(own, team), _mean(earned, team)
        margins += [margin, other_margin]
    # Warn only of the user's own keys: `_responding` overrides those that are left out here.
    keys = keys_outside(unused[0], ("self_play", "evaluation", "*.magnet_lag"))
    warn_of({key: unused[0][key] for key in keys if all(key in each for each in unused)})
    return summary(returns, responses, margin=math.hypot(*margins)) | {
        "episodes": episodes,
        "cut": cutoff.count,
    }


def _mean(result: Result, team: list[str]) -> tuple[float, float]:
    """A team's mean return, and half the width of an interval around it."""
    present = [agent for agent in team if agent in result["return"]]
    half = sum(ends[1] - ends[0] for agent in present if (ends := result["interval"][agent])) / 2
    return sum(result["return"][agent] for agent in present) / len(team), half / len(team)


def _responding(
    config: Config, assigned: dict[str, tuple[str, ...]], team: list[str], policy: str, output: str
) -> Config:
    config = as_evaluated(config)
    entries = config.entries
    table, frozen = {}, []
    for name, agents in assigned.items():
        entry = entries.get(name) or PolicyEntry(agents=list(agents))
        staying = [agent for agent in agents if agent in team or entry.fixed is not None]
        frozen += [agent for agent in agents if agent not in staying]
        if entry.fixed is None and (changes := config.algorithm_for(name).against_fixed_opponents):
            entry = entry.model_copy(update={"algorithm": {**(entry.algorithm or {}), **changes}})
        if staying:
            table[name] = entry.model_copy(update={"agents": list(map(glob.escape, staying))})
    if frozen:
        table[FROZEN] = PolicyEntry(agents=list(map(glob.escape, frozen)), fixed=policy)
    plain = {"opponents": "latest", "exploiters": 0, "negamax": False, "openings": config.evaluation.openings}
    return config.model_copy(
        update={
            "policies": table,
            "self_play": config.self_play.model_copy(update=plain),
            "evaluation": config.evaluation.model_copy(update={"episodes": 0}),
            "init": None,
            "tracking": False,
            "output": output,
        }
    )
