"""Run by BenchMARL's own Python. It takes the work as JSON, and prints steps per second."""

import json
import sys
import tempfile
import time

import torch
from benchmarl.algorithms import IppoConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

job = json.loads(sys.argv[1])
torch.set_num_threads(1)


class Stopwatch(Callback):
    rounds, began = -2, 0.0

    def on_batch_collected(self, batch: object) -> None:
        self.rounds += 1
        if self.rounds <= 0:
            self.began = time.perf_counter()
        elif (elapsed := time.perf_counter() - self.began) > job["seconds"]:
            print(self.rounds * job["batch"] / elapsed)
            raise SystemExit


config, model = ExperimentConfig.get_from_yaml(), MlpConfig.get_from_yaml()
model.num_cells = job["hidden"]
with tempfile.TemporaryDirectory() as folder:
    vars(config).update(
        on_policy_collected_frames_per_batch=job["batch"],
        on_policy_n_envs_per_worker=job["copies"],
        on_policy_minibatch_size=job["minibatch"],
        on_policy_n_minibatch_iters=job["epochs"],
        evaluation=False,
        evaluation_interval=1000 * job["batch"],
        render=False,
        loggers=[],
        create_json=False,
        save_folder=folder,
    )
    task = VmasTask.SIMPLE_SPREAD.get_from_yaml()
    Experiment(task, IppoConfig.get_from_yaml(), model, 0, config, model, [Stopwatch()]).run()
