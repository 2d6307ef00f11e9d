"""What an algorithm is told of a run: to choose its defaults, and to say which keys have no effect."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparring.envs.spaces import ObservationLayout, Space
from sparring.policies.settings import ModelSettings

GameKind = Literal["perfect", "hidden"]
"""Turns with nothing hidden; or hidden information, which includes simultaneous moves."""


@dataclass(frozen=True)
class Workload:
    """One policy's share of the environment, as a short look under random play showed it."""

    observation: Space
    action: Space
    decisions: float
    """For each step of the environment."""
    reward: float
    """The size of one decision's reward."""
    vectorised: bool
    frames: int
    seen: np.ndarray
    """Rows of some observations."""
    side: int
    """The shorter side of its largest image, as convolutions meet it; 0 if it has none."""
    is_visual: bool
    """That image is a picture, and not a board."""
    steps: int
    """How long the run is expected to be."""
    time_limit: float
    """The steps after which every episode is cut, or infinity."""
    stop: dict[str, float]
    """The limits of the run that were given, among `steps`, `episodes` and `seconds`."""
    runners: int
    learners: int
    curiosity: float
    stale_rollouts: bool = False
    """Runners may sample with older weights."""
    game: GameKind | None = None
    """None unless agents that learn compete. The rest count only in a game."""
    board: list[int] | None = None
    """[planes, height, width] of a flat observation, if the environment says."""
    episode_length: float = 1.0
    stakes: float = 1.0
    """The size of a win or a loss."""

    @property
    def row_bytes(self) -> int:
        layout = ObservationLayout(self.observation)
        return layout.width * layout.dtype.itemsize + 64

    @property
    def is_plentiful(self) -> bool:
        """Steps are cheap and there will be millions, so new ones beat more epochs over old ones."""
        return self.vectorised and self.steps >= 2_000_000


@dataclass(frozen=True)
class Situation:
    """What decides, besides its own settings, whether a key has an effect on a policy."""

    model: ModelSettings
    seats: int
    """That the policy plays."""
    team: int
    """Seats in the largest team in which it learns."""
    has_choices: bool
    """Some part of its action is discrete."""
    has_continuous_actions: bool
    has_symmetries: bool
    has_state: bool
    """The environment has a global state."""
    observes_box: bool
    observes_image: bool
    state_has_image: bool
    standardises: bool
    """Its network scales some number of the observation or the state."""
    decisions: int
    """In each round."""
    stale_rollouts: bool
    """Runners may sample with older weights."""
    shaped: bool
    warm_started: bool
