"""Learning on a GPU, with only torch, NumPy and numba installed: python -m benchmarks.gpu

It compares a gradient with the CPU's in float64, times updates, and trains connect four by self-play.
"""

import argparse
import copy
import time

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from sparring.envs.builtin.connect_four import ConnectFour
from sparring.envs.protocol import Request
from sparring.platform.rollout.collector import TrajectoryCollector
from sparring.platform.rollout.players import NetworkPlayer, Player, RandomPlayer
from sparring.platform.rollout.sampler import Sampler
from sparring.policies.algorithms.q_learning import SoftQ
from sparring.policies.experience.links import AgentStreams
from sparring.policies.networks import Network, build_network
from sparring.policies.settings import Convolution, ModelSettings
from sparring.policies.spec import PolicySpec
from sparring.policies.trainers import build_trainer

COPIES, MOVES = 1024, 8
ALGORITHM = SoftQ(
    name="soft-q", gamma=1, batch=COPIES * MOVES, lr=[0.003, 0], minibatch=1024, epochs=1, compile=False,
    head="categorical", atoms=11, support=(-1, 1), temperature=0.05, epsilon=0, lambda_=0.65, dueling=False,
)  # fmt: skip
MODEL = ModelSettings([256], [Convolution(64, 4)], "relu", layer_norm=True, seat=False)
SEATS = {0: 0, 1: 1}


def self_play(device: str) -> tuple[Network, Sampler]:
    env = ConnectFour(Request(COPIES, openings=(0, 14)))
    (group,) = env.spec.groups
    policy_spec = PolicySpec(
        env.spec.agents,
        group.observation,
        group.action,
        True,
        ALGORITHM,
        MODEL,
        symmetries=env.spec.symmetries,
    )
    network = build_network(policy_spec).to(device)
    collector = TrajectoryCollector(
        env, NetworkPlayer(network, "train"), AgentStreams.of([[0, 1]], SEATS, negamax=True)
    )
    return network, Sampler(env, {"player": collector}, [], [], np.random.default_rng(0))


class InFloat64(TorchFunctionMode):
    """Networks cast to float32 after their mixed-precision parts. Here they cast to float64."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        return (torch.Tensor.double if function is torch.Tensor.float else function)(*args, **kwargs or {})


def gradient_error(device: str) -> float:
    """How far the device's gradient of a real minibatch is from the exact one, as a share of its length."""
    network, sampler = self_play("cpu")
    trainer, batches = build_trainer(network, 0), []
    trainer.objective.register_forward_pre_hook(lambda _, batch: batches.append(batch))
    rollout = sampler.sample(MOVES)
    trainer.observe(rollout.transitions["player"], rollout.steps)
    trainer.update(0)
    fields, *batch = batches[0]
    exact, tested = (build_trainer(copy.deepcopy(network).to(to), 0) for to in (torch.float64, device))
    with InFloat64():
        widened = (each.double() if each.is_floating_point() else each for each in batch)
        expected, _ = exact.optimiser.gradient(fields, *widened)
    found, _ = tested.optimiser.gradient(fields, *(each.to(device) for each in batch))
    return float((found.cpu() - expected).norm() / expected.norm())


def train(device: str, seconds: float) -> Network:
    network, sampler = self_play(device)
    trainer, steps, learning, began = build_trainer(network, 0), 0, 0.0, time.perf_counter()
    while (progress := (time.perf_counter() - began) / seconds) < 1:
        rollout = sampler.sample(MOVES)
        steps += rollout.steps
        learning -= time.perf_counter()
        trainer.observe(rollout.transitions["player"], rollout.steps)
        trainer.update(progress)
        learning += time.perf_counter()
    print(f"{steps / seconds:,.0f} steps/s; {trainer.updates / learning:,.0f} updates/s while learning")
    return network


def score_against_random(network: Network) -> float:
    """Greedy, as the second player."""
    env = ConnectFour(Request(COPIES, seed=1))
    players: list[Player] = [RandomPlayer(env.spec.groups[0]), NetworkPlayer(network, "greedy")]
    collectors = [
        TrajectoryCollector(env, player, AgentStreams.of([[seat]], SEATS))
        for seat, player in enumerate(players)
    ]
    returns = Sampler(env, {}, collectors, [], np.random.default_rng(0)).sample(200).episodes.returns
    return float((returns[:, 1].mean() + 1) / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    error = gradient_error(arguments.device)
    print(f"gradient on {arguments.device} against the CPU's in float64: off by {error:.1e} of its length")
    score = score_against_random(train(arguments.device, arguments.seconds))
    print(f"score against random play: {score:.3f}")
    raise SystemExit(error > 1e-3 or score < 0.9)


if __name__ == "__main__":
    main()
