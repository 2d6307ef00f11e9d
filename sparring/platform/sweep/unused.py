"""What has no effect on a sweep. A key that its variants share need not suit them all."""

from __future__ import annotations

from collections.abc import Sequence

from sparring.platform.config import user_keys
from sparring.platform.config.schema import as_tree
from sparring.platform.config.trees import flatten
from sparring.platform.sweep.spec import Sweep
from sparring.policies.algorithms.base import Unused, unused_if


def unused_in(sweep: Sweep, by_cell: Sequence[Unused]) -> Unused:
    """`by_cell` is what planning found. A key counts if one of its values has an effect in no cell."""
    idle: dict[tuple[str, str], str] = {}
    used: set[tuple[str, str]] = set()
    for cell, unused in zip(sweep.cells, by_cell, strict=True):
        values = dict(flatten(as_tree(cell.config)))
        for key in user_keys(cell.config) | unused.keys():
            setting = key, repr(values.get(key))
            if key in unused and key != "resources.address":  # the sweep itself runs there
                idle[setting] = unused[key]
            else:
                used.add(setting)
    seeded = any("seed" in user_keys(cell.config) for cell in sweep.cells)
    return {
        **{key: reason for (key, value), reason in sorted(idle.items()) if (key, value) not in used},
        **unused_if(seeded and isinstance(sweep.settings.seeds, list), "sweep.seeds is a list", "seed"),
        **_repeats(sweep),
    }


def _repeats(sweep: Sweep) -> Unused:
    """Variants come out equal when a search or the command line overrides the keys that they differ in."""
    first: dict[tuple[str, str], str] = {}
    repeats = {}
    for cell in sweep.cells:
        config = repr((cell.algorithm, as_tree(cell.config)))
        if (earlier := first.setdefault((cell.task, config), cell.variant)) != cell.variant:
            repeats[f'The variant "{cell.variant}"'] = f'its config is the same as that of "{earlier}"'
    return repeats
