"""The requests that load one model and time it."""

from __future__ import annotations

import array
import gc
import importlib
import math
import os
import resource
import sys
import time
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING

from .adapter import Adapter
from .messages import Block, Event, Facts, Imported, Inference, Memory, Settings
from .store import cache_folder

if TYPE_CHECKING:
    import numpy as np

KEPT_SAMPLES = 5000  # of one block
SETTLE_LIMIT_S = 1.0
_STATE, _CORE = 0, 36  # fields of a thread's stat file, after its name

_adapter: ModuleType
model: Adapter


def pin(cpus: list[int]) -> None:
    """Before anything is imported, since thread pools inherit the affinity that they start under."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cpus)


def import_numpy() -> str:
    import numpy

    return numpy.__version__


def import_adapter(name: str) -> Imported:
    global _adapter
    start = time.perf_counter()
    _adapter = importlib.import_module(name)
    return Imported(time.perf_counter() - start, _adapter.VERSION)


def set_up(path: str, settings: Settings) -> float:
    global model
    settings = replace(settings, cache=cache_folder())
    start = time.perf_counter()
    model = _adapter.Model(path, settings)
    return time.perf_counter() - start


def run_once(inputs: dict[str, np.ndarray]) -> Inference:
    model.set_inputs(inputs)
    infer, clock = model.infer, time.perf_counter
    start = clock()
    infer()
    seconds = clock() - start
    return Inference(seconds, model.outputs())


def run_each(batches: list[dict[str, np.ndarray]]) -> list[dict[str, np.ndarray]]:
    return [run_once(inputs).outputs for inputs in batches]


def time_block(
    seconds: float,
    at_least: int,
    period: float | None = None,
    lead_in: float = 0,
    settle: bool = False,
    core: int | None = None,
) -> Block:
    """Time inferences one by one, until both `seconds` and `at_least` are reached.

    `lead_in` seconds of untimed runs come first. With `settle`, the reply waits for the runtime's threads to sleep.
    It begins on `core`, if it may use that one.
    """
    import numpy as np

    _move_to(core)
    gc.disable()
    _back_to_back(lead_in, 0, _Tally())
    tally = _Tally()
    start, cpu_before = time.monotonic(), time.process_time()
    if period:
        _paced(seconds, at_least, period, tally)
    else:
        _back_to_back(seconds, at_least, tally)
    end, cpu_s = time.monotonic(), time.process_time() - cpu_before
    core = _current_core()
    gc.enable()
    if settle:
        _settle()
    return Block(start, end, tally.count, cpu_s, tally.missed, tally.fastest, np.array(tally.kept), core)


def _move_to(core: int | None) -> None:
    """This thread alone. It is not kept there, so the kernel can still take it away from other work."""
    if core is not None and core in (allowed := os.sched_getaffinity(0)):
        os.sched_setaffinity(0, {core})
        os.sched_setaffinity(0, allowed)


def _current_core() -> int | None:
    try:
        return int(_status_of(os.getpid())[_CORE])
    except OSError:
        return None


class _Tally:
    """Keeps timings evenly spread and few, since they would otherwise count in the model's peak memory."""

    def __init__(self) -> None:
        self.count = self.missed = 0
        self.fastest = math.inf
        self.kept = array.array("d")
        self._stride = 1

    def add(self, seconds: float) -> None:
        if not self.count % self._stride:
            self.kept.append(seconds)
            if len(self.kept) > KEPT_SAMPLES:
                self.kept, self._stride = self.kept[::2], 2 * self._stride
        self.count += 1
        if seconds < self.fastest:
            self.fastest = seconds


def _back_to_back(seconds: float, at_least: int, tally: _Tally) -> None:
    infer, clock = model.infer, time.perf_counter
    end = clock()
    deadline = end + seconds
    while end < deadline or tally.count < at_least:
        start = clock()
        infer()
        end = clock()
        tally.add(end - start)


def _paced(seconds: float, at_least: int, period: float, tally: _Tally) -> None:
    """As with a camera, a frame that comes while the last is still being worked on is dropped."""
    infer, clock = model.infer, time.perf_counter
    origin, frame = clock(), 0
    while frame * period < seconds or tally.count < at_least:
        start = clock()
        infer()
        end = clock()
        tally.add(end - start)
        following = int((end - origin) / period) + 1
        tally.missed += following > frame + 1
        frame = max(following, frame + 1)
        time.sleep(max(origin + frame * period - clock(), 0))


def _settle() -> None:
    """Thread pools spin for a while after their last task, which would slow whichever worker is timed next."""
    deadline = time.monotonic() + SETTLE_LIMIT_S
    while time.monotonic() < deadline and _others_running():
        time.sleep(0.0005)


def _others_running() -> bool:
    """CPU time cannot tell: the kernel counts a running thread's only once a tick."""
    try:
        states = [_status_of(int(thread))[_STATE] for thread in os.listdir("/proc/self/task")]
    except OSError:
        return False
    return states.count("R") > 1


def _status_of(thread: int) -> list[str]:
    with open(f"/proc/self/task/{thread}/stat") as file:
        return file.read().rpartition(")")[2].split()


def memory() -> Memory:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if os.path.exists("/proc/self/status"):  # Linux's ru_maxrss starts at the parent's size
        with open("/proc/self/status") as file:
            peak = next((int(line.split()[1]) * 1024 for line in file if line.startswith("VmHWM")), peak)
    return Memory(peak, usage.ru_majflt)


def outputs() -> dict[str, np.ndarray]:
    return model.outputs()


def describe() -> Facts:
    return model.describe()


def profile(count: int) -> list[Event] | None:
    return model.profile(count)


def built_files() -> dict[str, bytes]:
    from pathlib import Path

    return {name: Path(path).read_bytes() for name, path in model.built_files().items()}
