"""One ordinary run as a Tune trainable. Training has a thread, so that Tune can ask it to stop."""

from __future__ import annotations

import os
import queue
import threading
import traceback
from contextlib import suppress
from typing import Any

from ray import tune

from sparring.platform import training
from sparring.platform.cluster.gpus import hide_unreserved_gpus
from sparring.platform.config import Config
from sparring.platform.config.credentials import redacted
from sparring.platform.config.saving import as_written
from sparring.platform.config.unused import holding_warnings
from sparring.platform.runs import RunFolder
from sparring.platform.runs.metrics import Record
from sparring.platform.sweep.trials import Measure

_ANSWER_SECONDS = 1
_GIVEN_AGAIN = ("tracking", "checkpoint", "env", "env_args", "wrappers", "curriculum", "evaluation")
"""The first two may have changed, and the others may hold secrets, which the run did not save."""


class RunTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any], runs: list[tuple[Config, Measure]], folder: str) -> None:  # type: ignore[override]
        hide_unreserved_gpus()
        self._runs, self._folder = runs, folder
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        if os.path.isdir(self._folder):  # the copy that was sent to the cluster lacks earlier runs
            os.chdir(self._folder)
        self._results: queue.Queue[dict[str, Any]] = queue.Queue()
        self._stop_asked = threading.Event()
        self._thread = threading.Thread(target=self._train, args=self._runs[new_config["index"]], daemon=True)
        self._thread.start()
        return True

    def step(self) -> dict[str, Any]:
        with suppress(queue.Empty):
            return self._results.get(timeout=_ANSWER_SECONDS)
        return {"done": False}

    def cleanup(self) -> None:
        """Returns once the run has saved."""
        if hasattr(self, "_thread"):
            self._stop_asked.set()
            self._thread.join()

    def stop(self) -> None:
        """The actor's last call. As it exits, Ray's native code now and then prints traces of its locks."""
        super().stop()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)

    def _train(self, config: Config, measure: Measure) -> None:
        def report(record: Record) -> None:
            if self._stop_asked.is_set():
                raise KeyboardInterrupt
            if (value := measure.of(record)) is not None:
                self._results.put({"percent": 100 * (record["progress"] or 0), "value": value})

        try:
            with holding_warnings():  # the sweep has given them once
                if RunFolder.exists(str(config.output)):
                    os.environ.update(config.provenance.variables)  # another node lacks them
                    written = as_written(config)
                    training.resume(
                        str(config.output), {name: written[name] for name in _GIVEN_AGAIN}, report
                    )
                else:
                    training.train(config, report)
            self._results.put({"done": True, "ended": True})
        except training.Interrupted:
            pass
        except BaseException:  # also an environment's sys.exit: the sweep goes on, and reports it
            self._results.put({"done": True, "ended": True, "failure": redacted(traceback.format_exc())})
