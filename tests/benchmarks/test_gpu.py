import subprocess
import sys
from pathlib import Path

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
    assert error == 0
    assert 0.2 < score <= 1
