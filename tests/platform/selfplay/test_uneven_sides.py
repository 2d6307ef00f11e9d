"""Scores and ratings where the side decides who wins, and which games of two are rated."""

import numpy as np
import pytest

import sparring
from sparring.platform.competition.tournament.matches import Entrant, play_all
from sparring.platform.competition.tournament.standings import standings
from sparring.platform.config import load_config
from sparring.platform.evaluation import evaluate
from sparring.platform.rollout.opponents import Scripted
from sparring.platform.selfplay.league import League
from sparring.platform.selfplay.pool import Snapshot
from tests.support.turn_games import TurnGame


class Handicap(TurnGame):
    """Each bids once. The first takes the difference from the second, and a random 10 to 100 besides."""

    metadata = {}  # noqa: RUF012
    actions = 4

    def __init__(self, luck="own", shared=False):
        super().__init__()
        self.luck, self.shared = luck, shared

    def begin(self, seed):
        self.pot = (np.random.default_rng(seed) if self.luck == "own" else np.random).uniform(10, 100)

    def view(self, seat):
        return [seat, 0, 0]

    def move(self, seat, action):
        self.pot += -action if seat else action
        return ([self.pot, self.pot if self.shared else -self.pot], None) if seat else ([0, 0], 1)


def bidding(action):
    return lambda observation: action


@pytest.mark.parametrize("luck", ["own", "global"])
def test_a_small_edge_shows_through_the_handicap_and_the_luck(luck):
    entrants = [Entrant(str(bid), Scripted(bidding(bid))) for bid in (1, 3, 0)]
    returns, _ = play_all(load_config({"env": Handicap, "env_args": {"luck": luck}}), entrants, 60)
    result = standings(["1", "3", "0"], returns)
    assert len(np.unique(returns[0, ::2, 0])) == 30
    assert result["return_interval"][1][0] == pytest.approx([2, 2])
    assert (result["paired"], result["wins"][1], result["winner"]) == (True, [60, None, 60], "3")
    assert result["ratings"]["3"] > 0 > result["ratings"]["0"]


@pytest.mark.parametrize(
    "keys",
    [
        {"env": "openspiel/kuhn_poker"},
        {"env": "openspiel/leduc_poker", "evaluation.openings": 1},
        {"env": "connect-four", "evaluation.openings": 6},
        {"env": "tag"},
    ],
    ids=lambda keys: keys["env"],
)
def test_both_games_of_a_pair_have_the_same_start(keys, plan_for, preferring):
    config = (plan := plan_for(keys, algorithm="ppo")).config
    twin = Snapshot(0, preferring(plan, 1)).player
    twin.mode = "greedy"
    (returns,), _ = play_all(config, [Entrant(name, twin) for name in "ab"], 400)
    same = np.isclose(returns[::2], returns[1::2, ::-1]).all(1)
    assert returns[::2, 0].std() > 0.5
    assert same.mean() > (0.6 if "leduc" in keys["env"] else 0.999)  # its public card is dealt later


def test_evaluate_counts_pairs_only_where_the_side_decides(plan_for, preferring):
    plan = plan_for({"env": Handicap, "algorithm": "ppo"})
    result = evaluate(plan.config, preferring(plan, 2), against=bidding(1), episodes=40, greedy=True)
    assert (result["paired"], result["score"], result["wins"]) == (True, 1, 40)
    plan = plan_for({"env": "openspiel/kuhn_poker", "algorithm": "ppo"})
    result = evaluate(plan.config, preferring(plan, 1), against=bidding(1), episodes=200, greedy=True)
    assert (result["paired"], result["wins"], result["losses"]) == (False, 100, 100)


@pytest.mark.parametrize("policies", ["shared", "separate"])
def test_the_ladder_and_the_best_follow_the_returns(policies, plan_for, preferring):
    plan = plan_for({"env": Handicap, "algorithm": "ppo", "policies": policies, "evaluation.episodes": 20})
    league, ratings = League(plan), {}
    for steps, bid in enumerate([1, 2, 3, 0]):
        scores, standing = league.assess(snapshot := Snapshot(steps, preferring(plan, bid)), 0)
        league.keep(snapshot, scores, standing, 0)
        ratings[bid] = standing["rating"]
    assert ratings[1] < ratings[2] < ratings[3] > ratings[0]
    assert league.kept["best"].steps == 2


def test_a_game_of_two_is_rated_though_it_declares_nothing(sparring_json):
    run = sparring.train(env=f"{__file__}:Handicap", algorithm="ppo", stop={"steps": 2000}, tracking=False)
    assert run.summary["rating"] > 0
    assert sparring_json("evaluate", f"{run.path}@best", "--against", "random")["score"] > 0.5


def test_a_cooperative_game_of_two_is_not_rated(plan_for, preferring):
    plan = plan_for({"env": Handicap, "env_args": {"shared": True}, "algorithm": "ppo"})
    scores, standing = League(plan).assess(Snapshot(0, preferring(plan, 1)), 0)
    assert (list(scores), standing) == (["self"], {})
    returns, _ = play_all(plan.config, [Entrant(str(bid), Scripted(bidding(bid))) for bid in (0, 1)], 8)
    assert "cooperate" in standings(["0", "1"], returns)["verdict"]


def test_luck_does_not_add_up_to_a_rating(plan_for, monkeypatch):
    """The policy never changes. It always beats random play, and its other games are tosses of a coin."""
    rng, league = np.random.default_rng(0), League(plan_for({"env": "tag", "algorithm": "ppo"}))

    def tosses(new, rivals, stage):
        won = [rng.random(100) < (0.5 if hasattr(each, "networks") else 1) for each in rivals]
        return np.where(np.array(won)[..., None], [1.0, -1], [-1.0, 1])

    monkeypatch.setattr(league.ladder, "play", tosses)
    ratings = []
    for snapshot in (Snapshot(steps, {}) for steps in range(60)):
        league.keep(snapshot, {}, standing := league.standing(snapshot, {}, 0), 0)
        ratings.append(standing["rating"])
    assert np.mean(ratings[-10:]) == pytest.approx(ratings[0], abs=50)
