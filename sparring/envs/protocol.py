"""The batched protocol: every environment is vectorised, as arrays over B copies and A seats.

A copy is one sub-environment, and a seat is the index of an agent.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from sparring.envs.spaces import ActionLayout, ObservationLayout, Space

MASK_KEY = "action_mask"
MaskSource = Literal["observation", "info", "method"]
GOAL_KEYS = ("achieved_goal", "desired_goal")
Frame = np.ndarray | str
"""An image, [height, width, colour], or text."""
HIDES = "it has hidden information, which a copy of its state would reveal."


@dataclass(frozen=True)
class Group:
    """Seats with equal spaces. A mask that comes in the observation is not part of its space."""

    seats: tuple[int, ...]
    observation: Space
    action: Space
    mask: MaskSource | None = None
    mask_by_key: bool = field(default=False, compare=False)
    """The environment gives its masks as dicts, so their order does not matter."""


@dataclass(frozen=True)
class Symmetry:
    """A position is as good as `row[observation]`, where action `i` does what `action[i]` did."""

    observation: tuple[int, ...]
    action: tuple[int, ...]


@dataclass(frozen=True)
class EnvSpec:
    agents: tuple[str, ...]
    """Agent ids as text, by seat."""
    groups: tuple[Group, ...]
    state: Space | None = None
    teams: tuple[tuple[str, ...], ...] | None = None
    negamax: bool = False
    """Two seats that move one at a time, though one may move twice; zero sum; nothing hidden."""
    hidden_information: bool = False
    """It says so of itself, or its library does."""
    perfect_information: bool = False
    """Likewise. Of a game that has neither, nothing is known."""
    board: tuple[int, int, int] | None = None
    """The planes, height and width of the board that a flat observation holds."""
    plays_openings: bool = False
    """It is known to honour `Request.openings`."""
    unsearchable: str | None = "it is neither OpenSpiel's nor a PettingZoo AEC environment."
    """Why tree search cannot play on its `live_states`, or None if it can."""
    symmetries: tuple[Symmetry, ...] = ()
    """Besides the identity."""
    vectorised: bool = False
    """One more copy costs next to nothing, as in a compiled environment."""
    frames: int = 1
    """The observation's first axis is this many latest frames, oldest first; an episode starts
    with its first frame repeated."""
    clip_rewards: bool = False
    """Learn from the sign of each reward, as is usual for Atari."""
    walked_game: str | None = None
    """OpenSpiel's name of the game, if it is small enough for its whole game tree to have been built."""
    metrics: tuple[tuple[str, str], ...] = ()
    """Numbers that it reports and every run should follow, each with how it is reduced over an episode."""
    own_actions: tuple[Space, ...] = ()
    """By seat, if any action has several parts: its space with the keys in the environment's own order."""

    @cached_property
    def _places(self) -> dict[int, tuple[int, int]]:
        return {seat: (g, k) for g, group in enumerate(self.groups) for k, seat in enumerate(group.seats)}

    def place_of(self, seat: int) -> tuple[int, int]:
        """The index of a seat's group, and its own within that group."""
        return self._places[seat]

    def group_of(self, seat: int) -> Group:
        return self.groups[self._places[seat][0]]

    def actions_of(self, seat: int) -> ActionLayout:
        return ActionLayout(self.group_of(seat).action, self.own_actions[seat] if self.own_actions else None)

    def own_actions_of(self, agents: Sequence[str]) -> tuple[Space, ...]:
        """For a policy that plays these agents. One that is absent here is taken to be like another."""
        known = dict(zip(self.agents, self.own_actions, strict=False))
        present = [known[agent] for agent in agents if agent in known]
        return tuple(known.get(agent, present[0]) for agent in agents) if present else ()


@dataclass(frozen=True)
class Request:
    """What the caller needs of a batch, besides the environment's own arguments."""

    copies: int = 1
    seed: int = 0
    """Every copy's seed is derived from it, so that different seeds share no copy."""
    state: bool = False
    """Keep the global state up to date, if there is one."""
    metrics: tuple[str, ...] = ()
    """Keys to pick from `info`, with dots between those of nested dicts."""
    openings: tuple[int, int] = (0, 0)
    """Each episode starts after a number of random legal moves, drawn from this inclusive range."""
    render: bool = False
    """`render` will be called."""
    for_a_person: bool = False
    """It renders in a terminal: text is better than an image, and printing or a window will do."""


