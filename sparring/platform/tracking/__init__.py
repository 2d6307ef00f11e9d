"""MLflow, from a process of its own: nothing that it does, or fails to do, can slow training."""

from sparring.platform.tracking.store import store_uri
from sparring.platform.tracking.tracker import Tracker, head_start, store_of

__all__ = ["Tracker", "head_start", "store_of", "store_uri"]
