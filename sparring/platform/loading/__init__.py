"""Finds a run or its policy from what the user typed: a folder, a URI or an MLflow run."""

from sparring.platform.loading.locate import find_policy, find_run, locate_policy

__all__ = ["find_policy", "find_run", "locate_policy"]
