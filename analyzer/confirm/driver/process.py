"""Runs the driver in another process, which may hang or die without taking the caller along."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from typing import IO, Any, Literal

from .caches import cache_variables

Status = Literal["ok", "compile_failed", "launch_failed", "wrong_result", "timeout", "crashed", "unconfirmed"]
"""The last is only in recorded tables: the row ran, but nothing showed it to be right."""

START_DEADLINE_S = 120.0
# -P keeps the working folder off the path. The caller's path comes last, so it can supply but not shadow.
_BOOTSTRAP = f"import sys; sys.path += sys.argv[1:]; from {__package__}.worker import serve; serve()"
# A program that comes from a cache has no build log, and so no register count. BLAS's idle threads spin.
_VARIABLES = {"CUDA_CACHE_DISABLE": "1", "PYOPENCL_NO_CACHE": "1", "OPENBLAS_NUM_THREADS": "1"}


class RunFailure(Exception):
    """A request that the driver refused, or that the worker did not survive."""

    def __init__(self, status: Status, detail: str, deadline_s: float | None = None) -> None:
        super().__init__(status, detail, deadline_s)
        self.status, self.detail, self.deadline_s = status, detail, deadline_s


class WorkerProcess:
    """Calls the methods of worker.Service. After a timeout or a crash it is closed."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **cache_variables(), **_VARIABLES},
            start_new_session=True,
        )
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=relay, args=(self._child.stdout, self._replies), daemon=True).start()

    @property
    def is_open(self) -> bool:
        return not self._log.closed

    def call(self, deadline_s: float, method: str, *arguments: Any) -> Any:
        assert self._child.stdin
        with contextlib.suppress(OSError):  # A dead worker shows as the end of its replies.
            send(self._child.stdin, (method, arguments))
        try:
            reply = self._replies.get(timeout=deadline_s)
        except queue.Empty:
            self.close()
            raise RunFailure("timeout", f"the {method} took over {deadline_s:g} s", deadline_s) from None
        if reply is EOFError:
            detail = self._cause_of_death()
            self.close()
            raise RunFailure("crashed", detail)
        if isinstance(reply, RunFailure):
            raise reply
        return reply

    def close(self) -> None:
        assert self._child.stdin
        self._child.kill()
        # A process stuck inside a GPU driver may outlast the signal.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        with contextlib.suppress(OSError):
            self._child.stdin.close()
        self._log.close()

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        code = self._child.returncode or 0
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2000))
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"the worker process died ({cause})", *last_words])


def send(stream: IO[bytes], message: Any) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def relay(stream: IO[bytes], messages: "queue.SimpleQueue[Any]") -> None:
    """Queues the messages of the other process, then EOFError when it has gone."""
    # A dying process can leave half a message, which fails to load in many ways.
    with stream, contextlib.suppress(Exception):
        while True:
            messages.put(pickle.load(stream))
    messages.put(EOFError)
