"""Whether a network gains from tapes."""

from sparring.platform.config import Stop
from sparring.policies.settings import ModelSettings


def choose_compile(stop: Stop, model: ModelSettings, updates: float) -> bool:
    """A tape saves a fixed time on each operation. The user's own code may do what no tape can repeat."""
    return not (model.conv or model.network)
