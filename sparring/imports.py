"""Importing: heavy libraries, and what a config names as `module:name` or `path/file.py:Name`."""

import gc
import hashlib
import importlib
import importlib.util
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from sparring.errors import EnvError, InputError, did_you_mean
from sparring.isolation import lasting

SENT_CODE = "SPARRING_SENT_CODE"
"""A variable that is set for actors which run on a copy of the user's code."""
_UNNAMED_FILE = "user_file_"


@contextmanager
def without_collecting() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def importing_libraries() -> Iterator[None]:
    """For torch and RLlib, where searching for garbage takes a fifth of the time and finds none."""
    with without_collecting():
        yield
        if not gc.get_freeze_count():
            # Together these make every object old, so the next searches of the young are short.
            gc.freeze()
            gc.unfreeze()


@contextmanager
def loading_libraries() -> Iterator[None]:
    """For a command's heavy imports. They are never searched for garbage, which saves a second at exit.

    The user's code must be loaded later, so that its objects are still finalised.
    """
    with without_collecting():
        yield
        gc.freeze()


@contextmanager
def exit_as_error(who: str) -> Iterator[None]:
    """`sys.exit` in the user's code is a failure, whatever its status. In a signal's handler it is meant."""
    try:
        yield
    except SystemExit as stop:
        handlers = {getattr(signal.getsignal(each), "__code__", None) for each in signal.valid_signals()}
        if any(frame.f_code in handlers for frame, _ in traceback.walk_tb(stop.__traceback__)):
            raise
        place = "".join(traceback.format_tb(stop.__traceback__, limit=-3)).rstrip()
        raise EnvError(f"{who} called sys.exit({stop.code!r}), at:\n{place}") from None


class CodeName(str):
    """The `module:name` of a class or function. It holds the code too, if no import leads there."""

    code: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return (CodeName, (str(self),)) if self.code is None else (holding, (str(self), self.code))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


_given: dict[str, tuple[Any, list[type]]] = {}
"""By name: the code that was last given under it, and the classes that had that name by then."""


def name_of(code: Any) -> CodeName:
    name = f"{code.__module__}:{code.__qualname__}"
    is_importable = not is_local(name) and _loaded(name) is code and not name.startswith(_UNNAMED_FILE)
    return CodeName(name) if is_importable else holding(name, code)


def holding(name: str, code: Any) -> CodeName:
    """From now on, this process also finds the code by that name alone."""
    if _given.get(name, [None])[0] is not code:
        _given[name] = code, _classes_named(name)
    held = CodeName(name)
    held.code = code
    return held


def portable(name: str) -> str:
    """The name, ready to be sent to an actor. Nothing is imported."""
    if not is_local(name) or getattr(name, "code", None) is not None:
        return name
    return name if (code := _defined_here(name)) is None else holding(name, code)


def is_local(name: str) -> bool:
    """Whether it was defined in a script, a notebook or a function, where no import leads."""
    return name.startswith(("__main__:", _UNNAMED_FILE)) or "<locals>" in name


def short_name(name: str) -> str:
    """`path/file.py:Class` is Class."""
    return name.rpartition(":")[2].rpartition(".")[2]


def _loaded(name: str) -> Any:
    module, _, path = name.rpartition(":")
    return reduce(lambda owner, part: getattr(owner, part, None), path.split("."), sys.modules.get(module))


def _defined_here(name: str) -> Any:
    """What the script now calls so; else the class that was last given, or defined anew since."""
    if (found := _loaded(name)) is not None:
        return found
    given, known = _given.get(name, (None, []))
    return next((each for each in reversed(_classes_named(name)) if each not in known), given)


def _classes_named(name: str) -> list[type]:
    """Those with one base come in the order of their definition."""
    classes, seen = [object], {id(object)}
    for each in classes:
        new = [kind for kind in type.__subclasses__(each) if id(kind) not in seen]
        seen.update(map(id, new))
        classes += new
    module, _, path = name.rpartition(":")
    named = [each for each in classes if each.__qualname__ == path and each.__module__ == module]
    # Each time that cloudpickle loads a class which it knows, it leaves an empty one of that name behind.
    return [each for each in named if "__static_attributes__" in vars(each)]


def import_object(reference: str) -> Any:
    """An InputError if it is not there. What the user's module raises as it loads passes through."""
    if (held := getattr(portable(reference), "code", None)) is not None:
        return held
    if is_local(reference):
        raise InputError(
            f"{reference} was defined in a script, a notebook or a function, and this process lacks it. "
            "Call Sparring from Python, once the script has defined or imported it again under that name."
        )
    where, _, name = reference.rpartition(":")
    if not where or not name:
        raise InputError(f'"{reference}" must have the form module:name or path/file.py:Name.')
    _make_importable(Path.cwd())
    with exit_as_error(f"Importing {where}"):
        found: Any = _import_file(where) if where.endswith(".py") else import_module(where)
    for part in name.split("."):
        if not hasattr(found, part):
            raise InputError(f'{where} has no "{name}".{did_you_mean(part, dir(found))}')
        found = getattr(found, part)
    return found


def import_subclass[Base](
    reference: str, base: type[Base], key: str, check: Callable[[type[Base]], None] | None = None
) -> type[Base]:
    """The user's own class, which the config names under `key`."""
    found = import_object(reference)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{key}: {reference} must be a subclass of {base.__module__}.{base.__name__}.")
    if check:
        check(found)
    if lacking := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{key}: {reference} must define {', '.join(lacking)}.")
    return found


def import_module(name: str) -> ModuleType:
    """Import by dotted name, from the working folder too."""
    if not all(name.split(".")) or "/" in name:
        raise InputError(f'"{name}" is neither a module\'s name nor a path that ends in .py.')
    _make_importable(Path.cwd())
    try:
        with nullcontext() if name in sys.modules else lasting():
            return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        hint = did_you_mean(name, (file.stem for file in Path.cwd().glob("*.py")))
        raise InputError(f'No module "{name}" is installed or lies in {Path.cwd()}.{hint}') from None


def _import_file(location: str) -> ModuleType:
    path = Path(location).expanduser().resolve()
    if not path.is_file() and SENT_CODE in os.environ:
        path = _sent_copy_of(path)
    if not path.is_file():
        hint = did_you_mean(path.name, (file.name for file in path.parent.glob("*.py")))
        raise InputError(f"There is no file {path}.{hint}")
    # A file in a package is imported as part of it, so that its relative imports work.
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    _make_importable(root)
    _make_importable(path.parent)
    parts = path.relative_to(root).with_suffix("").parts
    if all(part.isidentifier() for part in parts) and _leads_to(parts[0], root):
        return import_module(".".join(parts))

    # Its name is taken by another module, or is none that `import` accepts.
    name = f"{_UNNAMED_FILE}{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            with lasting():
                spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _sent_copy_of(path: Path) -> Path:
    """The copies lie on the import path. The one that shares most of the path's end is meant."""
    copies = (Path(folder, *path.parts[start:]) for start in range(1, len(path.parts)) for folder in sys.path)
    return next((copy.resolve() for copy in copies if copy.is_file()), path)


def _leads_to(name: str, folder: Path) -> bool:
    """Whether `import name` finds the module or package of that name in this folder."""
    spec = None if name == "__main__" else importlib.util.find_spec(name)
    origin = spec and spec.origin and Path(spec.origin).resolve()
    return origin in (folder / f"{name}.py", folder / name / "__init__.py")


def _make_importable(folder: Path) -> None:
    # Last, so that a user's random.py or envs/ cannot stand in for a library that is loaded later.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
