import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
ONLY_LOOPBACK = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-quic",
]


def is_up(port):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


@pytest.fixture(scope="session")
def without_clock():
    def without_clock(history):
        return [
            {k: v for k, v in record.items() if k not in ("seconds", "steps_per_second", "time")}
            for record in history
        ]

    return without_clock


@pytest.fixture(scope="session")
def free_port():
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return free_port


@pytest.fixture(scope="session")
def wait_until():
    def wait_until(condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.1)
        return result

    return wait_until


@pytest.fixture(scope="session")
def serving(wait_until):
    """A real MLflow server on 127.0.0.1."""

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

    return serving


@pytest.fixture(scope="session")
def answering():
    """Yields the address of a server whose status and body for a path are `answer(path)`."""

    @contextmanager
    def answering(answer):

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, body = answer(self.path)
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body.encode())

            do_POST = do_GET

            def log_message(self, *arguments):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()

    return answering


@pytest.fixture(scope="session")
def browsing():
    """Headless Chromium that can reach nothing but 127.0.0.1."""
    if not CHROMIUM:
        pytest.skip("There is no Chromium on the PATH.")

    @contextmanager
    def browsing(port):
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=ONLY_LOOPBACK)
            page = browser.new_page(
                base_url=f"http://127.0.0.1:{port}", viewport={"width": 1500, "height": 1000}
            )
            page.set_default_timeout(90_000)
            try:
                yield page
            finally:
                page.screenshot(path="last-page.png")  # in the test's folder, to look at after a failure
            browser.close()

    return browsing
