"""Points of a search, sampled by Ray Tune from a fixed seed so that a resumed sweep gets the same."""

from __future__ import annotations

import json
import math
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from sparring.platform.config.block import Block, key, refusal
from sparring.platform.config.credentials import masked
from sparring.platform.config.saving import plain


class Domain(Block):
    choice: list[Any] | None = key(None, "One of these. A plain list means the same.")
    grid: list[Any] | None = key(None, "Each of these, for every sample.")
    uniform: tuple[float, float] | None = key(None, "Between two numbers.")
    loguniform: tuple[float, float] | None = key(None, "Between two numbers, evenly in the logarithm.", gt=0)
    randint: tuple[int, int] | None = key(None, "A whole number from the first to just below the second.")

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        if sum(bool(values) for _, values in self) != 1:
            raise refusal(f"needs values under exactly one of {', '.join(self.config_keys())}.")
        if (ends := self.uniform or self.loguniform or self.randint) and ends[0] >= ends[1]:
            raise refusal(f"must be [lowest, highest], not {list(ends)}.")
        return self

    def for_tune(self) -> Any:
        from ray import tune

        kind, values = next((kind, values) for kind, values in self if values)
        if kind in ("choice", "grid"):
            return tune.choice(values) if kind == "choice" else tune.grid_search(values)
        return getattr(tune, kind)(*values)


class Search(Block):
    space: dict[str, Domain] = key(..., "Dotted config keys, each with its values.")
    samples: int = key(10, "Draws; a draw that repeats another is run once.", ge=1)
    seed: int = key(0, "Of the draws.", ge=0, le=2**32 - 1)
    early_stopping: bool = key(False, "Stop runs that fall behind the others (ASHA).")

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        if isinstance(space := data.get("space"), dict):
            space = {name: {"choice": d} if isinstance(d, list) else d for name, d in space.items()}
        return data | {"space": space or None}

    @property
    def size(self) -> int:
        return self.samples * math.prod(len(domain.grid or [1]) for domain in self.space.values())

    def points(self) -> dict[str, dict[str, Any]]:
        """Overrides, by a name that spells them out."""
        from ray.tune.search.variant_generator import generate_variants

        space = {name: domain.for_tune() for name, domain in self.space.items()}
        rng = np.random.RandomState(self.seed)
        drawn = (
            point for _ in range(self.samples) for _, point in generate_variants(space, random_state=rng)
        )
        points = [{name: self._rounded(name, value) for name, value in point.items()} for point in drawn]
        return {" ".join(self._spelt(*item) for item in point.items()): point for point in points}

    def _rounded(self, name: str, value: Any) -> Any:
        ends = self.space[name].uniform or self.space[name].loguniform
        return min(max(float(f"{value:.4g}"), ends[0]), ends[1]) if ends else value

    def _spelt(self, name: str, value: Any) -> str:
        """The name is stored, so a value that holds a secret goes by its place in the list."""
        domain, saved = self.space[name], plain(value, tuple(name.split(".")))
        text = saved if isinstance(saved, str) else json.dumps(saved, separators=(",", ":"))
        if "<secret" in text or (name.startswith("tracking.tags.") and masked(value, name) != value):
            text = f"#{(domain.choice or domain.grid or [value]).index(value) + 1}"
        return f"{name.removeprefix('algorithm.')}={text}"
