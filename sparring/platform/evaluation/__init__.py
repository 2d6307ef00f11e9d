"""Measuring policies by playing them."""

from sparring.platform.evaluation.games import (
    EVALUATION,
    check,
    first_episodes,
    make_evaluation_env,
    sampler_for,
    sides_of,
)
from sparring.platform.evaluation.scores import evaluate

__all__ = [
    "EVALUATION",
    "check",
    "evaluate",
    "first_episodes",
    "make_evaluation_env",
    "sampler_for",
    "sides_of",
]
