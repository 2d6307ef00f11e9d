"""Whole runs: convergence, ratings, the best policy, resuming, and the commands that measure them."""

import json
from pathlib import Path

import numpy as np
import pyspiel
import pytest
import torch
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability

import sparring
from sparring.errors import InputError
from sparring.platform.cli import app
from sparring.platform.competition.best_response import lower_bound
from sparring.platform.config import load_config
from sparring.platform.evaluation import evaluate
from sparring.platform.loading import find_policy
from sparring.platform.process.threads import torch_threads
from sparring.platform.runs import RunFolder
from sparring.platform.selfplay.exploitability import exact
from sparring.platform.selfplay.league import League
from sparring.platform.selfplay.pool import Snapshot
from sparring.platform.tracking.store import connect
from sparring.policies.policy import Policy
from tests.support import games
from tests.support.games import EQUILIBRIUM, UNEQUAL_STAKES

PURE = [f"{games.__file__}:{name}" for name in ("rock", "paper", "scissors")]
KUHN = pyspiel.load_game("kuhn_poker")


def command(*words):
    app(list(map(str, words)), standalone_mode=False)


def tournament(run, *words):
    command("tournament", run, *words)
    return json.loads(Path(run, "tournament", "results.json").read_text())


def snapshots(run):
    return [name for name in RunFolder.open(run).checkpoints.policies() if name.isdecimal()]


def by_openspiel(policy):
    """A policy with memory is led through the earlier decisions of each information state."""
    table = spiel_policy.TabularPolicy(KUHN)
    for state, row in zip(table.states, table.action_probability_array, strict=True):
        agent, earlier = f"player_{state.current_player()}", KUHN.new_initial_state()
        policy.reset()
        for action in state.history():
            if earlier.current_player() == state.current_player():
                policy.act(earlier.information_state_tensor(), agent, earlier.legal_actions_mask())
            earlier.apply_action(action)
        row[:] = policy.probabilities(state.information_state_tensor(), agent, state.legal_actions_mask())
    return exploitability.exploitability(KUHN, table)


@pytest.fixture(scope="module")
def regularised(tmp_path_factory):
    output = tmp_path_factory.mktemp("regularised") / "run"
    return sparring.train("rock-paper-scissors", **UNEQUAL_STAKES, tracking=False, output=output)


@pytest.fixture(scope="module")
def kuhn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kuhn")
    return sparring.train(
        "kuhn-poker",
        stop={"steps": 1_000_000},
        evaluation={"every_seconds": 0.2},
        tracking={"uri": f"sqlite:///{folder}/mlflow.db"},
        output=folder / "run",
    )


def test_regularised_self_play_settles_where_plain_self_play_circles(mixtures, regularised):
    assert np.abs(mixtures(sparring.load(regularised.path)) - EQUILIBRIUM).max() < 0.03
    plain = sparring.train(
        "rock-paper-scissors",
        **UNEQUAL_STAKES,
        algorithm={"magnet": 0, "entropy": 0, "barrier": 0},
        tracking=False,
    )
    path = np.array([mixtures(sparring.load(f"{plain.path}@{steps}")) for steps in snapshots(plain.path)])
    assert set(path.argmax(-1).ravel()) == {0, 1, 2}
    assert np.abs(path[-1] - EQUILIBRIUM).max() > 0.1


def test_a_tournament_of_pure_players_shows_the_cycle_and_the_equilibrium(regularised, capsys):
    with torch_threads(7):
        result = tournament(regularised.path, *PURE, "--snapshots", 0, "--games", 10)
        assert torch.get_num_threads() == 7
    assert result["return"] == [[None, -1, 3], [1, None, -2], [-3, 2, None]]
    assert result["wins"] == [[None, 0, 10], [10, None, 0], [0, 10, None]]
    assert list(result["nash"].values()) == pytest.approx(EQUILIBRIUM)
    assert list(result["ratings"].values()) == pytest.approx([0, 0, 0], abs=1e-3)
    assert (result["cycle"], result["winner"]) == ([PURE[0], PURE[2], PURE[1]], None)
    assert "The results are cyclic" in capsys.readouterr().out


def test_kuhn_poker_is_learned_and_measured_as_openspiel_measures_it(sparring_json, kuhn):
    measured = sparring_json("exploitability", kuhn.path)
    assert measured["exploitability"] == pytest.approx(by_openspiel(sparring.load(kuhn.path)), abs=1e-6)
    assert measured["exploitability"] == pytest.approx(kuhn.summary["exploitability"], abs=1e-6)
    assert measured["nash_conv"] == pytest.approx(2 * measured["exploitability"])
    assert measured["exploitability"] < 0.05


