"""The `sweep` block, and the runs that it stands for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_validator

from sparring.errors import InputError
from sparring.platform.config import Config, Overrides, load_config
from sparring.platform.config.block import Block, key, refusal
from sparring.platform.config.loader import Table, nest, override, read_source
from sparring.platform.runs.places import env_name
from sparring.platform.sweep.digest import digest_of
from sparring.platform.sweep.search import Search

MAX_RUNS = 10_000


class SweepSettings(Block):
    seeds: int | list[int] = key(
        3, "How many, counted up from `seed`; or a list of them.", ge=0, le=2**32 - 1
    )
    variants: dict[str, Table | None] = key({}, "Named overrides to compare.")
    tasks: dict[str, Table | None] = key({}, "Named overrides to compare them on, a panel each.")
    search: Search | None = key(None, "Settings to draw at random, or from a grid.")
    metric: str = key(
        "auto", "return, score, episode_length or a key of `metrics`; auto is score if there is one."
    )
    mode: Literal["max", "min"] = key("max", "Whether more or less of it is better.")
    parallel: int | None = key(None, "Runs at once; else as many as there are CPUs for.", ge=1)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if not self.seeds or (isinstance(self.seeds, list) and len(set(self.seeds)) < len(self.seeds)):
            raise refusal("must give at least one seed, and none twice.", "seeds")
        if self.search and self.search.early_stopping and len(self.tasks) > 1:
            raise refusal("compares runs, so it takes one task.", "search", "early_stopping")
        seeds = self.seeds if isinstance(self.seeds, int) else len(self.seeds)
        runs = (
            seeds
            * len(self.variants or [1])
            * len(self.tasks or [1])
            * (self.search.size if self.search else 1)
        )
        if runs > MAX_RUNS:
            raise refusal(f"asks for {runs:,} runs, but the limit is {MAX_RUNS:,}.")
        return self


@dataclass(frozen=True)
class Cell:
    """One variant on one task, which is run once for each seed."""

    task: str
    variant: str
    config: Config
    algorithm: str | None = None
    """What it trains with, once it is planned. A game chooses its own, unless the config names one."""

    @property
    def name(self) -> str:
        return f"{self.task}/{self.variant}"

    @property
    def digest(self) -> str:
        return digest_of(self.config)


@dataclass(frozen=True)
class Sweep:
    name: str
    settings: SweepSettings
    cells: list[Cell]

    @property
    def shared(self) -> Config:
        """For the keys that all cells have in common: `output`, `tracking` and the cluster's address."""
        return self.cells[0].config

    def seeds_of(self, cell: Cell) -> list[int]:
        seeds = self.settings.seeds
        return seeds if isinstance(seeds, list) else [(cell.config.seed + i) % 2**32 for i in range(seeds)]


def read_sweep(file: str, overrides: Overrides = ()) -> Sweep:
    """The overrides come last, after those of the task and the variant."""
    base, last = read_source(file), nest(overrides)
    block = override(
        {"sweep": base.pop("sweep", None)}, {"sweep": last.pop("sweep")} if "sweep" in last else {}
    )
    if block["sweep"] is None:
        raise InputError(f"{file} has no `sweep` block, such as sweep: {{seeds: 5}}.")
    settings = SweepSettings.parse(block["sweep"], "sweep")
    cells = list(_cells(base, settings, last))
    places = {
        (c.config.output, c.config.resources.address, c.config.tracking and c.config.tracking.uri)
        for c in cells
    }
    if len(places) > 1:
        raise InputError("output, tracking.uri and resources.address must be the same in the whole sweep.")
    return Sweep(Path(file).stem, settings, cells)


def _cells(base: Table, settings: SweepSettings, last: Table) -> Iterator[Cell]:
    points: dict[str, Any] = settings.search.points() if settings.search else {"": {}}
    for task, task_keys in (settings.tasks or {"": None}).items():
        for variant, variant_keys in (settings.variants or {"": None}).items():
            for point, point_keys in points.items():
                table = base
                for keys in (task_keys, variant_keys, point_keys):
                    table = override(table, keys or {})
                try:
                    config = load_config(table, last)
                except InputError as error:
                    raise in_cell(error, task, variant, point) from None
                label = " ".join(filter(None, [variant, point])) or config.algorithm.name
                yield Cell(task or env_name(config), label, config)


def in_cell(error: InputError, *names: str) -> InputError:
    where = ", ".join(filter(None, names))
    return InputError(f"In {where}: {error}") if where else error