class BatchedEnv(ABC):
    """`reset` and `step` overwrite the arrays below in place. A copy whose episode ends is reset
    within the same `step`, so that its seats are `acting` again. A vector environment may instead
    leave it idle for one step, with no seat acting; that step pays nothing and is not counted.
    `request.copies` is the true number of copies, which a vector environment fixes itself.
    """

    render_fps: float = 10

    def __init__(self, spec: EnvSpec, request: Request) -> None:
        self.spec, self.request = spec, request
        copies, seats = request.copies, len(spec.agents)

        def observations() -> list[np.ndarray]:
            return [ObservationLayout(g.observation).empty(copies, len(g.seats)) for g in spec.groups]

        def masks() -> list[np.ndarray]:
            widths = [ActionLayout(g.action).mask_width if g.mask else 0 for g in spec.groups]
            return [
                np.ones((copies, len(g.seats), w), bool) for g, w in zip(spec.groups, widths, strict=True)
            ]

        def state() -> np.ndarray:
            if request.state and spec.state:
                return ObservationLayout(spec.state).empty(copies)
            return np.zeros((copies, 0), np.float32)

        # What the next step starts from. Observations and masks are by group, as
        # [copy, seat of the group, width], and count only where the seat is acting.
        self.acting = np.zeros((copies, seats), bool)
        self.observation, self.mask, self.state = observations(), masks(), state()

        # What the last step did. A seat gets its reward whether or not it acted, and one that acts again
        # after it ended starts a new trajectory. Termination takes precedence over truncation. When `done`,
        # every seat that took part has ended.
        self.reward = np.zeros((copies, seats), np.float64)
        self.terminated = np.zeros((copies, seats), bool)
        self.truncated = np.zeros((copies, seats), bool)
        self.done = np.zeros(copies, bool)
        self.info = np.full((copies, len(request.metrics)), np.nan)
        """The requested numbers: the mean over the agents that reported one in this step, or NaN."""

        # What a seat saw as it was truncated, before any reset; they count only for those seats.
        self.final_observation, self.final_mask, self.final_state = observations(), masks(), state()

        self.final_mover = np.full(copies, -1)
        """For negamax: whose turn it was at a truncation, or -1 for the seat that did not just move."""

        self.opening_reward = np.zeros((copies, seats), np.float64)
        """Each seat's reward from the random opening moves of the current episode."""
        self.final_frame: Frame | None = None
        """With `request.render`: how the first copy looked as its last episode ended."""

    @abstractmethod
    def reset(self) -> None:
        """Start an episode in every copy."""

    @abstractmethod
    def step(self, actions: Sequence[np.ndarray]) -> None:
        """Take action rows by group, [copy, seat of the group, width]; only acting seats count."""

    def reseed(self, seed: int) -> None:  # noqa: B027  (optional)
        """Let this seed alone decide how the next `reset` starts, so that two games can share a start."""

    def render(self) -> Frame | None:
        """The first copy as it stands, if the environment can draw it."""
        return None

    def render_for(self, seat: int) -> Frame | None:
        """The same, without what is hidden from this seat, if the environment can leave that out."""
        return self.render()

    def action_names(self, seat: int, actions: list[int]) -> list[str]:
        """Of a seat's Discrete actions, counted from 0, as the first copy stands."""
        first = int(self.spec.actions_of(seat).low[0])
        return [str(first + action) for action in actions]

    def live_states(self, copies: Sequence[int]) -> list[Any]:
        """Unless it is `unsearchable`: these copies as the game's own objects, which must not be changed."""
        raise NotImplementedError

    def keep_final_frame(self, copy: int = 0) -> None:
        """For `step` to call once the copy's `done` is known, and before it is reset."""
        if self.request.render and copy == 0 and self.done[0]:
            self.final_frame = self.render()

    def report(self, key: str, values: np.ndarray) -> None:
        """Write each copy's number into `info`, if it was asked for."""
        if key in self.request.metrics:
            self.info[:, self.request.metrics.index(key)] = values

    def info_keys(self) -> set[str]:
        """The names that `metrics` could pick from the latest step's `info`. Only for messages."""
        return {name for name, _ in self.spec.metrics}

    def attribute(self, name: str) -> Any:
        """What the environment itself has under this name, such as `P` or `compute_reward`, or None."""
        return getattr(self, name, None)

    def close(self) -> None:  # noqa: B027  (most environments hold nothing)
        """Release what the copies hold."""
