"""`sparring record --to FILE.gif`, and the film at the end of a run."""

import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

import sparring
from sparring.envs.canvas import RED, YELLOW
from sparring.envs.catalog import BUILT_IN, make_env
from sparring.envs.protocol import Request
from sparring.envs.random_play import RandomPlayer
from sparring.platform.cli import main
from tests.support.toys import Cue, small


class Lamp(Cue):
    """It gets brighter with each step, and needs to know its mode from the start."""

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode=None, broken=False):
        super().__init__()
        self.screen = np.ones((6, 8, 3), np.uint8) if render_mode == "rgb_array" and not broken else None

    def render(self):
        return self.screen * 50 * (4 - self.left)


def frames_of(file):
    with Image.open(file) as gif:
        return [
            (np.array(frame.convert("RGB")), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)
        ]


def record(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["record", *arguments])
    return ended.value.code


def test_a_film_shows_every_step_and_the_end_at_the_environments_pace(capsys):
    sparring.train(**small(steps=64, env=f"{__name__}:Lamp", output="run", evaluation={"episodes": 1}))
    assert record("run", "--to", "lamp.GIF", "--episodes", "2") == 0
    episode = [(0, 250), (50, 250), (100, 250), (150, 250), (200, 1250)]
    for file, episodes in (("lamp.GIF", 2), ("run/pictures/episode.gif", 3)):
        assert [(frame.max(), duration) for frame, duration in frames_of(file)] == episode * episodes
    assert record("run", "--to", "none.gif", "env=tests.support.toys:Cue") == 2
    assert "does not render" in capsys.readouterr().err
    assert not os.path.exists("none.gif")


@pytest.mark.parametrize(("env", "env_args", "warnings"), [("Lamp", {"broken": True}, 1), ("Cue", {}, 0)])
def test_a_run_finishes_without_a_film(env, env_args, warnings, caplog):
    keys = small(steps=64, env=f"{__name__}:{env}", env_args=env_args, evaluation={"episodes": 1})
    assert not Path(sparring.train(**keys).path, "pictures").exists()
    assert len(caplog.records) == warnings


def test_a_board_game_ends_with_its_last_stone():
    sparring.train(**small(steps=64, env="tic-tac-toe", output="run"))
    assert record("run", "--to", "game.gif", "--episodes", "1", "--against", "perfect") == 0
    frames = [
        frame[::120, ::120].astype(int) for frame in (each[64:, 64:] for each, _ in frames_of("game.gif"))
    ]
    first, second = (
        [np.abs(frame - ImageColor.getrgb(colour)).max(2) < 20 for frame in frames]
        for colour in (RED, YELLOW)
    )
    assert [(a.sum(), b.sum()) for a, b in zip(first, second, strict=True)] == [
        ((n + 1) // 2, n // 2) for n in range(len(frames))
    ]
    won = second[-1]
    assert len(frames) == 10 or won.all(0).any() or won.all(1).any() or 3 in (won.trace(), won[::-1].trace())


def pole():
    return gymnasium.make("CartPole-v1")


def poles():
    return gymnasium.make_vec("CartPole-v1", 2, "sync")


@pytest.mark.parametrize(
    ("env", "wrappers"),
    [
        *(
            (name, [])
            for name in (
                *BUILT_IN,
                "openspiel/kuhn_poker",
                "mpe/simple_spread",
                "classic/tictactoe-v3",
                pole,
                poles,
            )
        ),
        ("multi-goal", [gymnasium.Wrapper]),
    ],
)
def test_the_final_frame_is_neither_the_first_nor_the_next_episodes(env, wrappers, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    batch = make_env(env, {}, Request(render=True), wrappers)
    batch.reset()
    first, player = batch.render(), RandomPlayer(batch, 0)
    while not batch.done[0]:
        batch.step(player.actions())
    last = batch.final_frame
    batch.reset()
    assert type(first) is type(last) is (str if "openspiel" in str(env) else np.ndarray)
    assert not np.array_equal(first, last)
    assert not np.array_equal(batch.render(), last)
    batch.close()
