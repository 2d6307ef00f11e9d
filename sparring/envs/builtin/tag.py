"""The twin of mpe2's simple_tag: slow hunters chase fast prey round obstacles."""

import numpy as np
from numba import njit

from sparring.envs.builtin.arguments import whole_number
from sparring.envs.builtin.particles import MOST_BODIES, ParticleEnv, Scene, neighbours
from sparring.envs.builtin.physics import Bodies, Sight, squared_distance
from sparring.envs.protocol import Request

HUNTER_RADIUS, PREY_RADIUS, OBSTACLE_RADIUS = 0.075, 0.05, 0.2
CATCH_REWARD = 10.0


class Tag(ParticleEnv):
    def __init__(
        self,
        request: Request,
        num_good: int = 1,
        num_adversaries: int = 3,
        num_obstacles: int = 2,
        max_cycles: int = 25,
        continuous_actions: bool = False,
        terminate_on_success: bool = False,
        num_agent_neighbors: int | None = None,
        num_landmark_neighbors: int | None = None,
    ) -> None:
        prey = whole_number("num_good", num_good, 1, MOST_BODIES)
        hunters = self._hunters = whole_number("num_adversaries", num_adversaries, 1, MOST_BODIES)
        obstacles = whole_number("num_obstacles", num_obstacles, 0, MOST_BODIES)
        sight = Sight(
            landmarks=neighbours("num_landmark_neighbors", num_landmark_neighbors),
            agents=neighbours("num_agent_neighbors", num_agent_neighbors),
            velocities_from=hunters,
        )
        slots = 2 + (sight.landmarks or obstacles) + (sight.agents or hunters + prey - 1)
        other_prey = [prey] * hunters + [prey - 1] * prey
        scene = Scene(
            teams=(tuple(f"adversary_{i}" for i in range(hunters)), tuple(f"agent_{i}" for i in range(prey))),
            landmarks=obstacles,
            landmark_range=0.9,
            bodies=Bodies(
                radius=np.repeat([HUNTER_RADIUS, PREY_RADIUS, OBSTACLE_RADIUS], [hunters, prey, obstacles]),
                acceleration=np.repeat([3.0, 4.0], [hunters, prey]),
                top_speed=np.repeat([1.0, 1.3], [hunters, prey]),
            ),
            sight=sight,
            widths=[2 * (slots + (sight.agents or velocities)) for velocities in other_prey],
        )
        super().__init__(request, scene, max_cycles, continuous_actions, terminate_on_success)

    def _score(self, position: np.ndarray, reward: np.ndarray) -> np.ndarray:
        return _score(position, self._hunters, reward)


@njit(cache=True)
def _cost_of_straying(coordinate: float) -> float:
    offset = abs(coordinate)
    return max(10 * (offset - 0.9), 0.0) if offset < 1 else min(np.exp(2 * offset - 2), 10.0)


@njit(cache=True)
def _score(position: np.ndarray, hunters: int, reward: np.ndarray) -> np.ndarray:
    """Each touch pays every hunter, and costs the prey that is touched."""
    copies, agents = reward.shape
    all_caught = np.ones(copies, np.bool_)
    for copy in range(copies):
        here, all_touches = position[copy], 0
        for prey in range(hunters, agents):
            touches = 0
            for hunter in range(hunters):
                touches += squared_distance(here, hunter, prey) < (HUNTER_RADIUS + PREY_RADIUS) ** 2
            straying = _cost_of_straying(here[prey, 0]) + _cost_of_straying(here[prey, 1])
            reward[copy, prey] = -CATCH_REWARD * touches - straying
            all_touches += touches
            all_caught[copy] &= touches > 0
        reward[copy, :hunters] = CATCH_REWARD * all_touches
    return all_caught
