"""Whole runs: a run folder, metrics, evaluation and checkpoints around the Algorithm."""

from sparring.imports import importing_libraries

with importing_libraries():
    from sparring.platform.training.run import Run
    from sparring.platform.training.signals import Interrupted
    from sparring.platform.training.start import resume, train

__all__ = ["Interrupted", "Run", "resume", "train"]
