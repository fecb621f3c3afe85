"""Answers requests until armbench goes away. A request names a function of this package, as "module.function"."""

from __future__ import annotations

import importlib
import os
import select
import signal
import sys
import threading
import time
from typing import Any

from .protocol import GREETING, receive, send
from .runtimes import Unavailable

GRACE_S = 30
IDLE_LIMIT_S = 4 * 3600


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # runtimes print notices
    threading.Thread(target=_exit_on_hangup, daemon=True).start()
    replies.write(GREETING)
    while True:
        replies.flush()
        # Nothing tells a board that a cable was pulled, and the alarm ends even a runtime that holds the GIL.
        signal.alarm(IDLE_LIMIT_S)
        request = receive(_read)
        signal.alarm(int(request["timeout"]) + GRACE_S)
        send(replies.write, {**_answer(request["function"], request["arguments"]), "cpu_s": _cpu_s()})


def _answer(function: str, arguments: dict[str, Any]) -> dict[str, Any]:
    module, _, name = function.rpartition(".")
    try:
        return {"value": getattr(importlib.import_module("." + module, __package__), name)(**arguments)}
    except Unavailable as error:
        return {"unavailable": str(error)}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}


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
