"""Starts or joins Ray, checks that a run fits on it, and sends it the user's code."""

from sparring.platform.cluster.capacity import Demand, check_capacity
from sparring.platform.cluster.code import connected_with_code, keeping, runtime_env_for
from sparring.platform.cluster.connection import connected, kept_private, loopback_only

__all__ = [
    "Demand",
    "check_capacity",
    "connected",
    "connected_with_code",
    "keeping",
    "kept_private",
    "loopback_only",
    "runtime_env_for",
]
