"""What is compared, and the ratios that must hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.speed.work import DQNWork, PPOWork, SACWork, Work
from sparring.imports import import_object

OURS, ORIGINAL = "Sparring", "Sparring on PettingZoo's own"
PEERS = {"rllib": "RLlib", "sb3": "Stable-Baselines3", "benchmarl": "BenchMARL"}


@dataclass(frozen=True)
class Contender:
    name: str
    function: str
    """module:function in this package, imported only by the process that times it. It takes
    `arguments`, the seconds to run, and one of `settings`, and returns a figure."""
    arguments: tuple[Any, ...] = ()
    settings: tuple[dict[str, Any], ...] = ({},)

    def measure(self, settings: Sequence[dict[str, Any]], seconds: float) -> list[float]:
        function = import_object(f"{__package__}.{self.function}")
        return [function(*self.arguments, seconds, **each) for each in settings]


@dataclass(frozen=True)
class Row:
    contenders: tuple[Contender, ...]
    bars: dict[tuple[str, str], float] = field(default_factory=dict)
    """How many times as fast as the second the first must be; 0 only reports it."""
    unit: str = "steps/s"


def _contender(name: str, module: str, work: Work) -> Contender:
    copies = (16, 64, 256) if isinstance(work, PPOWork) else (work.steps_per_update,)
    return Contender(name, f"{module}:training", (work,), tuple({"copies": each} for each in copies))


def _training(work: Work, **bars: float) -> Row:
    peers = [_contender(PEERS[peer], peer, work) for peer in bars]
    return Row((_contender(OURS, "ours", work), *peers), {(OURS, PEERS[p]): bar for p, bar in bars.items()})


def _with_original(row: Row, env_id: str, bar: float) -> Row:
    """RLlib always plays PettingZoo's own environment."""
    original = _contender(ORIGINAL, "ours", replace(row.contenders[0].arguments[0], env=env_id))
    return Row((*row.contenders, original), row.bars | {(ORIGINAL, PEERS["rllib"]): bar})


def _pair(first: Contender, second: Contender, bar: float, unit: str = "steps/s") -> Row:
    return Row((first, second), {(first.name, second.name): bar}, unit)


def _adapter(env_id: str, loop: str) -> Row:
    adapter = Contender("adapter and sampler", "sampling:sampler", (env_id,))
    return _pair(adapter, Contender("a bare loop", f"sampling:{loop}", (env_id,)), 0.8)


def _agents(env: str, bar: float) -> Row:
    many, few = (Contender(f"{count} agents", "sampling:agent_steps", (env, count)) for count in (100, 10))
    return _pair(many, few, bar, "agent-steps/s")


def _to_target(env: str, algorithm: str, target: float) -> Row:
    ours = Contender(OURS, "waiting:ours_to_target", (env, algorithm, target))
    return _pair(ours, Contender(PEERS["sb3"], "waiting:sb3_to_target", (env, target)), 1, "s")


ROWS = {
    "ppo-cartpole": _training(PPOWork("CartPole-v1"), rllib=0, sb3=3),
    "dqn-cartpole": _training(DQNWork("CartPole-v1"), rllib=0, sb3=2.5),
    "c51-cartpole": _training(DQNWork("CartPole-v1", atoms=51), rllib=20),
    "sac-pendulum": _training(SACWork("Pendulum-v1"), rllib=0, sb3=2.5),
    "ppo-connect4": _with_original(
        _training(PPOWork("connect-four"), rllib=20), "classic/connect_four-v3", 3
    ),
    "ppo-spread": _with_original(
        _training(PPOWork("spread", decisions_per_step=3), rllib=20, benchmarl=4), "mpe/simple_spread-v4", 1.5
    ),
    "cartpole-to-475": _to_target("CartPole-v1", "ppo", 475),
    "pendulum-to-200": _to_target("Pendulum-v1", "sac", -200),
    "first-iteration": _pair(
        Contender(OURS, "waiting:ours_to_first"), Contender("RLlib", "waiting:rllib_to_first"), 1 / 0.7, "s"
    ),
    "act": _pair(Contender(OURS, "ours:acting"), Contender(PEERS["sb3"], "sb3:acting"), 2, "calls/s"),
    "adapter-connect4": _adapter("classic/connect_four-v3", "bare_turns"),
    "adapter-spread": _adapter("mpe/simple_spread-v4", "bare_joint_moves"),
    "agents-crowd": _agents("benchmarks.speed.sampling:Crowd", 1),
    "agents-spread": _agents("spread", 0),  # here each agent's observation grows tenfold too
    "pool-connect4": _pair(
        Contender("a pool of 100", "self_play:training", ("pool",)),
        Contender("latest", "self_play:training", ("latest",)),
        0.6,
    ),
    "tournament-connect4": Row((Contender("20 snapshots", "self_play:tournament"),), unit="games/s"),
    "search-connect4": Row((Contender("200 simulations", "self_play:search"),), unit="moves/s"),
    "search-othello": Row((Contender("200 simulations", "self_play:search_othello"),), unit="moves/s"),
    "search-kalah": Row((Contender("200 simulations", "self_play:search_kalah"),), unit="moves/s"),
}
