import numpy as np

from sparring.platform.evaluation.verdict import points


def test_the_higher_return_wins_and_only_rounding_error_is_a_draw():
    returns = np.array([[[1, -1], [-3, -2], [0, 0]], [[0.1 + 0.2, 0.3], [1e-12, 0], [1e6, 1e6 + 0.01]]])
    assert points(returns).tolist() == [[1, 0, 0.5], [0.5, 1, 0]]
