"""The batched environment behind the twins of mpe2's tasks, which differ in bodies and rewards."""

import itertools
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparring.envs.builtin.arguments import check_openings, flag, whole_number
from sparring.envs.builtin.physics import EVERYTHING, Bodies, Sight, move, observe
from sparring.envs.canvas import BLUE, GREEN, GREY, RED, Canvas
from sparring.envs.protocol import BatchedEnv, EnvSpec, Group, Request
from sparring.envs.spaces import Space

MOST_BODIES = 1000
"""Of each kind."""
DIRECTIONS = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]], np.float32)
VIEW, MARKER_RADIUS = 1.4, 0.05
"""How far from the centre a picture reaches at least, and the size in it of a landmark that is not solid."""


@dataclass(frozen=True)
class Scene:
    teams: tuple[tuple[str, ...], ...]
    """Seats are in this order."""
    landmarks: int
    landmark_range: float
    """How far along each axis a landmark may lie from the centre."""
    bodies: Bodies
    sight: Sight
    widths: Sequence[int]
    """Of each seat's observation."""


def neighbours(name: str, value: object) -> int:
    return EVERYTHING if value is None else whole_number(name, value, 1, MOST_BODIES)


class ParticleEnv(BatchedEnv):
    def __init__(
        self,
        request: Request,
        scene: Scene,
        max_cycles: int,
        continuous_actions: bool,
        terminate_on_success: bool,
    ) -> None:
        self._scene = scene
        self._max_cycles = whole_number("max_cycles", max_cycles, 1, 10**9)
        self._continuous = flag("continuous_actions", continuous_actions)
        self._terminate_on_success = flag("terminate_on_success", terminate_on_success)
        check_openings(request.openings, self._max_cycles)
        super().__init__(_spec(scene, self._continuous), request)
        copies, agents = self.acting.shape
        self.position = np.zeros((copies, agents + scene.landmarks, 2))
        self.velocity = np.zeros((copies, agents, 2))
        self._cycles = np.zeros(copies, np.int64)
        self._every_copy = np.arange(copies)
        self._rng = np.random.default_rng(request.seed)

    @abstractmethod
    def _score(self, position: np.ndarray, reward: np.ndarray) -> np.ndarray:
        """Write each seat's reward, and return in which copies the task is achieved."""

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def reset(self) -> None:
        self.acting[:] = True
        self._restart(self._every_copy)
        self._observe(self._every_copy, self.observation, self.state)

    def step(self, actions: Sequence[np.ndarray]) -> None:
        move(self._scene.bodies, self.position, self.velocity, self._steering(np.concatenate(actions, 1)))
        self._cycles += 1
        achieved = self._score(self.position, self.reward) & self._terminate_on_success
        np.logical_or(achieved, self._cycles >= self._max_cycles, out=self.done)
        self.terminated[:] = achieved[:, None]
        self.truncated[:] = (self.done & ~achieved)[:, None]
        ended = np.flatnonzero(self.done)
        if len(ended):
            self.keep_final_frame()
            self._observe(ended, self.final_observation, self.final_state)
            self._restart(ended)
        self._observe(self._every_copy, self.observation, self.state)

    def render(self) -> np.ndarray:
        scene, position = self._scene, self.position[0]
        reach = max(VIEW, np.abs(position).max() + 0.1)
        canvas, palette = Canvas(2 * reach, 2 * reach), (RED, GREEN) if scene.teams[1:] else (BLUE,)
        colours = [colour for team, colour in zip(scene.teams, palette, strict=True) for _ in team]
        colours += [GREY] * scene.landmarks
        radii = [*scene.bodies.radius, *[MARKER_RADIUS] * scene.landmarks]
        for (x, y), radius, colour in zip(position, radii, colours, strict=False):
            canvas.disc(reach + x, reach - y, radius, colour)
        return canvas.pixels()

    def _steering(self, actions: np.ndarray) -> np.ndarray:
        if self._continuous:
            return actions.clip(0, 1) @ DIRECTIONS
        return DIRECTIONS.take(actions[..., 0], axis=0)

    def _observe(self, copies: np.ndarray, observations: list[np.ndarray], state: np.ndarray) -> None:
        for group, out in zip(self.spec.groups, observations, strict=True):
            observe(self._scene.sight, self.position, self.velocity, copies, group.seats[0], out)
        if self.request.state:
            np.concatenate([out.reshape(len(out), -1) for out in observations], axis=1, out=state)

    def _restart(self, copies: np.ndarray) -> None:
        position = self._rng.uniform(-1, 1, (len(copies), *self.position.shape[1:]))
        position[:, len(self.spec.agents) :] *= self._scene.landmark_range
        self.position[copies], self.velocity[copies], self.opening_reward[copies] = position, 0, 0
        moves = self._cycles[copies] = self._rng.integers(*self.request.openings, len(copies), endpoint=True)
        for played in range(moves.max()):
            self._move_at_random(copies[moves > played])

    def _move_at_random(self, copies: np.ndarray) -> None:
        position, velocity, reward = self.position[copies], self.velocity[copies], self.reward[copies]
        actions: np.ndarray
        if self._continuous:
            actions = self._rng.random((*reward.shape, len(DIRECTIONS)), np.float32)
        else:
            actions = self._rng.integers(len(DIRECTIONS), size=(*reward.shape, 1))
        move(self._scene.bodies, position, velocity, self._steering(actions))
        self._score(position, reward)
        self.position[copies], self.velocity[copies] = position, velocity
        self.opening_reward[copies] += reward


def _spec(scene: Scene, continuous: bool) -> EnvSpec:
    agents = tuple(itertools.chain(*scene.teams))
    action = Space.box(0, 1, (len(DIRECTIONS),)) if continuous else Space.discrete(len(DIRECTIONS))
    groups = tuple(
        Group(tuple(seats), Space.box(-np.inf, np.inf, (width,)), action)
        for width, seats in itertools.groupby(range(len(agents)), scene.widths.__getitem__)
    )
    state = Space.box(-np.inf, np.inf, (sum(scene.widths),))
    return EnvSpec(agents, groups, state, scene.teams, vectorised=True)
