"""Every registered environment trains, saves, loads and acts, with nothing but `env=`.

python -m benchmarks.environments [ID ...]
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import mpe2  # noqa: F401  (registers its environments)
import pettingzoo

import sparring
from benchmarks.isolation import in_own_process
from sparring.envs.adapters.batch import CopyBatch
from sparring.envs.catalog import make_env
from sparring.envs.protocol import MASK_KEY, Request

GYMNASIUM_FAMILIES = ("classic_control", "toy_text", "box2d")
PETTINGZOO_FAMILIES = ("classic", "butterfly", "sisl", "mpe")
ATARI_GAME = "ALE/Pong-v5"
MOST_GIB = 8
MOVES = 20


def registered() -> list[str]:
    prefixes = tuple(f"gymnasium.envs.{family}" for family in GYMNASIUM_FAMILIES)
    return [
        *(name for name, spec in gymnasium.registry.items() if str(spec.entry_point).startswith(prefixes)),
        *(name for name, spec in pettingzoo.aec_registry.items() if spec.namespace in PETTINGZOO_FAMILIES),
        ATARI_GAME,
    ]


def train_load_act(name: str, folder: Path, stop: dict[str, float]) -> dict[str, Any]:
    """The run's summary. The loaded policy plays on the environment's own observations."""
    run = sparring.train(env=name, stop=stop, output=str(folder), tracking=False)
    policy, batch = sparring.load(run.path), make_env(name, {}, Request())
    assert isinstance(batch, CopyBatch)
    (copy,) = batch.copies
    turn = copy.reset(seed=0)
    for _ in range(MOVES):
        actions = {}
        for agent, observation in turn.acting.items():
            mask = (turn.infos.get(agent) or {}).get(MASK_KEY)
            actions[agent] = policy.act(observation, agent=str(agent), mask=mask)
            if not copy.spaces(agent)[1].contains(actions[agent]):
                raise ValueError(f"{agent} played {actions[agent]!r}, which is outside its space")
        turn = copy.step(actions) if actions else copy.reset(seed=None)
    batch.close()
    return run.summary


def measure(name: str, seconds: float) -> tuple[dict[str, Any], float]:
    """Also the process's peak memory, in GiB."""
    with tempfile.TemporaryDirectory() as folder:
        summary = train_load_act(name, Path(folder) / "run", {"seconds": seconds})
    unit = 1 if sys.platform == "darwin" else 1024
    return summary, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", default=registered())
    parser.add_argument("--seconds", type=float, default=5, help="of training for each")
    arguments = parser.parse_args()

    print("| environment | steps | updates | peak GiB | wall seconds | result |\n|---|---|---|---|---|---|")
    passed = 0
    for name in arguments.ids:
        began = time.monotonic()
        try:
            summary, peak = in_own_process(measure, name, arguments.seconds)
            figures = f"{summary['steps']:,} | {summary['updates']:,} | {peak:.1f}"
            result = "no update" if not summary["updates"] else "too large" if peak > MOST_GIB else "ok"
        except Exception as error:
            figures, result = " | | ", repr(error)
        passed += result == "ok"
        print(f"| {name} | {figures} | {time.monotonic() - began:.0f} | {result} |", flush=True)
    print(f"\n{passed} of {len(arguments.ids)} passed")
    sys.exit(passed < len(arguments.ids))


if __name__ == "__main__":
    main()
