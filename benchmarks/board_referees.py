"""Matches on any board: against OpenSpiel's MCTS, or against alpha-beta in a PettingZoo environment.

Seats alternate, every game starts with two random moves, and a draw counts as half a win.
"""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyspiel

RANDOM_OPENING_MOVES = 2
WIN = 1000
Lead = Callable[[Any, str], float]
"""What alpha-beta makes of a position that is not over, for an agent."""


def against_mcts(name: str, simulations: int, games: int, player: Any) -> float:
    game, rng, scores = pyspiel.load_game(name), np.random.default_rng(0), []
    rollouts = pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=0)
    bot = pyspiel.MCTSBot(game, rollouts, 2, simulations, 1000, solve=True, seed=0, verbose=False)
    for number in range(games):
        state, seat = game.new_initial_state(), number % 2
        while not state.is_terminal():
            if state.move_number() < RANDOM_OPENING_MOVES:
                move = rng.choice(state.legal_actions())
            elif state.current_player() == seat:
                seen, mask = state.observation_tensor(), state.legal_actions_mask()
                move = player.act(seen, agent=f"player_{seat}", mask=mask, greedy=True, state=state)
            else:
                move = bot.step(state)
            state.apply_action(int(move))
        scores.append((np.sign(state.returns()[seat]) + 1) / 2)
    return float(np.mean(scores))


def against_alpha_beta(make: Callable[[], Any], lead: Lead, games: int, player: Any) -> float:
    env, rng, scores = make(), np.random.default_rng(0), []
    for number in range(games):
        env.reset()
        agent, moves = env.possible_agents[number % 2], 0
        while not env.terminations[agent]:
            if (moves := moves + 1) <= RANDOM_OPENING_MOVES:
                env.step(rng.choice(_legal(env)))
            elif env.agent_selection == agent:
                env.step(player.act(env.observe(agent), agent=agent, greedy=True, state=env))
            else:
                env.step(alpha_beta(env, env.agent_selection, 4, lead, rng)[1])
        scores.append((env.rewards[agent] + 1) / 2)
    return float(np.mean(scores))


def alpha_beta(
    env: Any,
    agent: str,
    depth: int,
    lead: Lead,
    rng: np.random.Generator,
    alpha: float = -math.inf,
    beta: float = math.inf,
) -> tuple[float, int | None]:
    """The position's value to the agent, and one of the mover's best moves."""
    if env.terminations[agent]:
        return env.rewards[agent] * (WIN + depth), None
    if not depth:
        return lead(env, agent), None
    is_own, best = env.agent_selection == agent, None
    for move in rng.permutation(_legal(env)).tolist():
        after = copy.deepcopy(env)
        after.step(move)
        value, _ = alpha_beta(after, agent, depth - 1, lead, rng, alpha, beta)
        if is_own and value > alpha:
            alpha, best = value, move
        elif not is_own and value < beta:
            beta, best = value, move
        if alpha >= beta:
            break
    return alpha if is_own else beta, best


def _legal(env: Any) -> np.ndarray:
    return np.flatnonzero(env.observe(env.agent_selection)["action_mask"])
