"""Finds the call of the user's code in a stack, whether that is live or was dumped by faulthandler."""

import re
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import FrameType
from typing import NamedTuple

CALLERS = ("sparring.envs", "sparring.imports", "sparring.platform.rollout", "sparring.platform.planning")
"""The modules from which environments and scripted opponents are called."""
METHODS = ("reset", "render", "close")
"""Those of a BatchedEnv that any module calls."""
NATIVE_CALLERS = ("sparring.envs.adapters", "sparring.envs.factories", "sparring.envs.rendering")
"""They compute little themselves, so if one stays on top of the stack, it is waiting for native code."""
COMPILERS = ("numba", "torch")
DEBUGGERS = re.compile(r"(^|\.)(bdb|i?pdb|pudb|debugpy|_?pydevd\w*|IPython\.terminal\.embed)(\.|$)")
IMPORT_SECONDS = 60


class StackEntry(NamedTuple):
    """One frame of a stack."""

    module: str
    function: str
    file: str
    line: int | None
    frame: FrameType | None = None

    @property
    def name(self) -> str:
        return self.function.rpartition(".")[2]


def live_stack(top: FrameType) -> list[StackEntry]:
    return [
        StackEntry(
            frame.f_globals.get("__name__") or "",
            frame.f_code.co_qualname,
            frame.f_code.co_filename,
            line,
            frame,
        )
        for frame, line in traceback.walk_stack(top)
    ][::-1]


def dumped_stack(dump: str, thread: int) -> list[StackEntry]:
    section = re.search(rf"0x0*{thread:x} .*\n((?:  .*\n)*)", dump)
    frames = re.findall(r'File "(.*)", line (\d+) in (.*)', section[1] if section else "")
    return [
        StackEntry(_module_of(file), function, file, int(line)) for file, line, function in reversed(frames)
    ]


def _module_of(file: str) -> str:
    path = Path(file.removeprefix("<frozen ").removesuffix(".py"))
    package = Path(__file__).parents[3]
    if path.is_relative_to(package):
        return ".".join(path.relative_to(package.parent).parts)
    # Only a library's top-level name matters, wherever it is installed.
    below = re.sub(rf".*-packages/|{re.escape(sysconfig.get_path('stdlib'))}/", "", str(path))
    return below.replace("/", ".")


def outside_call(stack: Sequence[StackEntry]) -> Sequence[StackEntry]:
    """The stack from where Sparring called an environment. Empty if it did not, or under a debugger."""
    if any(DEBUGGERS.search(entry.module) or entry.function == "_Watch.on_signal" for entry in stack):
        return []
    inside = reached = False
    for depth, entry in enumerate(stack):
        package = entry.module.partition(".")[0]
        if package == "sparring":
            inside, reached = True, reached or entry.module.startswith(CALLERS)
        elif reached or (inside and entry.name in METHODS):
            return [] if package in COMPILERS else stack[depth:]
    return stack[-1:] if stack and stack[-1].module.startswith(NATIVE_CALLERS) else []


def limit_of(call: Sequence[StackEntry], timeout: float) -> float:
    return max(timeout, IMPORT_SECONDS) if call[0].module.startswith("importlib") else timeout


def report_on(env: str, call: Sequence[StackEntry], limit: float) -> str:
    name = "a native call" if call[0].module.startswith("sparring.") else call[0].function
    lines = traceback.format_list([(entry.file, entry.line or 0, entry.name, None) for entry in call])
    return (
        f'The environment "{env}" timed out: {name} did not return within {limit:g} seconds '
        f"(resources.env_timeout). It was at:\n{''.join(lines).rstrip()}"
    )
