"""What is compared, and the ratios that must hold."""

import itertools
from dataclasses import dataclass
from typing import Any

import torch

from benchmarks.speed.work import DQNWork, PPOWork, SACWork, Work
from sparring.imports import import_object


@dataclass(frozen=True)
class Contender:
    name: str
    function: str
    """module:function in this package, imported only by the process that times it. It takes
    `arguments`, the seconds to run, and one of `settings`, and returns a rate."""
    arguments: tuple[Any, ...]
    settings: tuple[dict[str, Any], ...] = ({},)
    bar: float | None = None
    """How many times as fast as this one the row's first contender must be."""

    def rate(self, settings: dict[str, Any], seconds: float) -> float:
        torch.set_num_threads(1)
        measure = import_object(f"{__package__}.{self.function}")
        return measure(*self.arguments, seconds, **settings)


def _grid(**options: tuple[Any, ...]) -> tuple[dict[str, Any], ...]:
    return tuple(dict(zip(options, values, strict=True)) for values in itertools.product(*options.values()))


def _training(work: Work, **bars: float | None) -> tuple[Contender, ...]:
    """Sparring, then the peers that are named."""
    copies = (16, 64, 256) if isinstance(work, PPOWork) else (work.steps_per_update,)
    names = {"rllib": "RLlib", "sb3": "Stable-Baselines3"}
    return (
        Contender("Sparring", "ours:training", (work,), _grid(compiled=("trace", True), copies=copies)),
        *(
            Contender(names[p], f"{p}:training", (work,), _grid(copies=copies), bar)
            for p, bar in bars.items()
        ),
    )


def _adapter(env_id: str, loop: str) -> tuple[Contender, ...]:
    return (
        Contender("adapter and sampler", "sampling:sampler", (env_id,)),
        Contender("bare loop", f"sampling:{loop}", (env_id,), bar=0.8),
    )


def _agents(env: str, bar: float | None) -> tuple[Contender, ...]:
    return (
        Contender("100 agents, agent-steps", "sampling:agent_steps", (env, 100)),
        Contender("10 agents, agent-steps", "sampling:agent_steps", (env, 10), bar=bar),
    )


ROWS = {
    "ppo-cartpole": _training(PPOWork("CartPole-v1"), rllib=None, sb3=1),
    "dqn-cartpole": _training(DQNWork("CartPole-v1"), rllib=None, sb3=1),
    "c51-cartpole": _training(DQNWork("CartPole-v1", atoms=51), rllib=10),
    "sac-pendulum": _training(SACWork("Pendulum-v1"), sb3=1),
    "ppo-connect4": _training(PPOWork("connect-four"), rllib=10),
    "ppo-spread": _training(PPOWork("spread", decisions_per_step=3), rllib=12),
    "adapter-connect4": _adapter("classic/connect_four-v3", "bare_turns"),
    "adapter-spread": _adapter("mpe/simple_spread-v4", "bare_joint_moves"),
    "pool-connect4": (
        Contender("a pool of 100", "self_play:training", ("pool",)),
        Contender("latest", "self_play:training", ("latest",), bar=0.6),
    ),
    "tournament-connect4": (Contender("20 snapshots, games", "self_play:tournament", ()),),
    "search-connect4": (Contender("200 simulations, moves", "self_play:search", ()),),
    "agents-crowd": _agents("benchmarks.speed.sampling:Crowd", bar=1),
    "agents-spread": _agents("spread", bar=None),  # here each agent's observation grows tenfold too
}
