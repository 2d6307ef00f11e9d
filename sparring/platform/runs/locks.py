"""Locks that give a folder one writer. Both kinds are released soon after their holder is killed."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from sparring.errors import InputError

RENEW_SECONDS = 2.0
"""How often a lease is renewed. It lapses after `MISSED_RENEWALS`."""
MISSED_RENEWALS = 8


def _taken(path: object) -> InputError:
    return InputError(f"Another process is writing {path}. Stop it first, or choose another `output`.")


@contextmanager
def file_lock(file: Path) -> Iterator[None]:
    """The operating system releases it when its holder dies."""
    try:
        held = FileLock(file).acquire(timeout=1)
    except Timeout:
        raise _taken(file.parent) from None
    except OSError as error:
        raise InputError(f"Cannot write to {file.parent}: {error.strerror}.") from None
    with held:
        yield


class Lease:
    """A lock for stores that have none: a file that its holder keeps changing.

    Others watch for the change, so no two clocks need agree.
    """

    def __init__(self, path: str, read: Callable[[], bytes | None], write: Callable[[bytes], None]) -> None:
        self._path, self._read, self._write = path, read, write
        self._holder = uuid.uuid4().hex.encode()
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        claim, lapses = self._read(), time.monotonic() + MISSED_RENEWALS * RENEW_SECONDS
        while claim and time.monotonic() < lapses:
            time.sleep(RENEW_SECONDS / 4)
            earlier, claim = claim, self._read()
            if claim and claim != earlier:
                raise _taken(self._path)
        self._renew()
        time.sleep(RENEW_SECONDS / 4)  # of two that claim at once, the later write wins
        self.confirm()
        self._renewer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(OSError):  # it lapses anyway
            if not self._lost():
                self._write(b"")

    def confirm(self) -> None:
        """Raise if another process took over, as it may after this one was cut off for a while."""
        if self._lost():
            raise _taken(self._path)

    def _lost(self) -> bool:
        claim = self._read()
        return bool(claim and not claim.startswith(self._holder))

    def _renew(self) -> None:
        self._write(b"%b %d" % (self._holder, time.monotonic_ns()))

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(OSError):  # the store may be back for the next renewal
                if self._lost():
                    return
                self._renew()
