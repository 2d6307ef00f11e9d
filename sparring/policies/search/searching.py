"""A trained network that looks ahead before it moves."""

from __future__ import annotations

from numbers import Integral

import numpy as np
import torch
from torch import Tensor

from sparring.envs.builtin.boards import Game, game_with
from sparring.errors import InputError
from sparring.policies.executors import EAGER, Executor
from sparring.policies.networks import Choice, Mode, Network
from sparring.policies.networks.base import Greedy, Inputs, to_numpy
from sparring.policies.search.guided import guided_search
from sparring.policies.search.mcts import MOST_SIMULATIONS

PRIOR_TEMPERATURE = 0.2
"""Turns Q values into a prior. A policy's own temperature would leave search little to consider."""
UNIFORM_SHARE = 0.05


def with_search(networks: dict[str, Network], simulations: int) -> dict[str, Network]:
    if not isinstance(simulations, Integral) or not 1 <= simulations <= MOST_SIMULATIONS:
        raise InputError(f"search takes 1 to {MOST_SIMULATIONS:,} simulations a move, not {simulations!r}.")
    guide = Guide(networks)
    return {name: SearchingNetwork(network, guide, int(simulations)) for name, network in networks.items()}


class Guide:
    """Appraises each position with the network of the seat that is to move."""

    def __init__(self, networks: dict[str, Network]) -> None:
        self.game = _game_of(networks)
        seats = {
            agent: (network, seat)
            for network in networks.values()
            for seat, agent in enumerate(network.spec.agents)
        }
        # A board is seen from the mover's side, so one seat's network can stand in for the other's.
        stand_in = next(iter(seats.values()))
        self._networks, seat = zip(*(seats.get(agent, stand_in) for agent in self.game.agents), strict=True)
        self._seat = np.array(seat)

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, ...]:
        mover = np.count_nonzero(observations, 1) % 2
        first, second = self._networks
        arrays = observations, masks, self._seat[mover], np.empty((len(mover), 0), np.float32)
        found = _appraise(first, *arrays)
        if second is not first:
            for ours, theirs in zip(found, _appraise(second, *arrays), strict=True):
                ours[mover == 1] = theirs[mover == 1]
        return found


@torch.inference_mode()
def _appraise(network: Network, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    inputs, legal = Inputs(*network.tensors(*arrays)), arrays[1]
    if network.values_actions:
        guesses = np.where(legal, to_numpy(network.q_values(inputs)).clip(-1, 1), np.float32(-1))
        values, priors = guesses.max(1), np.exp(guesses / PRIOR_TEMPERATURE) * legal
    else:
        values, priors = to_numpy(network.value(inputs)).clip(-1, 1), to_numpy(network.probabilities(inputs))
        guesses = values[:, None].repeat(legal.shape[1], 1)
    return priors / priors.sum(1, keepdims=True) + UNIFORM_SHARE / legal.shape[1], guesses, values


class SearchingNetwork(Network):
    """It always plays the move that search prefers. Its values are those of the network within."""

    def __init__(self, network: Network, guide: Guide, simulations: int) -> None:
        super().__init__(network.spec)
        self.network, self.guide, self.simulations = network, guide, simulations

    @property
    def unwrapped(self) -> Network:
        return self.network

    def act(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor = EAGER) -> Choice:
        return self.sample(seen, rng, mode, executor)

    def sample(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        return Choice.of(self._moves(seen.observation)[:, None], seen)

    def greedy(self, inputs: Inputs) -> Greedy:
        return Greedy(torch.from_numpy(self._moves(to_numpy(inputs.observation)))[:, None], inputs.memory)

    def probabilities(self, inputs: Inputs) -> Tensor:
        return torch.eye(self.layout.mask_width)[self._moves(to_numpy(inputs.observation))]

    def value(self, inputs: Inputs) -> Tensor:
        return self.network.value(inputs)

    def q_values(self, inputs: Inputs) -> Tensor:
        return self.network.q_values(inputs)

    def _moves(self, boards: np.ndarray) -> np.ndarray:
        tie_breaker = np.random.default_rng(0)  # always the same, so that `probabilities` foretells the move
        return guided_search(self.guide.game.rules, self.guide, boards, self.simulations, tie_breaker)


def _game_of(networks: dict[str, Network]) -> Game:
    policy_specs = [network.spec for network in networks.values()]
    if any(network.memory_size for network in networks.values()):
        raise InputError("search needs a model without memory.")
    game, *others = {game_with(each.observation, each.action) for each in policy_specs}
    if game and not others:
        return game
    raise InputError(
        "search needs a policy for one of the compiled board games, connect-four or tic-tac-toe."
    )
