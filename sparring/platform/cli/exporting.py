"""`sparring export`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from sparring.imports import loading_libraries
from sparring.platform.cli.options import AsJson, RunName, check_destination
from sparring.platform.cli.output import Output, table
from sparring.platform.loading import locate_policy
from sparring.platform.reports.wording import listed
from sparring.platform.runs.storage import write_atomically
from sparring.platform.tracking.names import safe


def export(
    run: RunName,
    to: Annotated[Path, typer.Option(metavar="FILE.onnx", help="Where to write it.", show_default=False)],
    agent: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Only this agent's policy. Else several policies get a file each."),
    ] = None,
    float32: Annotated[
        bool, typer.Option("--float32", help="Also for soft Q, which else works in float64.")
    ] = False,
    values: Annotated[
        bool, typer.Option("--values", help="Add the outputs value, and q_values if it has any.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a run's policy as ONNX, which runs without Sparring."""
    output = Output(as_json)
    to = check_destination(to, ".onnx")
    folder = locate_policy(run).folder

    with loading_libraries():
        from sparring.policies.export import Standalone, to_onnx
        from sparring.policies.files import load_policy

    policy = load_policy(folder, trust=True)
    wanted = policy.networks if agent is None else {agent: policy.network_of(agent)}
    modules, models = {name: Standalone(network, float32, values) for name, network in wanted.items()}, []
    for name, module in modules.items():
        file = to if len(wanted) == 1 else to.with_stem(f"{to.stem}-{safe(name)}")
        write_atomically(file, to_onnx(module))
        ports = {
            side: {name: {"dtype": dtype, "shape": ["batch", *shape]} for name, (dtype, shape) in own.items()}
            for side, own in (("inputs", module.inputs), ("outputs", module.outputs))
        }
        models.append({"file": str(file), "agents": module.network.spec.agents, **ports})
    output.result({"models": models}, *_tables(models))


def _tables(models: list[dict[str, Any]]) -> Iterator[Table]:
    for model in models:
        yield table([("file", model["file"]), ("plays", listed(model["agents"]))])
        yield table(
            (side.removesuffix("s"), name, port["dtype"], f"[{', '.join(map(str, port['shape']))}]")
            for side in ("inputs", "outputs")
            for name, port in model[side].items()
        )
