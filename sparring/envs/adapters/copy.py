"""One copy of a Python environment, behind one small interface whatever its API."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import EnvError

Agent = Hashable
ONLY_AGENT = "agent"
LIBRARIES = ("gymnasium", "pettingzoo", "mpe2", "ale_py", "sparring")
_ASSERTING_WRAPPERS = (
    "pettingzoo.utils.wrappers.order_enforcing",
    "pettingzoo.utils.wrappers.assert_out_of_bounds",
)


@dataclass(frozen=True)
class ApiViolation:
    """A way in which an environment departs from its API."""

    problem: str
    fix: str
    fatal: bool = False
    """Training would stop at it."""

    def warn(self) -> None:
        warnings.warn(EnvWarning(self), stacklevel=1)

    def __str__(self) -> str:
        return f"{self.problem} {self.fix}"


class EnvWarning(UserWarning):
    """A part of an environment is not used as it stands. Its one argument is the ApiViolation."""


class Ending(NamedTuple):
    terminated: bool
    """Else truncated."""
    observation: Any


@dataclass(slots=True)
class Turn:
    """What a reset or a step led to. The episode is over when nobody is `acting`."""

    acting: Mapping[Agent, Any]
    """The observation of each agent that must act now."""
    rewards: Mapping[Agent, float]
    endings: Mapping[Agent, Ending]
    infos: Mapping[Any, Any]


def own_attribute(env: Any, name: str) -> Any:
    """None also for the placeholders of PettingZoo's base classes, which only warn or raise."""
    found = getattr(env, name, None)
    return None if getattr(found, "__module__", None) == "pettingzoo.utils.env" else found


def layers(env: Any) -> list[Any]:
    """Its wrappers from the outermost, and then the environment within."""
    inner = getattr(env, "__dict__", {}).get("env")
    return [env] if inner is None or inner is env else [env, *layers(inner)]


def only_asserts(layer: Any) -> bool:
    """Such a wrapper checks what the adapters already ensure, and slows down every attribute access."""
    return type(layer).__module__ in _ASSERTING_WRAPPERS


def wrapped_attribute(env: Any, name: str) -> Any:
    """That of the outermost wrapper that has it, or of the environment within. None if none has."""
    return next((getattr(layer, name) for layer in layers(env) if hasattr(layer, name)), None)


def is_from_a_library(code: Any) -> bool:
    return (getattr(code, "__module__", None) or "").partition(".")[0] in LIBRARIES


class Copy(ABC):
    api: str
    final_mover: Agent | None = None
    """Whose turn it was as the episode ended, in a game where an agent may move twice."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.steps = 0
        """In this episode, counting the one in progress."""
        self.violations: set[ApiViolation] = set()
        """Those found so far and worked around."""

    @abstractmethod
    def reset(self, seed: int | None) -> Turn: ...

    @abstractmethod
    def step(self, actions: dict[Agent, Any]) -> Turn: ...

    @abstractmethod
    def agents(self, first: Turn) -> list[Agent]:
        """All that can ever take part."""

    @abstractmethod
    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        """Its observation space and its action space."""

    def reports(self, turn: Turn) -> Iterable[Any]:
        """The infos of the last step: each agent's, or one that is not keyed by agent."""
        return (*turn.infos.values(), turn.infos)

    @property
    def unwrapped(self) -> Any:
        return getattr(self.env, "unwrapped", self.env)

    @property
    def keeps_its_generator(self) -> bool:
        """Whether one seed serves all episodes, which matters as some environments are slow to seed.

        Much other code builds a new generator at each reset, from the operating system if it gets no seed.
        """
        module = type(self.unwrapped).__module__
        if not is_from_a_library(type(self.unwrapped)) or module.startswith("pettingzoo.classic.hanabi"):
            return False
        is_built_anew = module.startswith(("ale_py", "sparring"))  # by every seed
        return is_built_anew or all(
            is_from_a_library(layer.reset) for layer in layers(self.env) if hasattr(layer, "reset")
        )

    def warn(self, violation: ApiViolation) -> None:
        """For a violation whose workaround changes what is learned."""
        if violation not in self.violations:
            self.violations.add(violation)
            violation.warn()

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()

    def error(self, problem: str, agent: Agent = None) -> EnvError:
        when = f"step {self.steps} of an episode" if self.steps else "reset (step 0)"
        return EnvError(
            f"At {when}: {problem}." if agent is None else f'Agent "{agent}", at {when}: {problem}.'
        )

    def number(self, value: Any, agent: Agent, what: str = "the reward") -> float:
        try:
            return float(value.item() if isinstance(value, np.ndarray) else value)
        except (TypeError, ValueError):
            if isinstance(value, list | tuple) and len(value) == 1:
                return self.number(value[0], agent, what)
            raise self.error(f"{what} must be one number, but is {value!r}", agent) from None

    def _reset_pair(self, seed: int | None) -> tuple[Any, Any]:
        self.steps = 0
        result = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping | None)):
            raise self.error("reset must return (observation, info)")
        return result[0], result[1] or {}

    def _step_results(self, action: Any) -> tuple[Any, Any, Any, Any, Any]:
        result = self.env.step(action)
        try:
            observation, reward, terminated, truncated, info = result
        except (TypeError, ValueError):
            raise self.error("step must return (observation, reward, terminated, truncated, info)") from None
        return observation, reward, terminated, truncated, info or {}


class GymnasiumCopy(Copy):
    api = "Gymnasium Env"

    def reset(self, seed: int | None) -> Turn:
        observation, info = self._reset_pair(seed)
        return Turn({ONLY_AGENT: observation}, {}, {}, {ONLY_AGENT: info})

    def step(self, actions: dict[Agent, Any]) -> Turn:
        self.steps += 1
        observation, reward, terminated, truncated, info = self._step_results(actions[ONLY_AGENT])
        rewards: dict[Agent, float] = {
            ONLY_AGENT: reward if type(reward) is float else self.number(reward, ONLY_AGENT)
        }
        if terminated or truncated:
            return Turn({}, rewards, {ONLY_AGENT: Ending(bool(terminated), observation)}, {ONLY_AGENT: info})
        return Turn({ONLY_AGENT: observation}, rewards, {}, {ONLY_AGENT: info})

    def agents(self, first: Turn) -> list[Agent]:
        return [ONLY_AGENT]

    def spaces(self, agent: Agent) -> tuple[Any, Any]:
        return getattr(self.env, "observation_space", None), getattr(self.env, "action_space", None)

    def reports(self, turn: Turn) -> Iterable[Any]:
        return turn.infos.values()
