"""Counts one inference's instructions, with the CPU's own counters or whatever else can be read."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import gc
import os
import struct
import sys
from typing import Callable, Dict

from . import inference

Counts = Dict[str, int]

# An allocator takes a few runs to settle, and until then adds some thousand instructions. Only a small model notices.
_SMALL_MODEL, _SMALL_MODEL_RUNS = 10_000_000, 5
_IDLE_READINGS = 16  # enough for Python to specialise the code that reads

_EVENTS = {"instructions": 1, "cycles": 0}  # the kernel's PERF_COUNT_HW_*
_SYSTEM_CALLS = {("x86_64", 64): 298, ("aarch64", 64): 241, ("aarch64", 32): 364, ("arm", 32): 364}
_ATTRIBUTES = struct.Struct("IIQQQQQ16x")  # the first, 64-byte, version of perf_event_attr
_READING = struct.Struct("QQQ")  # the count, how long it was wanted, and how long it had a counter
_WITH_TIMES = 0b11
_USER_CODE_ONLY = 0b11 << 5  # which is all that an ordinary user may count
_CLOSE_ON_EXEC = 8


def unload() -> None:
    """The next model then need not fit in memory beside this one, nor run beside its threads."""
    del inference.model
    gc.collect()


def barred(cpu: int) -> int | None:
    """The error number, if instructions cannot be counted on this core."""
    try:
        os.close(_open_event(_EVENTS["instructions"], 0, cpu))
    except OSError as error:
        return error.errno
    return None


def on_core(cpu: int) -> Counts | None:
    """Of the loaded model, which has run before. The process stays on that core afterwards.

    Each kind of core has counters of its own, and only naming the core chooses among them on every kernel.
    """
    with contextlib.ExitStack() as closing:
        descriptors: dict[str, list[int]] = {}
        threads = [int(thread) for thread in os.listdir("/proc/self/task")]  # a runtime may infer on one of its own
        for name, event in _EVENTS.items():
            with contextlib.suppress(OSError):
                opened = []
                for thread in threads:
                    os.sched_setaffinity(thread, [cpu])
                    opened.append(_open_event(event, thread, cpu))
                    closing.callback(os.close, opened[-1])
                descriptors[name] = opened
        if "instructions" not in descriptors:
            return None
        counts = one_inference(lambda: {name: sum(r[0] for r in _read(each)) for name, each in descriptors.items()})
        # The kernel shares out counters that are too few, and such a count has gaps.
        whole = [name for name, each in descriptors.items() if all(wanted == had for _, wanted, had in _read(each))]
    counts = {name: counts[name] for name in whole if counts[name] > 0}
    return counts if "instructions" in counts else None


def one_inference(read: Callable[[], Counts], infer: Callable[[], object] | None = None) -> Counts:
    """Less what reading takes, which is found by reading around nothing."""

    def around(work: Callable[[], object]) -> Counts:
        before, _, after = read(), work(), read()
        return {name: after[name] - before[name] for name in after}

    infer = infer or inference.model.infer
    gc.disable()
    try:
        idle = [around(tuple) for _ in range(_IDLE_READINGS)]
        busy = [around(infer)]
        if busy[0]["instructions"] < _SMALL_MODEL:
            busy += [around(infer) for _ in range(_SMALL_MODEL_RUNS)]
    finally:
        gc.enable()
    return {name: min(counts[name] for counts in busy) - min(counts[name] for counts in idle) for name in busy[0]}


def _open_event(event: int, thread: int, cpu: int) -> int:
    """perf_event_open, for which the C library has no function."""
    machine = os.uname().machine
    kind = "arm" if machine.startswith("armv") else machine, 8 * ctypes.sizeof(ctypes.c_void_p)
    if sys.platform != "linux" or kind not in _SYSTEM_CALLS:
        raise OSError(errno.ENOSYS, "no perf_event_open")
    attributes = _ATTRIBUTES.pack(0, _ATTRIBUTES.size, event, 0, 0, _WITH_TIMES, _USER_CODE_ONLY)
    number, *numbers = map(ctypes.c_long, (_SYSTEM_CALLS[kind], thread, cpu, -1, _CLOSE_ON_EXEC))
    descriptor = ctypes.CDLL(None, use_errno=True).syscall(number, ctypes.create_string_buffer(attributes), *numbers)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "perf_event_open")
    return descriptor


def _read(descriptors: list[int]) -> list[tuple[int, ...]]:
    return [_READING.unpack(os.read(descriptor, _READING.size)) for descriptor in descriptors]
