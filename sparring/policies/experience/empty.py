"""Transitions with no rows, which give every column its shape and dtype."""

import numpy as np

from sparring.policies.experience.transitions import Transitions


def empty_transitions(
    observation: np.ndarray,
    options: int,
    memory_size: int,
    drawn_like: np.ndarray,
    extras_width: int,
    state: np.ndarray | None,
) -> Transitions:
    """observation: [0, member, width]; drawn_like, state: [0, width]"""
    members = observation.shape[1]

    def column(dtype: type, *shape: int) -> np.ndarray:
        return np.zeros((0, *shape), dtype)

    return Transitions(
        observation=observation,
        mask=column(bool, members, options),
        seat=column(np.int64, members),
        memory=column(np.float32, members, memory_size),
        action=column(drawn_like.dtype.type, members, drawn_like.shape[1]),
        log_prob=column(np.float32, members),
        extras=column(np.float32, members, extras_width),
        state=column(np.float32, 0) if state is None else state,
        reward=column(np.float32),
        sign=column(np.float32),
        next=column(np.int64),
        stream=column(np.int64),
        carried=column(bool),
        ready=column(bool),
    )
