import numpy as np
import pytest

from sparring.platform.competition.tournament.matches import pairs_of
from sparring.platform.competition.tournament.standings import standings
from sparring.platform.selfplay.ratings import BradleyTerry, equilibrium, shortest_cycle


def simulated(strengths, games, rng):
    """[pair, game, player of the pair] returns of 1 and -1."""
    lead = -np.diff(strengths[pairs_of(len(strengths))])
    won = rng.random((len(lead), games)) < 1 / (1 + 10 ** (-lead / 400))
    return np.where(won[..., None], [1.0, -1.0], [-1.0, 1.0])


def test_three_wins_in_four_are_191_points():
    fit = BradleyTerry(np.array([[1, 0]]), np.array([0.75]), np.array([10_000]))
    assert fit.ratings == pytest.approx([0, 400 * np.log10(3)], abs=0.01)


def test_a_clean_sweep_has_a_finite_rating():
    assert 800 < BradleyTerry(np.array([[1, 0]]), np.array([1.0]), np.array([200])).ratings[1] < 2000


def test_known_strengths_are_recovered_within_their_intervals():
    strengths, rng = np.array([0.0, -150, 100, 300, 350, 800]), np.random.default_rng(0)
    results = [standings(list("abcdef"), simulated(strengths, 200, rng)) for _ in range(40)]
    ratings = np.array([list(result["ratings"].values()) for result in results])
    ends = np.array([list(result["rating_intervals"].values()) for result in results])[:, 1:]
    assert ratings.mean(0) == pytest.approx(strengths, abs=10)
    assert 0.88 < ((ends[..., 0] < strengths[1:]) & (strengths[1:] < ends[..., 1])).mean() < 0.995
    assert {(result["cyclic"], result["winner"]) for result in results} == {(False, "f")}


def test_noise_among_equals_is_no_cycle_and_no_winner():
    result = standings(list("abcdefghijkl"), simulated(np.zeros(12), 100, np.random.default_rng(0)))
    assert (result["cyclic"], result["winner"]) == (False, None)


@pytest.mark.parametrize(
    ("payoff", "mixture"),
    [
        ([[2, -1], [-1, 1]], [0.4, 0.6]),
        ([[1, 2, 3], [0, 1, 9]], [1, 0]),
        ([[2e-9, -1e-9], [-1e-9, 1e-9]], [0.4, 0.6]),
    ],
)
def test_equilibria_worked_by_hand(payoff, mixture):
    assert equilibrium(np.array(payoff, float)) == pytest.approx(mixture)


def test_the_shortest_cycle_is_found_in_order():
    beats = np.zeros((5, 5), bool)
    beats[[0, 1, 2, 3], [1, 2, 3, 4]] = True
    assert shortest_cycle(beats) is None
    beats[4, 0] = beats[3, 1] = True
    assert shortest_cycle(beats) == [1, 2, 3]


def test_many_small_wins_do_not_outweigh_a_few_large_losses():
    lead = np.array([1.0] * 9 + [-30]).repeat(2)
    result = standings(["often", "richly"], np.tile(np.column_stack([lead, -lead]), (30, 1))[None])
    assert result["score"][0][1] == pytest.approx(0.9)
    assert result["ratings"]["richly"] == pytest.approx(400 * np.log10(30 / 9), abs=2)
    assert result["winner"] == "richly"


def test_who_clearly_wins_a_match_is_rated_higher_whatever_the_others_results():
    """a beats b, though b does so much better against c that its total is the highest."""
    won = np.arange(1000) < np.array([600, 600, 990])[:, None]
    fit = BradleyTerry(pairs_of(3), won.mean(1), np.full(3, 1000))
    ratings = standings(list("abc"), np.where(won[..., None], [1.0, -1.0], [-1.0, 1.0]))["ratings"]
    assert fit.ratings[1] > 50
    assert (ratings["a"], ratings["b"]) == pytest.approx((0, -1))
    assert ratings["c"] < -200


def test_a_single_pair_of_games_proves_nothing():
    result = standings(list("ab"), np.array([[[1.0, -1], [1, -1]]]))
    assert (result["winner"], result["return_interval"][0][1]) == (None, None)
