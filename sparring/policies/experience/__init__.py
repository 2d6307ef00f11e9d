"""Experience: linked transitions, replay, and minibatches of them."""

from sparring.policies.experience.batch import Batch, Inputs
from sparring.policies.experience.transitions import Transitions

__all__ = ["Batch", "Inputs", "Transitions"]
