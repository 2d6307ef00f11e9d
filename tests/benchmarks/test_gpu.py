import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks import gpu

ABSENT = ("ray", "gymnasium", "pettingzoo", "pydantic", "ruamel", "mlflow", "safetensors", "psutil", "rich")


def test_the_gpu_check_needs_only_torch_and_numba():
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({ABSENT})); from benchmarks import gpu;"
        "print(gpu.gradient_error('cpu'), gpu.score_against_random(gpu.train('cpu', 0.1)))"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    error, score = map(float, done.stdout.split()[-2:])
    assert 0 < error < 1e-4  # the rounding of float32
    assert 0.2 < score <= 1


def test_the_gpu_check_measures_a_wrong_gradient(monkeypatch):
    def too_long_in_float32(*arguments, grad=torch.autograd.grad, **options):
        return [each * (1.01 if each.dtype == torch.float32 else 1) for each in grad(*arguments, **options)]

    monkeypatch.setattr(gpu, "COPIES", 64)
    monkeypatch.setattr(torch.autograd, "grad", too_long_in_float32)
    assert gpu.gradient_error("cpu") == pytest.approx(0.01, rel=0.02)
