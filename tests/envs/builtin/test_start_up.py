import json
import subprocess
import sys

SCRIPT = """
import json, sys
import numpy as np
from numba.core import event
from sparring.envs.builtin import bandit, connect_four, spread, tag, tic_tac_toe
from sparring.envs.protocol import Request
from sparring.envs.spaces import ActionLayout

with event.install_recorder("numba:compile") as compilations:
    for env_class in bandit.Bandit, connect_four.ConnectFour, tic_tac_toe.TicTacToe, spread.Spread, tag.Tag:
        env = env_class(Request())
        env.reset()
        env.step([ActionLayout(g.action).empty(1, len(g.seats)) for g in env.spec.groups])
print(json.dumps([len(compilations.buffer), sorted({"gymnasium", "ray", "torch"} & set(sys.modules))]))
"""


def test_a_second_process_compiles_nothing_and_imports_nothing_heavy():
    subprocess.check_output([sys.executable, "-c", SCRIPT])
    assert json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT])) == [0, []]
