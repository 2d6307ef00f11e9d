"""Tree search in which a trained policy proposes the moves and values the leaves (Silver et al. 2017)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from sparring.envs.builtin.boards import Game, game_with
from sparring.envs.lookahead.boards import BoardSimulator
from sparring.envs.lookahead.choosing import simulator_for
from sparring.envs.lookahead.simulator import Simulator
from sparring.errors import InputError
from sparring.policies.executors import EAGER, Executor
from sparring.policies.networks import Network
from sparring.policies.networks.base import Inputs
from sparring.policies.search.growing import Evaluator, Result, RootCheck, search, settings_for
from sparring.policies.search.gumbel import Gumbel, Improvement
from sparring.policies.search.tree import PUCT

EXPLORATION = 0.45
LEAVES_AT_ONCE = 4
"""Of each tree, in one pass of the network: a pass over a few positions costs little more than one."""
PRIOR_TEMPERATURE = 0.2
"""Turns Q values into a prior, in units of half their range. A policy's own temperature would leave search
little to consider."""
UNIFORM_SHARE = 0.05
MOST_TREES_ON_TAPE = 16
"""With more, a tape's padding costs more than torch's dispatch."""

Seat = tuple[Network, int]
"""A network, and the agent's place among those that it plays."""


class Guide:
    """Appraises each position with the network of the seat that is to move."""

    def __init__(self, networks: Mapping[str, Network]) -> None:
        self._seats: dict[str, Seat] = {
            agent: (network, seat)
            for network in networks.values()
            for seat, agent in enumerate(network.spec.agents)
        }
        self._executors = {network: network.new_executor() for network in networks.values()}
        board, *others = {game_with(each.spec.observation, each.spec.action) for each in networks.values()}
        self.board: Game | None = None if others else board

    def search(
        self, network: Network, seen: Inputs, states: Sequence[Any] | None, simulations: int
    ) -> Result:
        """For positions in which `network` is to move, and sees this."""
        simulator, roots, appraiser, check = self._prepare(network, seen, states)
        settings = settings_for(simulator, PUCT, EXPLORATION, LEAVES_AT_ONCE, _discount(simulator, network))
        rng = np.random.default_rng(0)  # always the same, so that `probabilities` foretells the move
        return search(simulator, roots, appraiser, settings, simulations, rng, check)

    def improve(
        self,
        network: Network,
        seen: Inputs,
        states: Sequence[Any] | None,
        gumbel: Gumbel,
        rng: np.random.Generator,
    ) -> Improvement:
        """The same in training. Its `lines` are by the network's agents, from the mover on."""
        simulator, roots, appraiser, check = self._prepare(network, seen, states)
        settings = settings_for(simulator, PUCT, EXPLORATION, discount=_discount(simulator, network))
        found = gumbel.search(simulator, roots, appraiser, settings, rng, check)
        lines = np.pad(found.lines, ((0, 0), (0, 1)))
        return found._replace(lines=np.take_along_axis(lines, _in_turn(simulator, network)[seen.seat], 1))

    def _prepare(
        self, network: Network, seen: Inputs, states: Sequence[Any] | None
    ) -> tuple[Simulator, Sequence[Any], Evaluator, RootCheck]:
        simulator, roots = simulator_for(states, seen.observation, self.board)
        # A built-in board is seen from the mover's side, so one seat's network can stand in for the other's.
        stand_in = next(iter(self._seats.values())) if isinstance(simulator, BoardSimulator) else None
        seats = [self._seats.get(agent, stand_in) for agent in simulator.agents]
        appraiser = Appraiser(simulator, seats, self._executors if len(roots) <= MOST_TREES_ON_TAPE else {})
        return simulator, roots, appraiser, partial(_check_roots, simulator, seats, network, seen)


def _in_turn(simulator: Simulator, network: Network) -> np.ndarray:
    """[place, k]: the seat of the network's agent k places on, or -1 for one that the game lacks."""
    agents, places = simulator.agents, np.arange(len(network.spec.agents))
    seats = np.array([agents.index(agent) if agent in agents else -1 for agent in network.spec.agents])
    return seats[(places[:, None] + places) % len(places)]


