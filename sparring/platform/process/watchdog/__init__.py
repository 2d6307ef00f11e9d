"""Ends a call into an environment that does not return, or that exits.

A thread looks at the stack a few times a second, so the steps themselves cost nothing more. A call that
takes too long is interrupted. If that fails it is abandoned, and only if that cannot be done either does
the process end.
"""

from sparring.platform.process.watchdog.watch import Watchdog, watched, watching

__all__ = ["Watchdog", "watched", "watching"]
