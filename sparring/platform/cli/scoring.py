"""`sparring evaluate`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from sparring.imports import loading_libraries
from sparring.platform.cli.options import (
    Against,
    AsJson,
    Assignments,
    Greedy,
    RunName,
    Search,
    config_and_policy,
    episodes_asked,
    opponent_asked,
    warn_if_search_ignores,
)
from sparring.platform.cli.output import Output, table
from sparring.platform.cli.overrides import keys_set_by
from sparring.platform.config import Evaluation, load_config
from sparring.platform.config.unused import warn_of
from sparring.platform.reports.wording import interval, number


def evaluate(
    run: RunName,
    assignments: Assignments = None,
    against: Against = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Else evaluation.episodes.")
    ] = None,
    greedy: Greedy = None,
    search: Search = None,
    as_json: AsJson = False,
) -> None:
    """Score a run's policy, alone or against an opponent."""
    output = Output(as_json)
    config, folder = config_and_policy(run, assignments, "evaluate")
    warn_if_search_ignores(greedy, search)
    against = opponent_asked(against, config, assignments)
    if episodes := episodes_asked(episodes, config, assignments):
        config = load_config(config, {"evaluation.episodes": episodes})

    with loading_libraries():
        from sparring.platform import evaluation
        from sparring.platform.process.seeding import own_globals
        from sparring.platform.process.watchdog import watching
        from sparring.policies.files import load_policy

    with watching(config), own_globals(config.seed):
        result = evaluation.evaluate(
            config,
            load_policy(folder, trust=True, search=search).networks,
            against=against,
            episodes=config.evaluation.episodes or Evaluation().episodes,
            greedy=config.evaluation.greedy if greedy is None else greedy,
            seed=config.seed,
        )
    missing = {f"metrics.{name}" for name in config.metrics if name not in result["metrics"]}
    warn_of(dict.fromkeys(sorted(missing & keys_set_by(assignments)), "it did not appear in `info`"))
    overview = [("episodes", f"{result['episodes']:,}")]
    if result["cut"]:
        overview.append(("cut off", f"{result['cut']:,} of them, before their end"))
    if against:
        overview.append((f"against {against}", score_line(result)))
    overview += [(name, number(mean)) for name, mean in result["metrics"].items()]
    returns = [
        (agent, number(mean), interval(result["interval"].get(agent)))
        for agent, mean in (result["return"] or {}).items()
    ]
    output.result(result, table(overview), table(returns, ["agent", "return", "95% interval"]))


def score_line(result: Mapping[str, Any]) -> str:
    line = "score {score:.3f} ({wins:,} wins, {draws:,} draws, {losses:,} losses)".format_map(result)
    return line + ", by pairs of games, since the sides are uneven" * result.get("paired", False)
