import gymnasium
import numpy as np
import pytest
from scipy import stats

from sparring.errors import EnvError
from sparring.platform.competition.tournament.matches import Entrant, play_all
from sparring.platform.config import load_config
from sparring.platform.evaluation import cutoff, evaluate
from sparring.platform.evaluation.intervals import mean_interval, score_interval
from sparring.platform.planning.planner import make_plan
from sparring.platform.reports.recording import record
from sparring.platform.rollout.opponents import Opponent
from tests.support.scripted import Beat, Script
from tests.support.tasks import Graph


def untrained(episodes, against=None, greedy=False, **config):
    plan = make_plan(load_config(config))
    return evaluate(plan.config, plan.networks(), against=against, episodes=episodes, greedy=greedy)


def test_near_random_play_has_tic_tac_toes_known_odds():
    """Random play: the first seat wins 58.5% of games, and the second 28.8%."""
    result = untrained(8000, "random", env="tic-tac-toe", algorithm="ppo")
    assert result["return"] == pytest.approx({"player_1": 0.297, "player_2": -0.297}, abs=0.05)
    assert result["score"] == pytest.approx(0.5, abs=0.02)
    assert result["draws"] / 8000 == pytest.approx(0.127, abs=0.015)
    assert result["wins"] + result["draws"] + result["losses"] == 8000


def test_search_beats_an_untrained_policy_on_the_twin_and_on_the_original():
    for env in ("connect-four", "classic/connect_four-v3"):
        assert untrained(20, "mcts:200", env=env)["score"] < 0.1


def test_a_function_gets_the_environments_own_observation_and_must_play_legally():
    def first_free(observation, agent):
        assert observation["observation"].shape == (3, 3, 2)
        seats.add(agent)
        return int(observation["action_mask"].argmax())

    seats = set()
    assert untrained(11, first_free, env="tic-tac-toe")["episodes"] == 11
    assert seats == {"player_1", "player_2"}
    with pytest.raises(EnvError, match="not legal"):
        untrained(10, lambda observation: 0, env="tic-tac-toe")


def test_the_team_with_the_higher_return_wins():
    paid = {"a": 5.0, "b": 3.0, "c": 0.0, "d": 3.0}
    beat = Beat(tuple(paid), paid, dict.fromkeys(paid, "terminated"))
    script = Script("parallel", tuple(paid), dict.fromkeys(paid, 0), (beat,))
    policies = {"ours": {"agents": ["a", "c"]}, "theirs": {"agents": "*", "fixed": "random"}}
    config = {"env": script.make, "policies": policies}
    assert untrained(4, "random", teams=[["a", "c"], ["b", "d"]], **config)["losses"] == 4
    assert untrained(4, "random", **config)["score"] == 0.5


def test_short_episodes_are_not_favoured():
    long_way = [{0: (1, place + 1 if place < 30 else None), 1: (1, None)} for place in range(1, 31)]
    moves = [{0: (0, None), 1: (0, 1)}, *({0: options[0]} for options in long_way)]
    assert untrained(400, env=lambda: Graph(moves))["return"]["agent"] == pytest.approx(15, abs=2.5)


def test_an_endless_episode_is_cut_off():
    result = untrained(3, env=lambda: Graph([{0: (2, 0)}]), evaluation={"max_steps": 50})
    assert (result["return"], result["episode_length"]) == ({"agent": 100}, 50)
    assert result["cut"] == 3


def test_a_long_episode_is_played_to_its_end(caplog):
    result = untrained(1, env=lambda: Graph([{0: (0.1, 0)}], limit=30_000))
    assert (result["return"]["agent"], result["cut"]) == (pytest.approx(3000), 0)
    assert not caplog.messages


@pytest.fixture
def short_limits(monkeypatch):
    monkeypatch.setattr(cutoff, "ENDLESS_STEPS", 10)
    monkeypatch.setattr(cutoff, "LONGEST_EPISODE", 100)


def test_endless_episodes_are_waited_for_once_and_scored_alike(short_limits, caplog):
    steps = []
    result = untrained(24, env=lambda: Graph([{0: (lambda rng: steps.append(1) or 2, 0)}]))
    assert (result["return"], result["interval"]["agent"][1], result["cut"]) == ({"agent": 20}, 20, 24)
    assert len(steps) < 2 * 8 * 100
    assert ["evaluation.max_steps" in message for message in caplog.messages] == [True]


def test_a_time_limit_is_always_waited_for(short_limits):
    result = untrained(2, env=lambda: gymnasium.wrappers.TimeLimit(Graph([{0: (1, 0)}]), 300))
    assert (result["return"], result["cut"]) == ({"agent": 300}, 0)


def test_endless_episodes_do_not_shorten_the_long_ones_beside_them(short_limits):
    way = [{0: (1, place + 1 if place < 51 else None)} for place in range(2, 52)]
    result = untrained(40, env=lambda: Graph([{0: (0, 1), 1: (0, 2)}, {0: (0, 1)}, *way]))
    assert 5 < result["cut"] < 35
    assert result["return"]["agent"] == pytest.approx(50 * (40 - result["cut"]) / 40)


def test_recordings_and_tournaments_count_what_they_cut(short_limits, tmp_path):
    plan = make_plan(load_config({"env": lambda: Graph([{0: (2, 0)}])}))
    written = record(plan.config, plan.networks(), tmp_path / "endless.npz", 12, greedy=False)
    assert (written["cut"], written["decisions"], written["return"]) == (12, 120, {"agent": 20})
    entrants = [Entrant(name, Opponent()) for name in "ab"]
    assert play_all(load_config({"env": "connect-four", "evaluation.max_steps": 3}), entrants, 4)[1] == 4


def test_intervals_are_scipys():
    values = np.array([1.0, 2, 4, 9])
    assert mean_interval(values) == pytest.approx(stats.t.interval(0.95, 3, values.mean(), stats.sem(values)))
    assert score_interval(0.9, 30) == pytest.approx(stats.binomtest(27, 30).proportion_ci(method="wilson"))
