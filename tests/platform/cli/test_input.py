"""What the commands answer without training."""

import json
import os
import socket
import subprocess
import sys
from urllib.request import urlopen

import pytest

from sparring.platform.cli import main
from sparring.platform.cli.progress import Progress


def answer(capsys, *arguments):
    with pytest.raises(SystemExit) as exit:
        main(arguments)
    return exit.value.code, *capsys.readouterr()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "Did you mean 'train'?"),
        ("train", "env is missing"),
        ("train conect-four", 'Did you mean "connect-four"?'),
        ("train connect-four stop.seconds 60", 'not "stop.seconds"'),
        ("train connect-four stop.secnds=60", 'Did you mean "seconds"?'),
        ("train env=CartPol-v1", 'Did you mean "CartPole-v1"?'),
        ("train env=Pendulum-v1 algorithm=dqn", "These fit: ppo"),
        ("train env=bandit output=nowhere://ann:hunter2@host/run", "Cannot use nowhere://host/run"),
        ("train env=bandit --steps 5", "No such option: --steps"),
        ("resume nothing", "is not a run folder"),
        ("evaluate runs:/0123", "there is no such file"),
        ("export run --to model.pt", "must end in .onnx"),
        ("record run --to nowhere/film.gif", "a folder that exists"),
        ("sweep connect-four", "has no `sweep` block"),
        ("check no_such_module:make", "no_such_module"),
    ],
)
def test_wrong_input_is_a_plain_line_and_leaves_nothing_behind(capsys, command, message):
    status, out, err = answer(capsys, *command.split())
    assert (status, out, os.listdir()) == (2, "", [])
    assert message in err
    assert len(err.splitlines()) <= 2
    assert "hunter2" not in err


def test_help_and_list_import_nothing_heavy():
    script = (
        "import atexit, sys; from sparring.platform.cli import main\n"
        "heavy = {'torch', 'ray', 'mlflow', 'numba', 'gymnasium'}\n"
        "atexit.register(lambda: print(heavy & set(sys.modules)))\n"
        "main(['list'])"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert all(name in out for name in ("connect-four", "soft-q", "bandit"))
    assert out.endswith("set()\n")


def test_check_reports_groups_and_what_fits(sparring_json):
    found = sparring_json("check", "tag", "env_args.continuous_actions=true", "env_args.num_adversaries=2")
    assert [group["agents"] for group in found["groups"]] == [["adversary_0", "adversary_1"], ["agent_0"]]
    assert ("ppo" in found["algorithms"], "dqn" in found["algorithms"], found["breaches"]) == (
        True,
        False,
        [],
    )


def test_check_fails_on_a_fault_that_would_stop_training(capsys):
    with open("nan_wrapper.py", "w") as file:
        file.write(
            "from gymnasium.wrappers import TransformReward as T\nspoil = lambda e: T(e, lambda r: r * 1e999)"
        )
    status, out, _ = answer(capsys, "check", "CartPole-v1", "wrappers=nan_wrapper:spoil")
    assert status == 1
    assert all(word in out for word in ("Discrete(2)", "error", "reward", "fix"))


def test_without_a_terminal_progress_is_a_few_plain_lines(capsys):
    with Progress() as progress:
        for second in range(1, 3601):
            pace = {
                "steps": 1000 * second,
                "seconds": second,
                "steps_per_second": 1000,
                "progress": second / 3600,
            }
            progress.show(
                pace | {"return": {"[red]": 2.0, "b": -1.0}, "evaluation": {"random": {"score": 0.5}}}
            )
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "1,000 steps  1,000/s  0:01  0%  59:59 left  return [red] 2, b -1  against random 0.50"
    assert 12 < len(lines) < 40


def test_ui_serves_the_default_store(free_port, serving, tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = answer(capsys, "ui", "--port", str(taken.getsockname()[1]))
    assert (status, "Try --port" in err) == (2, True)
    port = free_port()
    address = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id=0"
    with serving(["sparring", "ui"], port, tmp_path), urlopen(address) as response:
        assert json.load(response)["experiment"]["artifact_location"] == f"file://{tmp_path}/mlartifacts/0"
