"""Judges of a trained policy that share no code with training or with `sparring evaluate`.

They play it on the original environments, through `act` or `probabilities` alone:

    python -m benchmarks.referees connect-four RUN
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import gymnasium
import numpy as np
import pettingzoo
import pyspiel
from mpe2 import simple_spread_v4
from open_spiel.python.algorithms.exploitability import nash_conv
from open_spiel.python.policy import TabularPolicy

import sparring
from benchmarks import small_tasks

Figures = dict[str, float]
Opponent = Callable[[pyspiel.State], int]

RANDOM_OPENING_MOVES = 2
FIRST_EPISODE_SEED = 1_000_000
MODES = {"greedy return": True, "sampled return": False}


class Player(Protocol):
    def act(self, observation: Any, *, agent: str, greedy: bool) -> Any: ...

    def probabilities(self, observation: Any, *, agent: str, mask: Any) -> np.ndarray: ...


def connect_four(player: Player, games: int = 300, simulations: int = 100) -> Figures:
    """Wins plus half the draws, as a share of the games, with seats alternating."""
    game, rng = pyspiel.load_game("connect_four"), np.random.default_rng(0)
    board = pettingzoo.make("aec", "classic/connect_four-v3")
    bot = pyspiel.MCTSBot(
        game,
        pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=0),
        uct_c=2,
        max_simulations=simulations,
        max_memory_mb=1000,
        solve=True,
        seed=0,
        verbose=False,
    )

    def at_random(state: pyspiel.State) -> int:
        return int(rng.choice(state.legal_actions()))

    def score(opponent: Opponent, seat: int) -> float:
        agent, state = board.possible_agents[seat], game.new_initial_state()
        board.reset()
        while not board.terminations[agent]:
            if state.move_number() < RANDOM_OPENING_MOVES:
                move = at_random(state)
            elif board.agent_selection == agent:
                move = player.act(board.observe(agent), agent=agent, greedy=True)
            else:
                move = opponent(state)
            board.step(move)
            state.apply_action(move)
        return (board.rewards[agent] + 1) / 2

    return {
        f"score against {name}": float(np.mean([score(opponent, number % 2) for number in range(games)]))
        for name, opponent in (("MCTS", bot.step), ("random", at_random))
    }


def strong_connect_four(player: Player) -> Figures:
    return {
        f"score against {simulations:,}": connect_four(player, games, simulations)["score against MCTS"]
        for simulations, games in ((1000, 150), (10_000, 40))
    }


def tic_tac_toe(player: Player) -> Figures:
    """Walks every line of play that an opponent can choose, from either seat."""
    board = pettingzoo.make("aec", "classic/tictactoe-v3")

    def results(agent: str, moves: list[int]) -> list[float]:
        board.reset()
        for move in moves:
            board.step(move)
        if board.terminations[agent]:
            return [board.rewards[agent]]
        observation = board.observe(board.agent_selection)
        if board.agent_selection == agent:
            choices = [player.act(observation, agent=agent, greedy=True)]
        else:
            choices = np.flatnonzero(observation["action_mask"]).tolist()
        return [result for move in choices for result in results(agent, [*moves, move])]

    lines = [result for agent in board.possible_agents for result in results(agent, [])]
    return {"losing lines": lines.count(-1), "lines": len(lines)}


def exploitability(name: str, player: Player) -> Figures:
    """By OpenSpiel's own best responses."""
    game = pyspiel.load_game(name)
    table = TabularPolicy(game)
    for state, row in zip(table.states, table.action_probability_array, strict=True):
        agent, mask = f"player_{state.current_player()}", state.legal_actions_mask()
        row[:] = player.probabilities(state.information_state_tensor(), agent=agent, mask=mask)
    return {"exploitability": nash_conv(game, table, use_cpp_br=True) / game.num_players()}


def spread(player: Player, episodes: int = 300) -> Figures:
    """The mean return per agent on mpe2's simple_spread."""
    env = simple_spread_v4.parallel_env()

    def play(seed: int, greedy: bool) -> float:
        (observations, _), total = env.reset(seed=seed), 0.0
        while env.agents:
            actions = {a: player.act(observations[a], agent=a, greedy=greedy) for a in env.agents}
            observations, rewards, *_ = env.step(actions)
            total += sum(rewards.values()) / len(rewards)
        return total

    return _mean_returns(play, episodes)


def single_agent(env_id: str, player: Player, episodes: int = 100) -> Figures:
    env = gymnasium.make(env_id)

    def play(seed: int, greedy: bool) -> float:
        (observation, _), total, over = env.reset(seed=seed), 0.0, False
        while not over:
            action = player.act(observation, agent="agent", greedy=greedy)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, over = total + float(reward), terminated or truncated
        return total

    return _mean_returns(play, episodes)


def multi_goal(player: Player, episodes: int = 400) -> Figures:
    """Where sampled episodes end, by the rules of Haarnoja et al. (2017)."""
    goals, rng = np.array([(5, 0), (-5, 0), (0, 5), (0, -5)]), np.random.default_rng(0)
    shares = np.zeros(len(goals))
    for position in rng.normal(0, 0.1, (episodes, 2)):
        for _ in range(30):
            position = (position + player.act(position, agent="agent", greedy=False)).clip(-7, 7)
            if (at_goal := np.linalg.norm(goals - position, axis=1) < 1).any():
                shares += at_goal / episodes
                break
    return {"share at a goal": float(shares.sum()), "share at the rarest goal": float(shares.min())}


def _mean_returns(play: Callable[[int, bool], float], episodes: int) -> Figures:
    seeds = range(FIRST_EPISODE_SEED, FIRST_EPISODE_SEED + episodes)
    return {name: float(np.mean([play(seed, greedy) for seed in seeds])) for name, greedy in MODES.items()}


REFEREES: dict[str, Callable[[Player], Figures]] = {
    "connect-four": connect_four,
    "connect-four-strong": strong_connect_four,
    "kuhn-poker": partial(exploitability, "kuhn_poker"),
    "leduc-poker": partial(exploitability, "leduc_poker"),
    "liars-dice": partial(exploitability, "liars_dice"),
    "tic-tac-toe": tic_tac_toe,
    "spread": spread,
    "cartpole": partial(single_agent, "CartPole-v1"),
    "acrobot": partial(single_agent, "Acrobot-v1"),
    "pendulum": partial(single_agent, "Pendulum-v1"),
    "multi-goal": multi_goal,
    "lunar-lander": partial(single_agent, "LunarLander-v3"),
    "mountain-car": partial(single_agent, "MountainCar-v0"),
    "bit-flip-25": partial(small_tasks.bit_flip, 25),
    **{env_id: partial(small_tasks.toy_text, env_id) for env_id in small_tasks.TOY_TEXT},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("referee", choices=REFEREES)
    parser.add_argument("run", help="a run folder")
    parser.add_argument("--search", type=int, metavar="N", help="simulations before each move")
    arguments = parser.parse_args()
    print(json.dumps(REFEREES[arguments.referee](sparring.load(arguments.run, search=arguments.search))))


if __name__ == "__main__":
    main()