def test_exploitability_carries_a_policys_memory(plan_for):
    plan = plan_for("kuhn-poker", model={"memory": "gru"})
    networks = plan.networks()
    networks["player"].actor.layer.weight.data *= 200
    assert exact(plan.config, networks)["exploitability"] == pytest.approx(
        by_openspiel(Policy(networks)), abs=1e-6
    )


def test_the_best_of_a_poker_run_is_the_least_exploitable(kuhn):
    seen = [record["exploitability"] for record in kuhn.history if "exploitability" in record]
    assert by_openspiel(sparring.load(f"{kuhn.path}@best")) == pytest.approx(min(seen), abs=1e-6)


def test_ratings_and_tournaments_reach_mlflow(kuhn):
    result = tournament(kuhn.path, "--snapshots", 3, "--games", 20)
    client, run_id = connect(f"sqlite:///{Path(kuhn.path).parent}/mlflow.db"), kuhn.summary["mlflow_run_id"]
    logged = client.get_run(run_id).data.metrics
    assert logged["evaluation/rating"] == pytest.approx(kuhn.summary["rating"])
    assert logged["evaluation/score/random"] == kuhn.summary["evaluation"]["random"]["score"]
    assert logged["tournament/rating"] == pytest.approx(result["ratings"][f"@{kuhn.summary['steps']}"])
    saved = {Path(each.path).name for each in client.list_artifacts(run_id, "tournament")}
    assert saved == {"results.json", "scores.png", "ratings.png"}


def test_a_trained_response_finds_most_of_the_exact_exploitability(kuhn):
    config = load_config(RunFolder.open(kuhn.path).config, ["stop.steps=400000"])
    untrained = lower_bound(config, find_policy(f"{kuhn.path}@0")[1], None, print)
    assert not untrained["exact"]
    assert 0.37 < untrained["exploitability"] < 0.4584


def test_a_worse_policy_is_rated_lower_and_does_not_replace_the_best(plan_for, preferring):
    plan = plan_for({"env": "tic-tac-toe", "algorithm": "ppo", "evaluation": {"episodes": 600}})
    league = League(plan)

    def rating(cell):
        snapshot = Snapshot.of(preferring(plan, cell), cell)
        standing = league.standing(snapshot, {}, 0)
        league.keep(snapshot, {}, standing, 0)
        return standing["rating"]

    centre, edge = rating(4), rating(7)
    assert centre > 50 > 0 > edge
    assert league.kept["best"].steps == 4


@pytest.mark.parametrize("opponents", ["prioritized", "nash"])
def test_the_pool_is_resumed_unchanged(opponents):
    keys = {"env": "tic-tac-toe", "self_play": {"opponents": opponents, "snapshot_every": 1000}}
    run = sparring.train(**keys, algorithm={"batch": 1024}, stop={"steps": 3000}, tracking=False)
    pool = RunFolder.open(run.path).newest_checkpoint() / "snapshots"
    before = {file.parent.name: file.read_bytes() for file in pool.glob("*/*.safetensors")}
    sparring.resume(run.path, stop={"steps": 5000})
    pool = RunFolder.open(run.path).newest_checkpoint() / "snapshots"
    after = {file.parent.name: file.read_bytes() for file in pool.glob("*/*.safetensors")}
    assert (len(before), len(after)) == (3, 5)
    assert before.items() < after.items()


def test_runners_train_against_the_pool_and_share_a_tournament(local_ray):
    run = sparring.train(
        env="tic-tac-toe",
        self_play={"opponents": "pool", "latest_share": 0},
        resources={"runners": 1},
        stop={"steps": 5000},
        tracking=False,
    )
    assert sum(run.summary["return"].values()) != 0  # the two seats' returns are from different games
    words = "perfect", "--snapshots", 2, "--games", 40
    shared = tournament(run.path, *words)
    assert shared == tournament(run.path, *words, "resources.runners=0")
    assert shared["winner"] == "perfect"
    assert [row[-1] for row in shared["wins"]] == [0, 0, 0, None]


def test_what_cannot_be_measured_says_why():
    run = sparring.train(env="bandit", stop={"steps": 500}, tracking=False)
    assert sparring.load(f"{run.path}@best").agents == ["agent"]
    with pytest.raises(InputError, match="two teams"):
        command("tournament", run.path)
    with pytest.raises(InputError, match="add --best-response"):
        command("exploitability", run.path)


def test_perfect_never_lets_a_won_game_of_nim_go(plan_for):
    plan = plan_for({"env": "openspiel/nim", "env_args": {"pile_sizes": "1;2;3", "is_misere": False}})
    result = evaluate(plan.config, plan.networks(), against="perfect", episodes=200, greedy=False)
    assert result["return"]["player_0"] == -1  # the piles' exclusive or is 0, so whoever starts is lost
