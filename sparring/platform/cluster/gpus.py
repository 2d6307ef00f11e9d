"""Ray hides other GPUs from an actor that has reserved some, but none from one that has reserved none."""

import os

import ray
from ray._private.worker import global_worker


def may_use_gpu() -> bool:
    """A driver may use its machine's. An actor or a task may use only what it has reserved."""
    return global_worker.mode != ray.WORKER_MODE or bool(ray.get_gpu_ids())


def hide_unreserved_gpus() -> None:
    """In an actor of a sweep, also from the user's own code. CUDA reads this when it is first used."""
    if not may_use_gpu() and ray.util.get_current_placement_group():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
