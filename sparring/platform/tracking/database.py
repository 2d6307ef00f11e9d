"""What MLflow's client cannot do for a SQLite store: follow a move of its folder, and correct a curve."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import unquote

from sparring.platform.tracking.job import FOLDER_TAG

ARTIFACTS = "mlartifacts"
ABANDONED = "abandoned/"
_LOCK_SECONDS = 20
_FILE = "file://"
_ARTIFACT_COLUMNS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def holds_run(file: Path, run_id: str) -> bool:
    """A database that cannot be read may well hold it."""
    try:
        with _transaction(file, "ro") as database:
            return bool(database.execute("SELECT 1 FROM runs WHERE run_uuid = ?", [run_id]).fetchone())
    except sqlite3.Error:
        return os.path.isfile(file)


def follow_move(file: Path) -> None:
    """MLflow keeps absolute paths. Point those of a moved or copied store at its own files."""
    if not (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)):
        return
    with _transaction(file) as database:
        if _former_folders(database, file):
            database.execute("BEGIN IMMEDIATE")  # of several processes, only the first may repoint
            for old in _former_folders(database, file):
                _repoint_store(database, old, file.parent)


def abandon(file: Path, run_id: str, points: Iterable[tuple[int, int]]) -> None:
    """Move the points with these steps and timestamps to curves of their own."""
    with _transaction(file) as database:
        database.executemany(
            "UPDATE OR REPLACE metrics SET key = ?1 || key "
            "WHERE run_uuid = ?2 AND timestamp = ?4 AND instr(key, ?1) != 1 "
            "AND (step = ?3 OR step < ?3 AND key LIKE 'evaluation/%')",  # one beside training comes later
            [(ABANDONED, run_id, *point) for point in points],
        )
        columns = "key, value, timestamp, step, is_nan, run_uuid"
        database.execute("DELETE FROM latest_metrics WHERE run_uuid = ?", [run_id])
        database.execute(
            f"INSERT OR REPLACE INTO latest_metrics ({columns}) "
            f"SELECT {columns} FROM metrics WHERE run_uuid = ? ORDER BY step, timestamp, value",
            [run_id],
        )


@contextmanager
def _transaction(file: Path, mode: str = "rw") -> Iterator[sqlite3.Connection]:
    connection = sqlite3.connect(f"{file.as_uri()}?mode={mode}", timeout=_LOCK_SECONDS, uri=True)
    with closing(connection), connection:
        yield connection


def _former_folders(database: sqlite3.Connection, file: Path) -> list[Path]:
    """An experiment may also keep its artifacts elsewhere on purpose, so a move has to show."""
    places = dict(database.execute("SELECT experiment_id, artifact_location FROM experiments"))
    roots = {path for place in places.values() if (path := _local(place)) and path.name == ARTIFACTS}

    def was_here(old: Path) -> bool:
        if os.path.exists(old) and old.samefile(file.parent):
            return False
        runs = (_local(place) for (place,) in database.execute("SELECT artifact_uri FROM runs"))
        return (
            os.path.exists(old / file.name)
            or (_local(places.get(0)) == old / ARTIFACTS / "0" and not os.path.exists(old / ARTIFACTS))
            or any(
                os.path.exists(_moved(run, old / ARTIFACTS, file.parent / ARTIFACTS) or "") for run in runs
            )
        )

    return [root.parent for root in roots if was_here(root.parent)]


def _repoint_store(database: sqlite3.Connection, old: Path, new: Path) -> None:
    def repoint(table: str, column: str, rule: Callable[[Path], Path | None], condition: str = "1") -> None:
        for row, place in database.execute(
            f"SELECT rowid, {column} FROM {table} WHERE {condition}"
        ).fetchall():
            if (before := _local(place)) and (after := rule(before)):
                spelt = after.as_uri() if place.startswith(_FILE) else str(after)
                database.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", [spelt, row])

    def unless_left_behind(before: Path) -> Path | None:
        after = _moved(before, old, new)
        return after if after and (os.path.exists(after) or not os.path.exists(before)) else None

    def if_it_came_along(before: Path) -> Path | None:
        """The store may lie in a folder of the project, beside that of the runs."""
        for old_root, new_root in zip([old, *old.parents], [new, *new.parents], strict=False):
            if after := _moved(before, old_root, new_root):
                return after if os.path.exists(after) else None
            if old_root.name != new_root.name:
                break
        return None

    repoint("experiments", "artifact_location", lambda before: _moved(before, old, new))
    for table, column in _ARTIFACT_COLUMNS:
        repoint(table, column, unless_left_behind)
    repoint("tags", "value", if_it_came_along, f"key = '{FOLDER_TAG}'")


def _local(place: str | None) -> Path | None:
    if place and place.startswith(_FILE):
        return Path(unquote(place.removeprefix(_FILE)))
    return Path(place) if place and os.path.isabs(place) else None


def _moved(path: Path | None, old: Path, new: Path) -> Path | None:
    return new / path.relative_to(old) if path and path.is_relative_to(old) else None
