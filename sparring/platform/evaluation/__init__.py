"""Measuring policies by playing them."""

from sparring.platform.evaluation.cutoff import Cutoff
from sparring.platform.evaluation.games import (
    EVALUATION,
    check,
    make_evaluation_env,
    sampler_for,
    sides_of,
)
from sparring.platform.evaluation.scores import evaluate

__all__ = [
    "EVALUATION",
    "Cutoff",
    "check",
    "evaluate",
    "make_evaluation_env",
    "sampler_for",
    "sides_of",
]
