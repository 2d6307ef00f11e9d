"""Train on several seeds, and have each run's final policy judged by an independent referee.

The exit status is 1 if any bar is missed. Runs that stop by seconds need a quiet machine.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sparring
from benchmarks.isolation import in_own_process
from benchmarks.ratings import agreement
from benchmarks.referees import REFEREES, Figures
from benchmarks.small_tasks import TOY_TEXT


@dataclass(frozen=True)
class Bar:
    figure: str
    value: float
    at_most: bool = False
    share_of_seeds: float = 1.0

    def is_cleared_by(self, value: float) -> bool:
        return value <= self.value if self.at_most else value >= self.value

    def __str__(self) -> str:
        side = "at most" if self.at_most else "at least"
        return f"{side} {self.value:g} on {self.share_of_seeds:.0%} of seeds"


@dataclass(frozen=True)
class Check:
    config: dict[str, Any]
    referee: str | None
    """None if the bars are on the run's own figures."""
    bars: tuple[Bar, ...]
    recipe: str | None = None
    search: int | None = None
    of_run: Callable[[str], Figures] | None = None
    """A judge of the whole run folder."""


CHECKS = {
    "connect-four": Check(
        {"stop": {"seconds": 180}},
        "connect-four",
        (Bar("score against MCTS", 0.8), Bar("score against random", 0.97)),
        recipe="connect-four",
    ),
    "connect-four-search": Check(
        {"stop": {"seconds": 600}},
        "connect-four-strong",
        (Bar("score against 1,000", 0.9), Bar("score against 10,000", 0.7)),
        recipe="connect-four",
        search=200,
    ),
    **{
        f"{game}-{algorithm}-{opponents}": Check(
            {
                "env": env,
                "algorithm": algorithm,
                "self_play": {"opponents": opponents},
                "stop": {"steps": 300_000},
            },
            game,
            (),
        )
        for game, env in (("tic-tac-toe", "tic-tac-toe"), ("kuhn-poker", "openspiel/kuhn_poker"))
        for algorithm, opponents in (
            *(("ppo", kind) for kind in ("latest", "pool", "prioritized", "nash")),
            ("mmd", "latest"),
        )
    },
    **{
        f"league-{network}-{name}": Check(
            {
                "env": "tic-tac-toe",
                **keys,
                "self_play": {"openings": 0, **self_play},
                "stop": {"steps": steps},
            },
            "tic-tac-toe",
            (),
        )
        for network, keys in (
            ("plain", {"algorithm": {"name": "ppo", "symmetries": False}}),
            ("board", {"algorithm": "ppo"}),
        )
        for name, self_play, steps in (
            ("exploiters", {"exploiters": 4}, 300_000),
            ("latest", {}, 450_000),
            ("pool", {"opponents": "pool"}, 450_000),
        )
    },
    "alphazero-tic-tac-toe": Check(
        {"env": "tic-tac-toe", "algorithm": "alphazero", "stop": {"steps": 200_000}},
        "tic-tac-toe",
        (Bar("losing lines", 0, at_most=True),),
    ),
    "alphazero-connect-four": Check(
        {"env": "connect-four", "algorithm": "alphazero", "stop": {"seconds": 600}},
        "connect-four-strong",
        (Bar("score against 1,000", 0.7),),
        search=200,
    ),
    "tag-ratings": Check(
        {
            "env": "tag",
            "algorithm": "ppo",
            "stop": {"steps": 500_000},
            "self_play": {"pool_size": 1},
            "evaluation": {"every_seconds": 0},
            "checkpoint": {"every_seconds": 0.5, "keep": 1000},
        },
        None,
        (Bar("in order in training", 0.9), Bar("in order in a tournament", 0.95)),
        of_run=agreement,
    ),
    **{
        recipe: Check({}, recipe, (Bar("exploitability", bar, at_most=True),), recipe)
        for recipe, bar in (("kuhn-poker", 0.01), ("leduc-poker", 0.25))
    },
    **{
        name: Check(
            {"env": f"openspiel/{game}", "stop": {"seconds": 180}},
            name if name in REFEREES else None,
            (Bar("exploitability", 0.4 * uniform, at_most=True),),
            recipe="leduc-poker",
        )
        for name, game, uniform in (
            ("liars-dice", "liars_dice", 0.781),
            ("kuhn-for-three", "kuhn_poker(players=3)", 0.687),
            ("goofspiel", "goofspiel(num_cards=4,imp_info=true,points_order=descending)", 0.708),
        )
    },
    **{
        f"{name}-defaults": Check(
            {"env": f"openspiel/{game}", "stop": {"steps": 3_000_000}},
            None,
            (Bar("exploitability", bar, at_most=True),),
        )
        for name, game, bar in (
            ("liars-dice", "liars_dice", 0.2),
            ("kuhn-for-three", "kuhn_poker(players=3)", 0.09),
        )
    },
    "tic-tac-toe": Check(
        {"stop": {"seconds": 60}},
        "tic-tac-toe",
        (Bar("losing lines", 0, at_most=True),),
        recipe="tic-tac-toe",
    ),
    **{
        f"{algorithm}-cartpole": Check(
            {"env": "CartPole-v1", "algorithm": algorithm, "stop": {"steps": 150_000}},
            "cartpole",
            (Bar("greedy return", 475, share_of_seeds=0.8),),
        )
        for algorithm in ("dqn", "c51", "qr-dqn", "iqn", "soft-q", "ppo")
    },
    **{
        f"{algorithm}-acrobot": Check(
            {"env": "Acrobot-v1", "algorithm": algorithm, "stop": {"steps": 200_000}},
            "acrobot",
            (Bar("greedy return", -90, share_of_seeds=0.8),),
        )
        for algorithm in ("c51", "qr-dqn")
    },
    **{
        f"{name.lower()}-cartpole": Check(
            {
                "env": "CartPole-v1",
                "algorithm": f"examples.{name.lower()}:{name}",
                "stop": {"steps": 150_000},
            },
            "cartpole",
            (Bar("greedy return", 400),),
        )
        for name in ("Munchausen", "AWR")
    },
    "td3-pendulum": Check(
        {"env": "Pendulum-v1", "algorithm": "examples.td3:TD3", "stop": {"steps": 20_000}},
        "pendulum",
        (Bar("greedy return", -200, share_of_seeds=0.8),),
    ),
    "sac-pendulum": Check(
        {"env": "Pendulum-v1", "algorithm": "sac", "stop": {"steps": 20_000}},
        "pendulum",
        (Bar("greedy return", -180, share_of_seeds=0.8),),
    ),
    "multi-goal": Check(
        {}, "multi-goal", (Bar("share at a goal", 0.9), Bar("share at the rarest goal", 0.1)), "multi-goal"
    ),
    **{
        recipe: Check({"stop": {"seconds": 180}}, "spread", (Bar("greedy return", bar),), recipe)
        for recipe, bar in (("spread-mappo", -8.2), ("spread-qmix", -9))
    },
    "spread-defaults": Check(
        {"env": "spread", "algorithm": "mappo", "stop": {"seconds": 180}},
        "spread",
        (Bar("greedy return", -10),),
    ),
    "ppo-lunar-lander": Check(
        {"env": "LunarLander-v3", "algorithm": "ppo", "stop": {"steps": 1_000_000}},
        "lunar-lander",
        (Bar("greedy return", 200),),
    ),
    **{
        f"{algorithm}-{env_id}": Check(
            {"env": env_id, "algorithm": algorithm, "stop": {"steps": steps}},
            env_id,
            (Bar("share of the way", 0.95, share_of_seeds=0.8),),
        )
        for algorithm, steps in {
            "q-learning": 500_000,
            "sarsa": 500_000,
            "model-based": 500_000,
            "monte-carlo": 3_000_000,
        }.items()
        for env_id in TOY_TEXT
    },
    "q-learning-mountain-car": Check(
        {"env": "MountainCar-v0", "algorithm": "q-learning", "stop": {"steps": 500_000}},
        "mountain-car",
        (Bar("greedy return", -150),),
    ),
    "q-learning-gridworld": Check(
        {"env": "gridworld", "algorithm": "q-learning"}, None, (Bar("seconds", 1, at_most=True),)
    ),
    **{
        f"{algorithm}-bandit": Check(
            {"env": "bandit", "algorithm": algorithm, "stop": {"steps": 100_000}},
            None,
            (Bar("total regret", 60, at_most=True), Bar("seconds", 10, at_most=True)),
        )
        for algorithm in ("ucb", "thompson")
    },
    **{
        f"bit-flip-{name}": Check(
            {
                "env": "bit-flip",
                "env_args": {"bits": 25},
                "algorithm": "dqn",
                "hindsight": on,
                "stop": {"seconds": 180},
            },
            "bit-flip-25",
            (Bar("success", 0.9 if on else 0.05, at_most=not on),),
        )
        for name, on in (("hindsight", True), ("plain", False))
    },
    **{
        f"deep-sea-{algorithm}-{'curious' if weight else 'plain'}": Check(
            {
                "env": "deep-sea",
                "env_args": {"size": 20},
                "algorithm": algorithm,
                "curiosity": weight,
                "stop": {"episodes": 10_000},
            },
            None,
            (Bar("total treasure", 1000, at_most=not weight, share_of_seeds=0.8),),
        )
        for algorithm in ("ppo", "dqn", "q-learning")
        for weight in (1, 0)
    },
}


