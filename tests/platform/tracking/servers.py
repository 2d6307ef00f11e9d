"""Real MLflow servers on 127.0.0.1."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.request import urlopen


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


def is_up(port):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


@contextmanager
def serving(module_and_arguments, port, folder):
    command = [sys.executable, "-m", *module_and_arguments, "--port", str(port)]
    settings = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(command, cwd=folder, env=settings, start_new_session=True) as server:
        try:
            wait_until(lambda: is_up(port) or server.poll() is not None)
            yield
        finally:
            os.killpg(server.pid, signal.SIGKILL)
