"""Has an environment of another API draw into arrays or text, and never into a window."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

MODES = ("rgb_array", "ansi")


def off_screen(
    first: Any, make: Callable[..., Any], keywords: Sequence[str]
) -> tuple[Any, Callable[[], Any]]:
    """Stand-ins for `first` and `make`, in the best mode that the environment declares, if there is one."""
    declared = (getattr(first, "metadata", None) or {}).get("render_modes") or ()
    if (mode := next((each for each in MODES if each in declared), None)) is None:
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


def frame_of(env: Any) -> Any:
    """None unless it is in one of the MODES, since `render` might else open a window or print."""
    return env.render() if getattr(_innermost(env)[0], "render_mode", None) in MODES else None


def _innermost(env: Any) -> list[Any]:
    """Without wrappers; a vector environment may hold several."""
    inner = getattr(env, "unwrapped", env)
    return [getattr(each, "unwrapped", each) for each in getattr(inner, "envs", [inner])]
