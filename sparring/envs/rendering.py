"""Has an environment of another API draw into arrays or text, and into a window only for a person."""

import io
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stdout, suppress
from typing import Any
from unittest.mock import patch

MODES = ("rgb_array", "ansi")


def off_screen(
    first: Any, make: Callable[..., Any], keywords: Sequence[str], for_a_person: bool
) -> tuple[Any, Callable[[], Any]]:
    """Stand-ins for `first` and `make`, in the best mode that the environment declares, if there is one."""
    declared = (getattr(first, "metadata", None) or {}).get("render_modes") or ()
    if (
        mode := next((each for each in MODES[:: -1 if for_a_person else 1] if each in declared), None)
    ) is None:
        return first, make
    if hasattr(first, "close"):
        first.close()

    def make_in_mode() -> Any:
        env = make(render_mode=mode) if "render_mode" in keywords else make()
        for each in _innermost(env):
            with suppress(AttributeError):  # it may be a property
                each.render_mode = mode
        return env

    return make_in_mode(), make_in_mode


def frame_of(env: Any, for_a_person: bool = False) -> Any:
    """Outside the MODES, `render` might open a window or print, so it is called only for a person."""
    inner = _innermost(env)[0]
    if (mode := getattr(inner, "render_mode", None)) in MODES and not for_a_person:
        return env.render()
    if not for_a_person or not hasattr(env, "render"):
        return None
    # Only for this call, since in that mode many environments also draw in each step.
    shows = mode is None and "human" in (getattr(inner, "metadata", None) or {}).get("render_modes", ())
    with (
        patch.object(inner, "render_mode", "human", create=True) if shows else nullcontext(),
        redirect_stdout(io.StringIO()) as printed,
    ):
        try:
            frame = env.render()
        except NotImplementedError:
            return None
    return frame if frame is not None else printed.getvalue() or ("" if shows or mode == "human" else None)


def _innermost(env: Any) -> list[Any]:
    """Without wrappers; a vector environment may hold several."""
    inner = getattr(env, "unwrapped", env)
    return [getattr(each, "unwrapped", each) for each in getattr(inner, "envs", [inner])]
