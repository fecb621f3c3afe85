"""A time at which long work is broken off. All that shows progress, and every wait for a process, looks at it."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_end = ContextVar("deadline", default=math.inf)


class OutOfTime(BaseException):
    """Like Ctrl-C, it is no fault of the work, so nothing that handles faults may take it for one."""


@contextmanager
def at(end: float) -> Iterator[None]:
    """`end` is on the monotonic clock."""
    token = _end.set(end)
    try:
        yield
    finally:
        _end.reset(token)


def left_s() -> float:
    return max(_end.get() - time.monotonic(), 0)


def check() -> None:
    if not left_s():
        raise OutOfTime
