"""`sparring solve`."""

from __future__ import annotations

from typing import Annotated

import typer

from sparring.imports import loading_libraries
from sparring.platform.cli.options import AsJson, Assignments
from sparring.platform.cli.output import Output, table
from sparring.platform.config import load_config
from sparring.platform.config.loader import read_source
from sparring.platform.reports.wording import number

MOST_STATES_SHOWN = 64


def solve(
    env: Annotated[str, typer.Argument(metavar="ENV", help="An environment, or a FILE.yaml that names one.")],
    assignments: Assignments = None,
    method: Annotated[str, typer.Option(help="value-iteration or policy-iteration.")] = "value-iteration",
    gamma: Annotated[float | None, typer.Option(metavar="G", help="Else algorithm.gamma: 0.99.")] = None,
    temperature: Annotated[float | None, typer.Option(metavar="T", help="Above 0, for soft values.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compute the exact values and the best policy of a finite MDP."""
    output = Output(as_json)
    source = env if env.endswith((".yaml", ".yml")) else {"env": env.removeprefix("env=")}
    options = {"gamma": gamma, "temperature": temperature}
    flags = [f"algorithm.{name}={value!r}" for name, value in options.items() if value is not None]
    # Naming another algorithm replaces the block, which would lose a file's own gamma.
    block = read_source(source).get("algorithm")
    kept = [
        f"algorithm.{name}={block[name]}"
        for name in options
        if isinstance(block, dict) and isinstance(block.get(name), int | float)
    ]
    config = load_config(source, ["algorithm.name=model-based", *kept, *(assignments or []), *flags])

    with loading_libraries():
        from sparring.platform.training import solving

    solved = solving.solve(config, method)
    names = ["values", "q_values", "policy"] + (
        ["probabilities"] if solved.probabilities.max(1).min() < 1 else []
    )
    arrays = {name: getattr(solved, name).tolist() for name in names if as_json}
    summary, states = solved.summary, len(solved.values)
    overview = [
        ("solved", f"{states:,} states in {summary['iterations']:,} iterations ({summary['seconds']:.2g} s)"),
        ("run", solved.path),
    ]
    by_state = [
        (str(state), number(solved.values[state]), str(solved.policy[state]))
        for state in range(states if states <= MOST_STATES_SHOWN else 0)
    ]
    tables = [table(by_state, ["state", "value", "action"])] if by_state else []
    output.result(summary | arrays, *tables, table(overview))
