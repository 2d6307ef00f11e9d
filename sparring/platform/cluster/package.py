"""A file or folder as Ray uploads it, measured before it is read."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ray._private.runtime_env import packaging

from sparring.errors import InputError

LARGEST_SHOWN = 5
_SILENT = logging.Logger(__name__, logging.CRITICAL)


class _TooLarge(Exception):
    pass


@dataclass(frozen=True)
class Package:
    path: Path
    excludes: list[str]
    """Patterns as in .gitignore, besides those of the folder's own .gitignore and .rayignore."""
    keeps_its_name: bool = False
    """Whether the folder itself is imported, and not what lies in it."""

    @cached_property
    def sizes(self) -> dict[Path, int]:
        """Bytes of each file that would be sent, and 0 for each folder."""
        sizes: dict[Path, int] = {}
        self._walk(sizes.__setitem__)
        return sizes

    def holds_at_most(self, most: int) -> bool:
        """Gives up early, since the folder may be huge."""

        def add(_: Path, size: int) -> None:
            nonlocal most
            most -= max(size, 4096)
            if most < 0:
                raise _TooLarge

        try:
            self._walk(add)
        except _TooLarge, OSError:
            return False
        return True

    def upload(self) -> str:
        """Returns its URI."""
        try:
            if sum(self.sizes.values()) >= packaging.GCS_STORAGE_MAX_SIZE:
                raise InputError(self._too_large())
            if self.path.is_dir():
                uri = packaging.get_uri_for_directory(str(self.path), True, self.excludes)
            else:
                uri = packaging.get_uri_for_file(str(self.path))
            # The hash covers only what the folder holds, so two layouts of it would share a URI.
            uri = uri.replace(".zip", f"_{self.path.name}.zip") if self.keeps_its_name else uri
            with tempfile.TemporaryDirectory() as scratch:
                packaging.upload_package_if_needed(
                    uri, scratch, str(self.path), True, self.keeps_its_name, self.excludes
                )
        except InputError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"{self.path} cannot be sent to the cluster: {error}") from None
        return uri

    def _too_large(self) -> str:
        totals: Counter[str] = Counter()
        for file, size in self.sizes.items():
            top, *below = file.relative_to(self.path).parts or [file.name]
            totals[top + "/" * bool(below)] += size
        largest = ", ".join(
            f"{name} ({_mib(size)})" for name, size in totals.most_common(LARGEST_SHOWN) if size
        )
        return (
            f"{self.path} cannot be sent to the cluster: it holds {_mib(totals.total())}, and Ray takes "
            f"{_mib(packaging.GCS_STORAGE_MAX_SIZE)}. The largest in it: {largest}. "
            "List what the actors do not need in a file .rayignore there."
        )

    def _walk(self, visit: Callable[[Path, int], None]) -> None:
        def measure(path: Path) -> None:
            visit(path, path.stat().st_size if path.is_file() else 0)

        excluded = [packaging._get_excludes(self.path, self.excludes)]
        packaging._dir_travel(self.path, excluded, measure, include_gitignore=True, logger=_SILENT)


def _mib(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB"
