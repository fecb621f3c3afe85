"""Requests to the plugin of a virtual board, which counts and traces instructions: see machines/virtual/plugin."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import sys
from typing import TYPE_CHECKING, Callable, Iterator, TypeVar

from . import counters, inference
from .adapter import Unavailable
from .messages import Event

if TYPE_CHECKING:
    import numpy as np

COUNTED_A_SECOND = 1e6

_MARKER = 0x61726D62
_COUNT, _CLOCK_COUNTS, _CLOCK_TELLS_TIME, _WATCH, _STOP_WATCHING, _BEGIN_TRACE, _END_TRACE = range(7)
_Value = TypeVar("_Value")


def count(work: Callable[[], object] | None = None) -> int:
    """Of one inference of the loaded model, which has run before, or of other `work`."""
    with _replies() as ask:

        def read() -> counters.Counts:
            instructions = ask(_COUNT)
            if instructions is None:
                raise Unavailable("this Python does not run under armbench's plugin. Run `armbench setup` again")
            return {"instructions": instructions}

        return counters.one_inference(read, work)["instructions"]


def trace(folder: str, warm_below_bytes: int, fresh_inputs: dict[str, np.ndarray] | None = None) -> bool:
    """Of the loaded model, which has run before. One that touches little memory would find some of it in the caches.

    Returns whether it was one of those. `fresh_inputs` are written just before, as the layer before would have.
    """
    with _mode(_WATCH, _STOP_WATCHING):
        if fresh_inputs:
            _traced(folder, lambda: inference.model.set_inputs(fresh_inputs))
        _, touched_bytes = _traced(folder, inference.model.infer)
        if touched_bytes < warm_below_bytes:
            _traced(folder, inference.model.infer)
    return touched_bytes < warm_below_bytes


def profile() -> list[Event] | None:
    """The runtime's own profile of one inference, by a clock that advances with instructions: see COUNTED_A_SECOND."""
    if sys.maxsize < 2**32:  # the plugin knows only the 64-bit clock
        return None
    with _mode(_CLOCK_COUNTS, _CLOCK_TELLS_TIME):
        return inference.model.profile(1)


def trace_profile(folder: str) -> list[Event] | None:
    inference.model.prepare_to_profile()
    with _mode(_WATCH, _STOP_WATCHING):
        return _traced(folder, profile)[0]


def _traced(folder: str, work: Callable[[], _Value]) -> tuple[_Value, int]:
    """Also returns the bytes of memory that all traces so far have touched."""
    descriptor = os.open(folder, os.O_RDONLY)
    inference.settle()
    gc.disable()
    with _replies() as ask:
        _request(descriptor, _BEGIN_TRACE)
        try:
            value = work()
        finally:
            touched_bytes = ask(_END_TRACE)
            os.close(descriptor)
            gc.enable()
    if touched_bytes is None:
        raise Unavailable(f"cannot write a trace in {os.path.dirname(folder)}. Free some space, or set TMPDIR")
    return value, touched_bytes


@contextlib.contextmanager
def _mode(on: int, off: int) -> Iterator[None]:
    _request(0, on)
    try:
        yield
    finally:
        _request(0, off)


@contextlib.contextmanager
def _replies() -> Iterator[Callable[[int], int | None]]:
    """Gives a function from a request to the plugin's reply, if any."""
    replies, for_plugin = os.pipe()
    os.set_blocking(replies, False)

    def ask(request: int) -> int | None:
        _request(for_plugin, request)
        try:
            return int.from_bytes(os.read(replies, 8), "little")
        except BlockingIOError:
            return None

    try:
        yield ask
    finally:
        os.close(replies)
        os.close(for_plugin)


def _request(descriptor: int, request: int) -> None:
    with contextlib.suppress(OSError):  # the kernel knows no such command, but the plugin has seen it go by
        fcntl.fcntl(descriptor, _MARKER, request)
