"""Answers requests until armbench goes away."""

from __future__ import annotations

import importlib
import os
import select
import signal
import sys
import threading
import time
import traceback

from .adapter import Unavailable
from .messages import Fault, Reply, Request
from .protocol import GREETING, receive, send

GRACE_S = 30
IDLE_LIMIT_S = 4 * 3600


def serve(sources: dict[str, str]) -> None:
    """`sources` holds the modules that can be imported, and grows with the requests."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # runtimes print notices
    threading.Thread(target=_exit_on_hangup, daemon=True).start()
    replies.write(GREETING)
    while True:
        replies.flush()
        # Nothing tells a board that a cable was pulled, and the alarm ends even a runtime that holds the GIL.
        signal.alarm(IDLE_LIMIT_S)
        request: Request = receive(_read)
        signal.alarm(int(request.timeout) + GRACE_S)
        sources.update(request.sources)
        reply = _answer(request)
        sys.stdout.flush()
        send(replies.write, reply)


def _answer(request: Request) -> Reply:
    try:
        function = getattr(importlib.import_module(request.module), request.function)
        return Reply(function(*request.arguments, **request.keywords), None, _cpu_s())
    except Unavailable as error:
        fault = Fault("unavailable", str(error), traceback.format_exc())
    except Exception as error:
        fault = Fault("raised", f"{type(error).__name__}: {error}", traceback.format_exc())
    return Reply(None, fault, _cpu_s())


def _read(count: int) -> bytes:
    data = sys.stdin.buffer.read(count)
    if len(data) < count:
        os._exit(0)
    return data


def _exit_on_hangup() -> None:
    poll = select.poll()
    poll.register(0, getattr(select, "POLLRDHUP", select.POLLHUP))
    poll.poll()
    os._exit(0)


def _cpu_s() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
