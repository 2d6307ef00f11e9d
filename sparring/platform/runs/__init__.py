"""Run folders: where a run's config, metrics and checkpoints are kept."""

from sparring.platform.runs.folder import RunFolder

__all__ = ["RunFolder"]
