"""How a function of tensors runs: eagerly in torch, or replayed from a tape."""

from sparring.policies.executors.executor import EAGER, Executor, as_tensors, round_up

__all__ = ["EAGER", "Executor", "as_tensors", "round_up"]
