"""The batch that plays a finite MDP."""

from collections.abc import Sequence

import numba
import numpy as np

from sparring.envs.builtin.arguments import check_no_openings
from sparring.envs.finite.mdp import FiniteMDP
from sparring.envs.protocol import BatchedEnv, EnvSpec, Group, Request
from sparring.envs.spaces import Space
from sparring.errors import EnvError


class FiniteEnv(BatchedEnv):
    """The observation is the state's number. There are masks if any action is illegal anywhere."""

    metrics: tuple[tuple[str, str], ...] = ()

    def __init__(self, request: Request, mdp: FiniteMDP) -> None:
        check_no_openings(request.openings)
        spaces = Space.discrete(mdp.states), Space.discrete(mdp.actions)
        group = Group((0,), *spaces, None if mdp.legal.all() else "info")
        super().__init__(EnvSpec(("agent",), (group,), vectorised=True, metrics=self.metrics), request)
        self.mdp, self._rng = mdp, np.random.default_rng(request.seed)
        self._initial = mdp.initial.cumsum() / mdp.initial.sum()
        self._age = np.zeros(request.copies, np.int64)

    def reset(self) -> None:
        self.acting[:], self._age[:] = True, 0
        self.observation[0][:, 0, 0] = self._initial.searchsorted(self._rng.random(len(self._age)), "right")
        self._write_masks()

    def step(self, actions: Sequence[np.ndarray]) -> None:
        mdp = self.mdp
        illegal = _step(
            mdp.actions, mdp.starts, mdp.successor, mdp.probability, mdp.reward, mdp.terminal, self._initial,
            mdp.max_steps or -1, actions[0], self._rng.random((len(self._age), 2)), self._age,
            self.observation[0], self.final_observation[0],
            self.reward, self.terminated, self.truncated, self.done,
        )  # fmt: skip
        if illegal >= 0:
            raise EnvError(f"Action {actions[0][illegal].item()} is not legal in this state.")
        self._write_masks()
        if self.request.render and self.done[0]:
            self.final_frame = self.draw(int(self.final_observation[0][0, 0, 0]))

    def render(self) -> np.ndarray | None:
        return self.draw(int(self.observation[0][0, 0, 0]))

    def draw(self, state: int) -> np.ndarray | None:
        """A picture of the state, where it is more than a number."""
        return None

    def _write_masks(self) -> None:
        if self.mask[0].size:
            for mask, seen in ((self.mask, self.observation), (self.final_mask, self.final_observation)):
                mask[0][:] = self.mdp.legal[seen[0][..., 0].astype(np.int64)]


@numba.njit(cache=True)
def _step(
    actions: int,
    starts: np.ndarray,
    successor: np.ndarray,
    probability: np.ndarray,
    paid: np.ndarray,
    terminal: np.ndarray,
    initial: np.ndarray,
    max_steps: int,
    action: np.ndarray,
    uniform: np.ndarray,
    age: np.ndarray,
    state: np.ndarray,
    final_state: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    done: np.ndarray,
) -> int:
    """Returns the first copy whose action is illegal, or -1."""
    for copy in range(len(age)):
        pair = int(state[copy, 0, 0]) * actions + action[copy, 0, 0]
        if not 0 <= action[copy, 0, 0] < actions or starts[pair] == starts[pair + 1]:
            return copy
        outcome, left = starts[pair], uniform[copy, 0]
        while outcome + 1 < starts[pair + 1] and left >= probability[outcome]:
            outcome, left = outcome + 1, left - probability[outcome]
        age[copy] += 1
        state[copy, 0, 0] = final_state[copy, 0, 0] = successor[outcome]
        reward[copy, 0], terminated[copy, 0] = paid[outcome], terminal[outcome]
        truncated[copy, 0] = age[copy] == max_steps and not terminal[outcome]
        done[copy] = terminal[outcome] or age[copy] == max_steps
        if done[copy]:
            state[copy, 0, 0], age[copy] = np.searchsorted(initial, uniform[copy, 1], "right"), 0
    return -1
