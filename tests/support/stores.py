"""A disk and an S3 server that show each call to a hook, and give their files without Sparring."""

import errno
import io
import os
import shutil
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from sparring.platform.rllib import learner_files
from sparring.policies import files

BUCKET, PREFIX = "bucket", "team/name/run"
ERROR, TIME_OUT, KILL = "error", "time-out", "kill"
"""What a hook may answer. A call that times out has had its effect."""


class Killed(BaseException):
    pass


class Store:
    def hold(self, files):
        self.clear()
        for name, content in files.items():
            self.put(name, content)


class Disk(Store):
    CALLS = (
        (io, ["open"]),
        (os, ["open", "stat", "listdir", "mkdir", "rename", "replace", "unlink", "rmdir", "fsync"]),
        (files, ["save_file", "load_file"]),
        (learner_files, ["save_file", "load_file"]),
    )

    def __init__(self, root):
        self.root, self.uri = root, str(root)
        self._hook = None

    def files(self):
        return {
            p.relative_to(self.root).as_posix(): p.read_bytes() for p in self.root.rglob("*") if p.is_file()
        }

    def put(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def delete(self, name):
        (self.root / name).unlink()

    def clear(self):
        shutil.rmtree(self.root, ignore_errors=True)

    @contextmanager
    def hooked(self, hook):
        self._hook = hook
        with pytest.MonkeyPatch.context() as patch:
            for module, names in self.CALLS:
                for name in names:
                    patch.setattr(module, name, self._wrapped(name, getattr(module, name)))
            yield

    def _wrapped(self, name, call):
        def wrapper(*arguments, **options):
            paths = [str(each) for each in arguments if isinstance(each, str | Path)]
            paths = [path for path in paths if path.startswith(self.uri)]
            ours = paths or name == "fsync" or options.get("dir_fd")
            # The operating system releases a killed process's lock, so those calls must go through.
            if not (ours and self._hook) or any(path.endswith(".lock") for path in paths):
                return call(*arguments, **options)
            hook, self._hook = self._hook, None
            try:
                fault = hook(name, "".join(paths[-1:]))
            finally:
                self._hook = hook
            if fault == KILL:
                raise Killed
            if fault == ERROR:
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            result = None if name == "fsync" else call(*arguments, **options)
            if fault == TIME_OUT:
                if name == "open":
                    os.close(result) if isinstance(result, int) else result.close()
                raise OSError(errno.ETIMEDOUT, os.strerror(errno.ETIMEDOUT))
            return result

        return wrapper


class Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        pass


class S3(Store):
    """moto's server. Its hook may also answer with an HTTP status and S3's code for the error."""

    def __init__(self):
        self._moto, self._hook, self._turn = create_backend_app("s3"), None, threading.Lock()
        self._backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._backend.create_bucket(BUCKET, "us-east-1")
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True, request_handler=Quiet)
        self.options = f"?endpoint_override=127.0.0.1:{self._server.port}&scheme=http&region=us-east-1"
        self.uri = f"s3://{BUCKET}/{PREFIX}{self.options}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._backend.reset()

    def buckets(self):
        return list(self._backend.buckets)

    def files(self):
        keys = self._backend.get_bucket(BUCKET).keys
        return {name.removeprefix(f"{PREFIX}/"): keys[name].value for name in keys if not name.endswith("/")}

    def put(self, name, content):
        self._backend.put_object(BUCKET, f"{PREFIX}/{name}", content)

    def delete(self, name):
        self._backend.delete_object(BUCKET, f"{PREFIX}/{name}")

    def clear(self):
        for name in list(self._backend.get_bucket(BUCKET).keys):
            self._backend.delete_object(BUCKET, name)

    @contextmanager
    def hooked(self, hook):
        self._hook = hook
        try:
            yield
        finally:
            self._hook = None

    def _serve(self, environ, start_response):
        request = Request(environ)
        with self._turn:
            fault = self._hook and self._hook(request.method, request.full_path.rstrip("?"))
            if fault in (None, TIME_OUT):
                response = Response.from_app(self._moto, environ, buffered=True)
        if fault == TIME_OUT:
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        elif fault:
            # pyarrow's client would itself repeat a request that gets a 5xx, for seconds.
            status, code = (400, "Broken") if fault in (ERROR, KILL) else fault
            request.get_data()
            response = Response(f"<Error><Code>{code}</Code><Message>No.</Message></Error>", status)
        return response(environ, start_response)
