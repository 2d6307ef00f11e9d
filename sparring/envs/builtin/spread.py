"""The twin of mpe2's simple_spread: N agents cover N landmarks, and avoid each other."""

import numpy as np
from numba import njit

from sparring.envs.builtin.arguments import number, whole_number
from sparring.envs.builtin.particles import MOST_BODIES, ParticleEnv, Scene, neighbours
from sparring.envs.builtin.physics import Bodies, Sight, squared_distance
from sparring.envs.protocol import Request

RADIUS = 0.15
ACCELERATION = 5.0
COVERED_WITHIN = 0.1


class Spread(ParticleEnv):
    def __init__(
        self,
        request: Request,
        N: int = 3,
        local_ratio: float = 0.5,
        max_cycles: int = 25,
        continuous_actions: bool = False,
        terminate_on_success: bool = False,
        num_agent_neighbors: int | None = None,
        num_landmark_neighbors: int | None = None,
    ) -> None:
        count = whole_number("N", N, 1, MOST_BODIES)
        self._local_ratio = number("local_ratio", local_ratio, 0, 1)
        sight = Sight(
            landmarks=neighbours("num_landmark_neighbors", num_landmark_neighbors),
            agents=neighbours("num_agent_neighbors", num_agent_neighbors),
            velocities_from=count,
        )
        # Each other agent has two slots: its offset, and a message that is always zero.
        slots = 2 + (sight.landmarks or count) + 2 * (sight.agents or count - 1)
        scene = Scene(
            teams=(tuple(f"agent_{i}" for i in range(count)),),
            landmarks=count,
            landmark_range=1.0,
            bodies=Bodies(np.full(count, RADIUS), np.full(count, ACCELERATION), np.full(count, np.inf)),
            sight=sight,
            widths=[2 * slots] * count,
        )
        super().__init__(request, scene, max_cycles, continuous_actions, terminate_on_success)

    def _score(self, position: np.ndarray, reward: np.ndarray) -> np.ndarray:
        return _score(position, self._local_ratio, reward)


@njit(cache=True)
def _score(position: np.ndarray, local_ratio: float, reward: np.ndarray) -> np.ndarray:
    """All pay for each landmark's distance to its nearest agent, and each for its own collisions."""
    copies, agents = reward.shape
    covered = np.ones(copies, np.bool_)
    for copy in range(copies):
        here, distances = position[copy], 0.0
        for landmark in range(agents, len(here)):
            nearest = np.inf
            for agent in range(agents):
                nearest = min(nearest, squared_distance(here, agent, landmark))
            distances += np.sqrt(nearest)
            covered[copy] &= nearest < COVERED_WITHIN**2
        for agent in range(agents):
            collisions = -1  # an agent overlaps itself
            for other in range(agents):
                collisions += squared_distance(here, agent, other) < (2 * RADIUS) ** 2
            reward[copy, agent] = -(1 - local_ratio) * distances - local_ratio * collisions
    return covered
