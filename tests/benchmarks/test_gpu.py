"""The GPU checks themselves, with the CPU in the GPU's place."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks.gpu import checks
from benchmarks.gpu.cases import FAMILIES
from benchmarks.gpu.training import Training

ABSENT = ("ray", "gymnasium", "pettingzoo", "pydantic", "ruamel", "mlflow", "safetensors", "psutil", "rich")
WITHOUT_THEM = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT}))
import benchmarks.gpu.__main__
from benchmarks.gpu.cases import FAMILIES, WORKLOADS
from benchmarks.gpu.training import Training

for case in [*FAMILIES.values(), *WORKLOADS.values()]:
    training = Training(case, "cpu", records=False)
training.learn(training.sample())
assert training.trainer.updates
"""


def test_they_need_only_torch_and_numba():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", WITHOUT_THEM], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_they_measure_a_wrong_gradient(monkeypatch):
    def too_long_in_float32(*arguments, grad=torch.autograd.grad, **options):
        return [each * (1.01 if each.dtype == torch.float32 else 1) for each in grad(*arguments, **options)]

    training = Training(FAMILIES["ppo, continuous"], "cpu", records=False)
    assert 0 < checks.gradient_error(training, "cpu") < 1e-5  # the rounding of float32
    monkeypatch.setattr(torch.autograd, "grad", too_long_in_float32)
    assert checks.gradient_error(training, "cpu") == pytest.approx(0.01, rel=0.02)
