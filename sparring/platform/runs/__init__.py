"""Run folders: where a run's config, metrics and checkpoints are kept, and how they are found again."""

from sparring.platform.runs.folder import RunFolder
from sparring.platform.runs.locate import find_policy, find_run, locate_policy

__all__ = ["RunFolder", "find_policy", "find_run", "locate_policy"]
