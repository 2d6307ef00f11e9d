"""Reading a config that a run saved, in any format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.paths import exists
from sparring.platform.config.algorithms import tolerating_lost_classes
from sparring.platform.config.building import build_config
from sparring.platform.config.choices import still_chosen, user_keys, with_choices
from sparring.platform.config.provenance import PROVENANCE, Provenance
from sparring.platform.config.saving import fingerprint
from sparring.platform.config.schema import Config
from sparring.platform.config.text import from_yaml, read_table
from sparring.platform.config.trees import Table, flatten
from sparring.policies.plain_data import decode

GIVEN = "given.yaml"
"""The config as the user gave it, before its autos were filled in."""

MAX_STEPS_OF_FORMAT_1 = 10_000
"""Its default for `evaluation.max_steps`, which is `auto` now."""

_KEYS_OF_FORMAT_1 = {
    "wrappers",
    "teams",
    "curriculum",
    "hindsight",
    "shaping",
    "demonstrations",
    "checkpoint",
}
"""It wrote every key, and nobody writes all of these by hand."""


def parse_saved_config(content: bytes | str, origin: str) -> Config:
    """Unlike `load_config`, accepts the markers of what was not saved: a policy acts without them."""
    return _saved_config(from_yaml(content, origin), origin)


def read_saved_config(file: Path) -> Config:
    return _saved_config(read_table(file), str(file))


def is_saved(table: Mapping[str, Any]) -> bool:
    return PROVENANCE in table or table.keys() >= _KEYS_OF_FORMAT_1


def read_saved(table: Table) -> Table:
    """With its Python values back, and with any edited value counted as the user's."""
    if isinstance(record := table.get(PROVENANCE), Provenance):
        return table
    provenance = Provenance(is_known=False) if record is None else Provenance.read(record)
    table = decode({name: part for name, part in table.items() if name != PROVENANCE})
    if record is None:
        table = _from_format_1(table)
    chosen = still_chosen(table, provenance)
    keys = dict(flatten(table)).keys() - chosen.keys()
    edited = {key for key in keys if key in provenance.chosen or key.startswith("metrics.")}
    if provenance.is_known:
        provenance = replace(provenance, given=provenance.given | edited, chosen=chosen)
    return table | {PROVENANCE: provenance}


def with_inferred_choices(table: Table, file: Path) -> Table:
    """Format 1 did not record what was chosen, but the run's given.yaml shows what was `auto`.

    The newest checkpoint has the values as they were written, should config.yaml have been edited.
    """
    folder = file.absolute().parent
    run = folder.parents[1] if folder.parent.name == "checkpoints" else folder
    written = max(run.glob("checkpoints/*/config.yaml"), default=run / "config.yaml")
    if table[PROVENANCE].is_known or file.name == GIVEN or not (exists(run / GIVEN) and exists(written)):
        return table
    given = read_table(run / GIVEN)
    if PROVENANCE in given:
        return table
    before, after = _saved_config(given, str(run / GIVEN)), read_saved_config(written)
    before = before.with_provenance(Provenance(frozenset(user_keys(before.with_provenance(Provenance())))))
    found = with_choices(before, after).provenance
    # What replaced anything but `auto` was a change that the user made when resuming.
    provenance = Provenance(
        found.given | table[PROVENANCE].given,
        {key: checksum for key, checksum in found.chosen.items() if key not in found.asked},
        {key: value for key, value in found.asked.items() if key == "policies"},
        after.algorithm.name,
    )
    return table | {
        PROVENANCE: replace(provenance, chosen_for=fingerprint(after.with_provenance(provenance)))
    }


def _from_format_1(table: Table) -> Table:
    model = table.get("model")
    if isinstance(model, dict) and model.get("conv", "auto") != "auto":
        table = table | {"model": {"board": None} | model}
    evaluation = table.get("evaluation")
    if isinstance(evaluation, dict) and evaluation.get("max_steps") == MAX_STEPS_OF_FORMAT_1:
        return table | {"evaluation": evaluation | {"max_steps": "auto"}}
    return table


def _saved_config(table: Any, origin: str) -> Config:
    try:
        with tolerating_lost_classes():
            return build_config(read_saved(table)) if isinstance(table, dict) else Config.parse(table)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
