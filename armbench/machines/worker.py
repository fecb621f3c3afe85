"""One worker process, as its parent sees it."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from armbench import worker
from armbench.machines import failures
from armbench.machines.failures import WorkerFailure
from armbench.machines.link import Link
from armbench.support import progress
from armbench.support.errors import UnsupportedError
from armbench.worker import boot, protocol

_BOOTSTRAP = "import sys; exec(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))  # armbench worker"
_PIPE_BYTES = 1 << 19  # about one picture, so that `eval` seldom waits on it
_NOT_FOUND = (126, 127)


class Worker:
    """Every request has a phase and a time limit, so that a failure can be explained."""

    def __init__(self, link: Link, python: list[str], timeout: float) -> None:
        self._link, self._timeout = link, timeout
        self._phase, self._limit, self._deadline = "start", timeout, time.monotonic() + timeout
        self._cpu_s = 0.0
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            command, pipe = link.command([*python, "-c", _BOOTSTRAP]), subprocess.PIPE
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=pipe,
                stdout=pipe,
                stderr=self._stderr,
                start_new_session=True,
                pipesize=_PIPE_BYTES,
            )
        except OSError as error:
            self._stderr.close()
            raise UnsupportedError(f"cannot start {python[0]}: {error.strerror}") from None
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        os.set_blocking(self._requests.fileno(), False)
        try:
            self._write(_program())
            heard = b""
            while not heard.endswith(protocol.GREETING):
                heard = heard[-len(protocol.GREETING) :] + self._read_some(4096)
        except BaseException as error:
            self.close()
            if isinstance(error, WorkerFailure) and self._process.returncode in (0, 1, 2, *_NOT_FOUND):
                raise UnsupportedError(f"cannot use {python[0]} as the worker's Python: {error}") from None
            raise

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def call(self, phase: str, function: str, /, extra_time: float = 0, **arguments: Any) -> Any:
        self._phase, self._limit = phase, self._timeout + extra_time
        self._deadline = time.monotonic() + self._limit
        protocol.send(self._write, {"function": function, "arguments": arguments, "timeout": self._limit})
        reply = protocol.receive(self._read)
        self._link.workers_cpu_s += reply["cpu_s"] - self._cpu_s
        self._cpu_s = reply["cpu_s"]
        if "unavailable" in reply:
            raise UnsupportedError(reply["unavailable"])
        if "error" in reply:
            raise WorkerFailure(self._phase, failures.raised(reply["error"], self._last_words()))
        return reply["value"]

    def close(self) -> None:
        """On a board, the worker ends when it finds its input closed."""
        self._requests.close()
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._replies.close()
        self._stderr.close()

    def _write(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            self._wait(self._requests.fileno(), select.POLLOUT)
            try:
                unsent = unsent[os.write(self._requests.fileno(), unsent) :]
            except BrokenPipeError:
                raise self._death() from None

    def _read(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            data += self._read_some(min(count - len(data), 1 << 20))
        return bytes(data)

    def _read_some(self, limit: int) -> bytes:
        self._wait(self._replies.fileno(), select.POLLIN)
        if not (data := os.read(self._replies.fileno(), limit)):
            raise self._death()
        return data

    def _wait(self, descriptor: int, event: int) -> None:
        poll = select.poll()
        poll.register(descriptor, event)
        while not poll.poll(1000 * min(max(self._deadline - time.monotonic(), 0), 1)):
            if time.monotonic() > self._deadline:
                raise WorkerFailure(
                    self._phase, failures.hung(self._limit, None if self._link.host else self._process.pid)
                )
            if self._phase != "test":
                progress.redraw()

    def _death(self) -> WorkerFailure:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        return WorkerFailure(self._phase, failures.died(self._process.returncode, self._link.host, self._last_words()))

    def _last_words(self) -> str:
        length = os.fstat(self._stderr.fileno()).st_size
        return os.pread(self._stderr.fileno(), 4000, max(length - 4000, 0)).decode(errors="replace")


@functools.cache
def _program() -> bytes:
    """The whole worker package as one script, behind its length."""
    root = Path(worker.__file__).parent
    modules = {path.relative_to(root).with_suffix("").parts: path for path in root.rglob("*.py")}
    sources = {
        ".".join((boot.PACKAGE, *parts)).removesuffix(".__init__"): path.read_text(encoding="utf-8")
        for parts, path in modules.items()
    }
    script = f"{sources.pop(f'{boot.PACKAGE}.boot')}\nSOURCES.update({sources!a})\nmain()\n".encode()
    return b"%d\n%b" % (len(script), script)
