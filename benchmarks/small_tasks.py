"""Referees for tables, bandits and sparse rewards. They share no code with training or with `solve`."""

from typing import Any

import gymnasium
import numpy as np

TOY_TEXT = ("FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1", "Taxi-v3")
GAMMA, SWEEPS = 0.99, 3000
LONGEST_EPISODE = 500
"""For the tasks that have no time limit of their own."""


def toy_text(env_id: str, player: Any) -> dict[str, float]:
    """The share of the way from random play to the best policy, by exact expected returns."""
    env = gymnasium.make(env_id)
    task: Any = env.unwrapped
    states, actions = len(task.P), len(task.P[0])
    moves, rewards = np.zeros((states, actions, states)), np.zeros((states, actions))
    for state, action in np.ndindex(states, actions):
        for probability, successor, reward, terminated in task.P[state][action]:
            moves[state, action, successor] += probability * (not terminated)
            rewards[state, action] += probability * reward
    masks = np.array(
        [task.action_mask(s) if hasattr(task, "action_mask") else [1] * actions for s in range(states)]
    )

    def expected_return(policy: np.ndarray) -> float:
        chain, paid, values = (
            np.einsum("sa,san->sn", policy, moves),
            (policy * rewards).sum(1),
            np.zeros(states),
        )
        for _ in range((env.spec and env.spec.max_episode_steps) or LONGEST_EPISODE):
            values = paid + chain @ values
        return float(task.initial_state_distrib @ values)

    q = np.zeros((states, actions))
    for _ in range(SWEEPS):
        q = rewards + GAMMA * moves @ q.max(1)
    played = [player.act(state, mask=masks[state], greedy=True) for state in range(states)]
    own, best = (expected_return(np.eye(actions)[choices]) for choices in (played, q.argmax(1)))
    random = expected_return(masks / masks.sum(1, keepdims=True))
    return {"share of the way": (own - random) / (best - random)}


def bit_flip(bits: int, player: Any, episodes: int = 200) -> dict[str, float]:
    rng = np.random.default_rng(0)

    def succeeds() -> bool:
        state, goal = rng.integers(2, size=(2, bits), dtype=np.int8)
        for _ in range(bits):
            seen = {"observation": state, "achieved_goal": state, "desired_goal": goal}
            state[player.act(seen, greedy=True)] ^= 1
            if (state == goal).all():
                return True
        return False

    return {"success": float(np.mean([succeeds() for _ in range(episodes)]))}
