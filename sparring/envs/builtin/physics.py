"""Discs on a plane, as in mpe2: how they move, and what each sees.

position: [copy, body, 2], with the agents before the landmarks. velocity: [copy, agent, 2].
"""

from typing import NamedTuple

import numpy as np
from numba import njit

TIME_STEP = 0.1
DAMPING = 0.25
CONTACT_FORCE = 100.0
CONTACT_MARGIN = 0.001
CONTACT_RANGE = 40 * CONTACT_MARGIN
"""Across a wider gap, the soft contact force is below the rounding of a float64."""
EVERYTHING = 0


class Bodies(NamedTuple):
    radius: np.ndarray
    """Of the bodies that collide: the agents, then the landmarks if they are solid."""
    acceleration: np.ndarray
    top_speed: np.ndarray


class Sight(NamedTuple):
    landmarks: int
    """How many of the nearest an agent sees, nearest first; or EVERYTHING, in a fixed order."""
    agents: int
    velocities_from: int
    """The others see the velocity of this agent and of all later ones."""


@njit(cache=True, inline="always")
def squared_distance(position: np.ndarray, a: int, b: int) -> float:
    """Between two bodies of one copy."""
    return (position[a, 0] - position[b, 0]) ** 2 + (position[a, 1] - position[b, 1]) ** 2


@njit(cache=True, inline="always")
def _add_contacts(radius: np.ndarray, position: np.ndarray, agents: int, force: np.ndarray) -> None:
    for a in range(agents):
        for b in range(a + 1, len(radius)):
            touching, squared = radius[a] + radius[b], squared_distance(position, a, b)
            if 0 < squared < (touching + CONTACT_RANGE) ** 2:
                distance = np.sqrt(squared)
                overlap = touching - distance
                if overlap < CONTACT_RANGE:
                    overlap = CONTACT_MARGIN * np.log1p(np.exp(overlap / CONTACT_MARGIN))
                for axis in range(2):
                    push = CONTACT_FORCE * overlap / distance * (position[a, axis] - position[b, axis])
                    force[a, axis] += push
                    force[b, axis] -= push


@njit(cache=True)
def move(bodies: Bodies, position: np.ndarray, velocity: np.ndarray, steering: np.ndarray) -> None:
    """One time step, in place. A body moves before the step's force changes its velocity."""
    copies, agents, _ = velocity.shape
    force = np.zeros((len(bodies.radius), 2))
    for copy in range(copies):
        for agent in range(agents):
            for axis in range(2):
                force[agent, axis] = steering[copy, agent, axis] * bodies.acceleration[agent]
        _add_contacts(bodies.radius, position[copy], agents, force)
        for agent in range(agents):
            for axis in range(2):
                position[copy, agent, axis] += velocity[copy, agent, axis] * TIME_STEP
                velocity[copy, agent, axis] *= 1 - DAMPING
                velocity[copy, agent, axis] += force[agent, axis] * TIME_STEP
            squared_speed = velocity[copy, agent, 0] ** 2 + velocity[copy, agent, 1] ** 2
            if squared_speed > bodies.top_speed[agent] ** 2:
                for axis in range(2):
                    velocity[copy, agent, axis] *= bodies.top_speed[agent] / np.sqrt(squared_speed)


@njit(cache=True, inline="always")
def _put(row: np.ndarray, slot: int, x: float, y: float) -> None:
    # Unsigned, or numba would test every index for counting from the end.
    row[np.uint64(2 * slot)], row[np.uint64(2 * slot + 1)] = x, y


@njit(cache=True, inline="always")
def _list_seen(
    position: np.ndarray, agent: int, among: range, limit: int, seen: np.ndarray, distances: np.ndarray
) -> int:
    """Put the bodies that an agent sees at the front of `seen`, and count them."""
    count = 0
    for body in among:
        if body == agent:
            continue
        place = count
        if limit != EVERYTHING:
            squared = squared_distance(position, agent, body)
            while place and distances[place - 1] > squared:
                seen[place], distances[place] = seen[place - 1], distances[place - 1]
                place -= 1
            distances[place] = squared
        seen[place] = body
        count += limit == EVERYTHING or count < limit
    return count


@njit(cache=True)
def observe(
    sight: Sight, position: np.ndarray, velocity: np.ndarray, copies: np.ndarray, first: int, out: np.ndarray
) -> None:
    """Write what the agents from `first` on see, in these copies of `out` [copy, agent, width].

    A row is pairs: own velocity, own position, offsets to landmarks, offsets to other agents, and
    their velocities. Slots that nothing ever fills are left as they are.
    """
    bodies, agents = position.shape[1], velocity.shape[1]
    seen, distances = np.empty(bodies, np.uint64), np.empty(bodies)
    for copy in copies:
        here = position[copy]
        for agent in range(first, first + out.shape[1]):
            row, x, y = out[copy, agent - first], here[agent, 0], here[agent, 1]
            _put(row, 0, velocity[copy, agent, 0], velocity[copy, agent, 1])
            _put(row, 1, x, y)
            slot = 2
            for among, limit in ((range(agents, bodies), sight.landmarks), (range(agents), sight.agents)):
                count = _list_seen(here, agent, among, limit, seen, distances)
                for i in range(count):
                    _put(row, slot + i, here[seen[i], 0] - x, here[seen[i], 1] - y)
                slot += limit or count
            for i in range(count):
                if seen[i] >= sight.velocities_from:
                    _put(row, slot, velocity[copy, seen[i], 0], velocity[copy, seen[i], 1])
                    slot += 1
                elif sight.agents != EVERYTHING:
                    _put(row, slot, 0.0, 0.0)
                    slot += 1
