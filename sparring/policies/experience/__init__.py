"""Experience: the table of linked decisions, replay, and views through the links."""

from sparring.policies.experience.batch import Batch, Inputs
from sparring.policies.experience.transitions import Transitions

__all__ = ["Batch", "Inputs", "Transitions"]
