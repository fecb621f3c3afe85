"""One worker process, as its parent sees it."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, ParamSpec, TypeVar

from armbench.machines import failures, shipping
from armbench.machines.failures import WorkerFailure
from armbench.machines.link import Link
from armbench.support import deadline, log, progress
from armbench.support.errors import UnsupportedError
from armbench.worker import protocol
from armbench.worker.messages import Reply, Request

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_BOOTSTRAP = "import sys; exec(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))  # armbench worker"
_PIPE_BYTES = 1 << 19  # about one picture, so that `eval` seldom waits on it
_NOT_FOUND = (126, 127)


class Phase(NamedTuple):
    """A step that is expected to take a while. Its time limit starts after that."""

    name: str
    expected_s: float = 0


class Worker:
    """Every request has a phase and a time limit, so that a failure can be explained."""

    is_kept = False
    """Whether it outlives the work at hand, so that a deadline must not leave a request half answered."""

    def __init__(self, link: Link, python: list[str], timeout: float) -> None:
        self._link, self._timeout = link, timeout
        self._phase, self._limit, self._deadline = "start", timeout, time.monotonic() + timeout
        self._cpu_s = 0.0
        self._lock = threading.Lock()  # streams that start together all ask the one monitor
        self._sent = set(shipping.sources_of(shipping.WORKER_PACKAGE))
        self._unsent: dict[str, str] = {}
        self._logged_bytes = 0
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = link.start(
                [*python, "-c", _BOOTSTRAP],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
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
            self._write(shipping.program())
            heard = b""
            while not heard.endswith(protocol.GREETING):
                heard = heard[-len(protocol.GREETING) :] + self._read_some(4096)
        except BaseException as error:
            self._log_output()
            self.close()
            if isinstance(error, WorkerFailure) and self._process.returncode in (0, 1, 2, *_NOT_FOUND):
                raise UnsupportedError(f"cannot use {python[0]} as the worker's Python: {error}") from None
            raise

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def send_module(self, name: str) -> None:
        """Let the worker import a module or a package. The source goes with the next request."""
        if name not in self._sent:
            self._unsent |= shipping.sources_of(name)
            self._sent |= self._unsent.keys()

    def send_pipeline(self) -> None:
        for module in shipping.PIPELINE:
            self.send_module(module)

    def call(
        self,
        phase: str | Phase,
        function: Callable[Arguments, Returned],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Returned:
        """Run a function in the worker. Tuples come back as lists."""
        deadline.check()
        with self._lock:
            self._begin(Phase(phase) if isinstance(phase, str) else phase)
            self.send_module(function.__module__)
            request = Request(function.__module__, function.__name__, arguments, keywords, self._limit, self._unsent)
            self._unsent = {}
            try:
                protocol.send(self._write, request)
                reply: Reply = protocol.receive(self._read)
            finally:
                self._log_output()
            self._link.workers_cpu_s += reply.cpu_s - self._cpu_s
            self._cpu_s = reply.cpu_s
        if not reply.fault:
            return reply.value
        log.note(reply.fault.traceback, self._name)
        if reply.fault.code == "unavailable":
            raise UnsupportedError(reply.fault.message)
        raise failures.raised(self._phase, reply.fault.message, self._last_words())

    def bound(self, phase: str, function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        """The function, to be run in the worker."""
        return lambda *arguments, **keywords: self.call(phase, function, *arguments, **keywords)

    @property
    def _name(self) -> str:
        return f"worker {self._process.pid}"

    def _begin(self, phase: Phase) -> None:
        if phase.name != self._phase:
            log.note(phase.name, self._name)
        self._phase, self._limit = phase.name, self._timeout + phase.expected_s
        self._deadline = time.monotonic() + self._limit

    def _log_output(self) -> None:
        """What the worker has printed since the last time, which is the runtime's own log."""
        if log.is_verbose():
            length = os.fstat(self._stderr.fileno()).st_size
            printed = os.pread(self._stderr.fileno(), length - self._logged_bytes, self._logged_bytes)
            self._logged_bytes = length
            log.note(printed.decode(errors="replace"), self._name)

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
            if not self.is_kept:
                deadline.check()
            if time.monotonic() > self._deadline:
                raise failures.hung(self._phase, self._limit, None if self._link.host else self._process.pid)
            if self._phase != "test":
                progress.redraw()

    def _death(self) -> WorkerFailure:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        return failures.died(self._phase, self._process.returncode, self._link.host, self._last_words())

    def printed(self) -> str:
        """The start of all that the worker has printed, which is where a runtime's warnings about a model are."""
        return os.pread(self._stderr.fileno(), 1 << 20, 0).decode(errors="replace")

    def _last_words(self) -> str:
        length = os.fstat(self._stderr.fileno()).st_size
        return os.pread(self._stderr.fileno(), 4000, max(length - 4000, 0)).decode(errors="replace")
