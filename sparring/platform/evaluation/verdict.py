"""Who won a game, from the players' returns. Evaluation, ratings and tournaments all use this rule."""

import numpy as np

WIN, DRAW, LOSS = 1.0, 0.5, 0.0


def points(returns: np.ndarray) -> np.ndarray:
    """The first player's WIN, DRAW or LOSS. Returns that differ only by rounding error are a draw.

    returns: [..., 2] -> [...]
    """
    first, second = np.moveaxis(returns, -1, 0)
    return np.select([np.isclose(first, second, rtol=1e-9, atol=0), first > second], [DRAW, WIN], LOSS)
