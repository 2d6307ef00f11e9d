"""An argument of a command takes effect, or is named in a warning."""

import numpy as np
import pytest

import sparring
from sparring.platform.cli import main
from tests.support.toys import small


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    stages = [{"after": {"steps": 1}, "env_args": {"pay": 0, "base": 1}}]
    sparring.train(**small("dqn", steps=64, curriculum=stages, output=folder / "cue"))
    sparring.train(**small(steps=64, env="tic-tac-toe", output=folder / "game"))
    sparring.train(**small(steps=64, env="rock-paper-scissors", output=folder / "matrix"))
    return folder


def printed(capsys, command):
    with pytest.raises(SystemExit) as exit:
        main(command.split())
    assert exit.value.code == 0
    return [line.split() for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("evaluate {}/cue algorithm.temperature=1 seed=3 tracking=false", ["algorithm.temperature"]),
        ("evaluate {}/cue metrics.right=sum metrics.gvae=sum stop.steps=5", ["stop.steps", "metrics.gvae"]),
        ("evaluate {}/game --episodes 1 --search 2 --sample", ["--sample"]),
        ("record {}/cue --to a.npz model.hidden=[3] evaluation.episodes=2", ["model.hidden"]),
        ("tournament {}/game --games 2 --snapshots 1 self_play.openings=2", ["self_play.openings"]),
        ("exploitability {}/matrix stop.steps=5 --episodes 9", ["stop.steps", "--episodes"]),
        ("exploitability {}/matrix --best-response model.bins=3 init=x --episodes 9", ["init", "model.bins"]),
        ("check bandit algorithm=dqn env_args.means=[1,0]", ["algorithm"]),
    ],
)
def test_arguments_that_a_command_does_not_use_are_named(runs, capsys, caplog, command, named):
    printed(capsys, command.format(runs))
    assert [message.split()[0] for message in caplog.messages] == named


def test_env_args_hold_over_those_of_the_curriculum(runs, capsys):
    assert printed(capsys, f"evaluate {runs}/cue")[-1][:2] == ["agent", "4"]
    assert printed(capsys, f"evaluate {runs}/cue env_args.base=2")[-1][:2] == ["agent", "8"]


def test_evaluation_keys_do_what_the_options_do(runs, capsys):
    by_options = printed(capsys, f"evaluate {runs}/game --against random --episodes 6")
    assert (
        printed(capsys, f"evaluate {runs}/game evaluation.against=random evaluation.episodes=6") == by_options
    )


def test_the_seed_reaches_an_environment_that_uses_the_global_generator(runs, capsys):
    def cues(seed):
        printed(capsys, f"record {runs}/cue --to cues.npz seed={seed}")
        return np.load("cues.npz")["observations"].tolist()

    assert cues(1) == cues(1) != cues(2)


def test_a_cut_is_shown(runs, capsys):
    assert printed(capsys, f"evaluate {runs}/cue evaluation.max_steps=2 --episodes 7")[1][:3] == [
        "cut",
        "off",
        "7",
    ]


def test_solve_takes_the_discount_of_a_file_for_another_algorithm(tmp_path, capsys):
    (tmp_path / "task.yaml").write_text("{env: gridworld, algorithm: {name: q-learning, gamma: 0.5}}")
    from_file, by_option = (
        printed(capsys, f"solve {source} tracking=false")[:5]
        for source in ("task.yaml", "gridworld --gamma 0.5")
    )
    assert from_file == by_option
