"""Spaces as plain data, and how their values become flat rows."""

from sparring.envs.spaces.actions import ActionLayout
from sparring.envs.spaces.observations import ObservationLayout, Slot
from sparring.envs.spaces.space import UNBOUNDED, Path, Space

__all__ = ["UNBOUNDED", "ActionLayout", "ObservationLayout", "Path", "Slot", "Space"]
