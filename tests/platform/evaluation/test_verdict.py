import numpy as np
import pytest

from sparring.platform.evaluation.verdict import match_of, points


def test_the_higher_return_wins_and_only_rounding_error_is_a_draw():
    returns = np.array([[[1, -1], [-3, -2], [0, 0]], [[0.1 + 0.2, 0.3], [1e-12, 0], [1e6, 1e6 + 0.01]]])
    assert points(returns).tolist() == [[1, 0, 0.5], [0.5, 1, 0]]


def test_with_one_margin_a_match_is_scored_by_its_games():
    lead = np.array([1.0, 1, 1, 0, -1, 1, 0, 0])
    assert match_of(np.column_stack([lead, -lead]))[:2] == pytest.approx((5.5 / 8, 8))


def test_with_several_margins_each_pair_weighs_as_much_as_its_lead():
    lead = np.array([50.0, -47, 20, -21])
    assert match_of(np.column_stack([lead, -lead]))[:2] == pytest.approx((3 / 4, 4**2 / (3**2 + 1)))
