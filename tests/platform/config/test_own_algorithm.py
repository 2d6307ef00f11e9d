"""The settings of the user's own algorithm, and the usual mistakes in its class."""

from __future__ import annotations

import enum
import math
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
import torch

import sparring
from sparring import InputError
from sparring.platform.config import config_data, dump_config, load_config
from sparring.platform.config.restoring import parse_saved_config
from sparring.platform.runs import RunFolder
from sparring.policies.algorithms import Auto, GradientAlgorithm, Schedule, setting
from sparring.policies.algorithms.q_learning import QLearning
from sparring.policies.networks import ActorCritic

TINY = {"env": "bandit", "stop": {"steps": 64}, "tracking": False, "evaluation": {"episodes": 0}}
EXAMPLES = Path(sparring.__file__).parents[1] / "examples"


class Norm(enum.Enum):
    L1 = "l1"
    L2 = "l2"


@dataclass(frozen=True)
class Clip:
    low: float = -1.0
    norm: Norm = Norm.L1


class Varied(QLearning):
    K: int = 3
    copy: bool = False
    label: str = "Some Text"
    mode: Literal["a", "b"] = "a"
    betas: tuple[float, float] = (0.9, 0.5)
    extra: list[float] = setting([])
    by_name: dict[str, float] = setting({"Red-1": 1.0})
    by_seat: dict[int, float] = setting({0: 1.0})
    ceiling: float = math.inf
    maybe: int | None = None
    norm: Norm = Norm.L2
    clip: Clip = Clip()
    place: Path = Path("here")
    weight: Schedule = setting(1.0, ge=0)


def test_settings_of_every_usual_type_come_back_from_a_run():
    given = {"K": 5, "copy": True, "by_name": {"Blue-2": 2}, "clip": {"norm": "l2"}, "weight": [1, 0]}
    run = sparring.train(**TINY, algorithm={"name": Varied, "compile": False, **given})
    sparring.resume(run.path, stop={"steps": 128}, algorithm={"norm": "l1"})
    loaded = sparring.load(run.path, trust=True).networks["agent"].algorithm
    expected = Varied(
        K=5, copy=True, by_name={"Blue-2": 2.0}, clip=Clip(norm=Norm.L2), norm=Norm.L1, weight=[1, 0]
    )
    for algorithm in (loaded, load_config(f"{run.path}/config.yaml").algorithm):
        for name in Varied.__annotations__:
            assert getattr(algorithm, name) == getattr(expected, name), name
    assert Path(run.path).name.startswith("bandit-Varied-")


def test_an_instance_stands_for_its_class_and_settings():
    own = {"agents": "agent", "algorithm": Varied(K=7)}
    config = load_config({"env": "bandit", "algorithm": QLearning(gamma=0.5), "policies": {"own": own}})
    saved = parse_saved_config(dump_config(config), "config.yaml")
    assert (saved.algorithm.name, saved.algorithm.gamma) == ("dqn", 0.5)
    assert saved.algorithm_for("own") == Varied(name=f"{__name__}:Varied", K=7)
    with pytest.raises(InputError, match=r"algorithm.weight must be .*at least 0"):
        load_config({"env": "bandit", "algorithm": Varied(weight=-1)})


class NoLoss(GradientAlgorithm):
    def build_network(self, spec):
        return ActorCritic(spec)


class MisspeltMethod(QLearning):
    def target_return(self, network, batch): ...


class MisspeltDefault(QLearning):
    gama = 0.5


class NoDefault(QLearning):
    size: int


class Unchosen(QLearning):
    size: int | Auto = "auto"


class Unsavable(QLearning):
    layer: type = torch.nn.ReLU


class Hiding(QLearning):
    horizon: int = 5


class Untyped(QLearning):
    size = 3


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (NoLoss, "must define loss"),
        (MisspeltMethod, 'Did you mean "target_returns"'),
        (MisspeltDefault, 'Did you mean "gamma"'),
        (NoDefault, "needs a default for its setting size"),
        (Hiding, "setting horizon .* would hide"),
        (Unchosen, "leaves its setting size at auto"),
        (Unsavable, "algorithm.layer has a default .* that cannot be saved"),
        ({"name": Untyped, "size": 4}, "algorithm.size .* a setting has a type"),
        ({"name": Varied, "lable": "x"}, 'Did you mean "label"'),
    ],
)
def test_a_mistake_is_named_before_there_is_a_run(algorithm, message):
    with pytest.raises(InputError, match=message):
        sparring.train(**TINY, algorithm=algorithm)
    assert not Path("runs").exists()


def test_a_run_whose_class_is_gone_can_be_read_but_not_resumed():
    shutil.copy(EXAMPLES / "munchausen.py", "soon_gone.py")
    run = sparring.train(
        **TINY, algorithm={"name": "soon_gone.py:Munchausen", "alpha": 0.5, "compile": False}
    )
    del sys.modules["soon_gone"]
    with pytest.raises(InputError, match="trust=True"):
        sparring.load(run.path)
    assert "soon_gone" not in sys.modules

    Path("soon_gone.py").unlink()
    assert config_data(RunFolder.open(run.path).config)["algorithm"]["alpha"] == 0.5
    with pytest.raises(InputError, match=r"There is no file .*soon_gone.py"):
        sparring.resume(run.path)
