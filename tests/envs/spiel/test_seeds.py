import pyspiel
import pytest

from sparring.envs.spiel.games import with_seed


@pytest.fixture(scope="module")
def deals(played):
    """How two episodes start in each of six copies."""

    def deals(game, seed, env_args=None):
        batch = played(f"openspiel/{game}", env_args=env_args, copies=6, seed=seed)
        first = [rows.tobytes() for rows in batch.observation[0]]
        batch.reset()
        return first + [rows.tobytes() for rows in batch.observation[0]]

    return deals


@pytest.mark.parametrize("game", ["negotiation", "bridge_uncontested_bidding", "zerosum(game=negotiation())"])
def test_a_game_that_draws_its_own_chance_takes_it_from_the_seed(deals, game):
    assert len({*deals(game, 0), *deals(game, 1)}) == 24
    assert deals(game, 0) == deals(game, 0)


def test_hanabis_first_player_comes_from_the_seed(played):
    def starters(seed):
        batch = played("openspiel/hanabi(random_start_player=True)", copies=16, seed=seed)
        return batch.acting.argmax(1).tolist()

    assert starters(0) == starters(0) != starters(1)
    assert set(starters(0)) == {0, 1}


def test_a_seed_that_the_user_gave_is_kept(deals, played):
    state = pyspiel.load_game("negotiation(rng_seed=7)").new_initial_state()
    state.apply_action(0)
    given = played("openspiel/negotiation", env_args={"rng_seed": 7}, seed=3)
    assert given.render() == str(state)
    assert deals("negotiation(rng_seed=7)", 0) == deals("negotiation(rng_seed=7)", 1)


def test_a_seed_that_makes_the_task_is_not_touched():
    assert with_seed({"name": "deep_sea"}, 5) == {"name": "deep_sea"}
    assert with_seed({"name": "stones_and_gems"}, 5) == {"name": "stones_and_gems", "rng_seed": 5}
