"""What libraries keep in the home folder, for when it cannot be written, as in hardened pods."""

import os
import stat
import sys
from contextlib import suppress


def use_writable_caches() -> None:
    """numba raises on import if it can cache nowhere, and matplotlib warns and lists the fonts each time."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    beside_the_code = os.path.join(os.path.dirname(__file__), "__pycache__")
    is_served = {
        "NUMBA_CACHE_DIR": _is_writable(f"{cache}/numba") or _is_writable(beside_the_code),
        "MPLCONFIGDIR": _is_writable(f"{cache}/matplotlib") and _is_writable(f"{config}/matplotlib"),
    }
    for name in (name for name, served in is_served.items() if not served):
        if not (os.environ.get(name) and _is_writable(os.environ[name])):
            with suppress(OSError):  # nothing at all can be written, which the library then reports
                os.environ[name] = os.path.join(_private_folder(), name.lower())
    if not is_served["NUMBA_CACHE_DIR"] and (numba_config := sys.modules.get("numba.core.config")):
        numba_config.reload_config()


def provide_ray_token() -> None:
    """For a private Ray, which would otherwise write a new token into the home folder."""
    import secrets

    file = os.path.expanduser("~/.ray/auth_token")
    is_given = os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")
    if not (is_given or os.path.isfile(file) or _is_writable(os.path.dirname(file))):
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)


def _is_writable(folder: str) -> bool:
    """Whether it can be written, or made."""
    folder = os.path.abspath(folder)
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)


def _private_folder() -> str:
    """Shared by this user's processes. numba unpickles its cache, so nobody else may write there."""
    import atexit
    import shutil
    import tempfile

    folder = os.path.join(tempfile.gettempdir(), f"sparring-cache-{os.geteuid()}")
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    found = os.lstat(folder)
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o022:
        return folder
    folder = tempfile.mkdtemp(prefix="sparring-cache-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
