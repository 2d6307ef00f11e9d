"""A point with four equally good goals (Haarnoja et al. 2017): a soft policy should visit them all."""

from collections.abc import Sequence

import numpy as np

from sparring.envs.builtin.arguments import check_openings
from sparring.envs.canvas import GREEN, RED, Canvas
from sparring.envs.protocol import BatchedEnv, EnvSpec, Group, Request
from sparring.envs.spaces import Space

GOALS = {"east": (5, 0), "west": (-5, 0), "north": (0, 5), "south": (0, -5)}
EDGE, GOAL_RADIUS, START_DEVIATION = 7.0, 1.0, 0.1
ACTION_COST, GOAL_REWARD = 30.0, 10.0
LONGEST_EPISODE = 30


class MultiGoal(BatchedEnv):
    """A step costs 30 times the squared action, plus the squared distance to the nearest goal.

    `info` holds `reached`, and each goal's name: 1 on the step that reaches it, else 0.
    """

    def __init__(self, request: Request) -> None:
        check_openings(request.openings, 1)
        point = Group((0,), Space.box(-EDGE, EDGE, (2,)), Space.box(-1, 1, (2,)))
        super().__init__(EnvSpec(("agent",), (point,), vectorised=True), request)
        self._goals = np.array(list(GOALS.values()), float)
        self._position = self.observation[0][:, 0]
        self._age = np.zeros(request.copies, np.int64)
        self._rng = np.random.default_rng(request.seed)

    def reset(self) -> None:
        self.acting[:] = True
        self._restart(np.ones(self.request.copies, bool))

    def step(self, actions: Sequence[np.ndarray]) -> None:
        move = actions[0][:, 0].clip(-1, 1)
        self._position[:] = (self._position + move).clip(-EDGE, EDGE)
        self._age += 1
        squared_distances = np.square(self._position[:, None] - self._goals).sum(2)
        at_goal = squared_distances < GOAL_RADIUS**2
        reached = at_goal.any(1)

        cost = ACTION_COST * np.square(move).sum(1) + squared_distances.min(1)
        self.reward[:, 0] = GOAL_REWARD * reached - cost
        self.done[:] = reached | (self._age == LONGEST_EPISODE)
        self.terminated[:, 0], self.truncated[:, 0] = reached, self.done & ~reached
        self.final_observation[0][:] = self.observation[0]
        if self.request.metrics:
            numbers = dict(zip(GOALS, at_goal.T, strict=True), reached=reached)
            for column, key in enumerate(self.request.metrics):
                self.info[:, column] = numbers.get(key, np.nan)
        self.keep_final_frame()
        self._restart(self.done)

    def render(self) -> np.ndarray:
        canvas = Canvas(2 * EDGE, 2 * EDGE)
        for (x, y), radius, colour in [
            *((goal, GOAL_RADIUS, GREEN) for goal in self._goals),
            (self._position[0], 0.25, RED),
        ]:
            canvas.disc(EDGE + x, EDGE - y, radius, colour)
        return canvas.pixels()

    def _restart(self, copies: np.ndarray) -> None:
        self._position[copies] = self._rng.normal(0, START_DEVIATION, (np.count_nonzero(copies), 2))
        self._age[copies] = 0