def _discount(simulator: Simulator, network: Network) -> float:
    """For each move. Training discounts each move of a zero-sum game of two, and else a seat's own."""
    if np.isfinite(simulator.bounds).all():  # only the end pays, and a win is a win however late
        return 1.0
    gamma = max(getattr(network.algorithm, "gamma", 1.0), 1e-3)
    return float(gamma if simulator.is_duel else gamma ** (1 / len(simulator.agents)))


def _check_roots(
    simulator: Simulator,
    seats: Sequence[Seat | None],
    network: Network,
    seen: Inputs,
    part: slice,
    movers: np.ndarray,
    legal: np.ndarray,
) -> None:
    """The state must be the one that was observed. A mask may rule out more moves than the state does."""
    for mover in np.unique(movers) if not isinstance(simulator, BoardSimulator) else ():
        if (seat := seats[mover]) is None or seat[0] is not network:
            raise InputError(
                f'In this state it is the turn of "{simulator.agents[mover]}", not of '
                f"{' or '.join(network.spec.agents)}."
            )
    try:
        rows = simulator.observe(np.arange(len(movers)), network.preprocessor.layout)
    except (TypeError, ValueError):
        rows = None
    if rows is None or not np.array_equal(rows, seen.observation[part]):
        raise InputError(
            "The observation is not what the state shows the agent who is to move. Pass the state as it is "
            "now, and of an environment with wrappers the outermost."
        )
    if width := seen.mask.shape[1]:
        legal[:, :width] &= seen.mask[part]
    if not legal.any(1).all():
        raise InputError("The mask allows no move that is legal in this state.")


class Appraiser:
    """A seat that no network plays gets even priors, and no values of its own."""

    def __init__(
        self, simulator: Simulator, seats: Sequence[Seat | None], executors: Mapping[Network, Executor]
    ) -> None:
        self._simulator, self._executors = simulator, executors
        self._places = np.array([seat[1] if seat else 0 for seat in seats])
        self._plays = {
            network: np.array([seat is not None and seat[0] is network for seat in seats])
            for network, _ in filter(None, seats)
        }
        self._others = {
            network: _in_turn(simulator, network)[:, 1:]
            for network in self._plays
            if network.values_all_agents and not simulator.is_duel
        }

    def __call__(
        self, slots: np.ndarray, movers: np.ndarray, legal: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = np.full((len(slots), len(self._places) + 1), np.nan)  # the last is for absent agents
        priors, guesses = legal.astype(np.float32), np.full(legal.shape, np.nan, np.float32)
        for network, plays in self._plays.items():
            if len(rows := plays[movers].nonzero()[0]):
                own, width = movers[rows], network.layout.mask_width
                observations = self._simulator.observe(slots[rows], network.preprocessor.layout)
                seen = Inputs(
                    observations, legal[rows, :width], self._places[own], np.empty((len(rows), 0), "f")
                )
                estimates, priors[rows, :width], guesses[rows, :width] = self._appraise(network, seen)
                values[rows, own] = estimates[:, 0]
                if network in self._others:
                    values[rows[:, None], self._others[network][seen.seat]] = estimates[:, 1:]
        evenly = legal.sum(1, keepdims=True, dtype=np.float32)
        return values[:, :-1].copy(), priors / priors.sum(1, keepdims=True) + UNIFORM_SHARE / evenly, guesses

    def _appraise(self, network: Network, seen: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        least, most = self._simulator.bounds
        executor = self._executors.get(network, EAGER)
        first, *priors = executor.by_row(_outputs, seen, network.device, network)
        estimates = np.minimum(np.maximum(first, least), most)
        if priors:
            return estimates, priors[0], np.nan
        radius = (most - least) / 2 if most - least < np.inf else getattr(network, "return_radius", 1.0)
        values = estimates.max(1, keepdims=True)
        weights = np.exp((estimates - values) / (PRIOR_TEMPERATURE * radius))
        return values, weights * seen.mask, estimates


def _outputs(network: Network, *tensors: Tensor) -> list[Tensor]:
    inputs = Inputs(*tensors)
    if network.values_actions:
        return [network.q_values(inputs)]
    return [*network.values_and_policy(inputs)]
