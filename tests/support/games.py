"""Matrix games with known equilibria, and players whose moves are known."""

UNEQUAL_STAKES = {"env": "rock-paper-scissors", "env_args": {"payoff": [[0, -1, 3], [1, 0, -2], [-3, 2, 0]]}}
EQUILIBRIUM = [2 / 6, 3 / 6, 1 / 6]


def rock(observation):
    return 0


def paper(observation):
    return 1


def scissors(observation):
    return 2
