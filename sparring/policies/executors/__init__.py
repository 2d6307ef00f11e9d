"""How a function of tensors runs: eagerly in torch, or replayed from a tape or a CUDA graph."""

from sparring.policies.executors.device_column import DeviceColumn
from sparring.policies.executors.executor import EAGER, Executor, round_up
from sparring.policies.executors.transfers import as_arrays, as_tensors, stacked

__all__ = ["EAGER", "DeviceColumn", "Executor", "as_arrays", "as_tensors", "round_up", "stacked"]