def train_and_judge(check: Check, overrides: dict[str, Any]) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        run = sparring.train(
            check.recipe, **(check.config | overrides), tracking=False, output=f"{folder}/run"
        )
        figures = (
            REFEREES[check.referee](sparring.load(run.path, search=check.search, trust=True))
            if check.referee
            else {}
        )
        figures |= check.of_run(run.path) if check.of_run else {}
    if exploiters := [each for record in run.history for each in record.get("exploiters", ())]:
        figures["exploiters' steps"] = sum(each["steps"] for each in exploiters)
    if run.summary["exploitability"] is not None:
        figures.setdefault("exploitability", run.summary["exploitability"])
    figures |= {f"total {name}": total for name, total in run.history[-1]["totals"].items()}
    return figures | {key: run.summary[key] for key in ("steps", "seconds")}


def run_check(name: str, seeds: list[int], overrides: dict[str, Any]) -> bool:
    check, results = CHECKS[name], []
    print(name, flush=True)
    for seed in seeds:
        results.append(in_own_process(train_and_judge, check, overrides | {"seed": seed}))
        figures = ", ".join(f"{figure} {round(value, 3):,}" for figure, value in results[-1].items())
        print(f"  seed {seed}: {figures}", flush=True)
    verdicts = []
    for bar in check.bars:
        values = [result[bar.figure] for result in results]
        cleared = sum(map(bar.is_cleared_by, values))
        verdicts.append(cleared / len(seeds) >= bar.share_of_seeds)
        print(
            f"  {bar.figure}: median {statistics.median(values):.4g}; bar: {bar}; "
            f"cleared on {cleared} of {len(seeds)}: {'met' if verdicts[-1] else 'MISSED'}"
        )
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", nargs="+", choices=CHECKS, default=list(CHECKS), metavar="ROW", help="%(choices)s"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)), help="default: 0 1 2 3 4")
    parser.add_argument("--seconds", type=float, help="train this long instead of each row's own budget")
    arguments = parser.parse_args()
    overrides = {"stop": {"seconds": arguments.seconds}} if arguments.seconds else {}
    verdicts = [run_check(name, arguments.seeds, overrides) for name in arguments.rows]
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
