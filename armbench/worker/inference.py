"""The requests that load one model and time it."""

from __future__ import annotations

import gc
import importlib
import os
import resource
import sys
import time
from typing import Any

from .runtimes import Adapter
from .store import cache_folder

KEPT_SAMPLES = 5000  # of one block
SETTLE_LIMIT_S = 1.0

_module: Any
runtime: Adapter


def pin(cpus: list[int]) -> None:
    """Before anything is imported, since thread pools inherit the affinity that they start under."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cpus)


def import_numpy() -> str:
    import numpy

    return numpy.__version__


def import_runtime(name: str) -> dict[str, Any]:
    global _module
    start = time.perf_counter()
    _module = importlib.import_module(".runtimes." + name, __package__)
    return {"seconds": time.perf_counter() - start, "version": _module.VERSION}


def set_up(path: str, settings: dict[str, Any]) -> float:
    global runtime
    settings["cache"] = cache_folder()
    start = time.perf_counter()
    runtime = _module.Runtime(path, settings)
    return time.perf_counter() - start


def run_once(inputs: dict[str, Any]) -> dict[str, Any]:
    runtime.set_inputs(inputs)
    infer, clock = runtime.infer, time.perf_counter
    start = clock()
    infer()
    seconds = clock() - start
    return {"seconds": seconds, "outputs": runtime.outputs()}


def run_each(batches: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [run_once(inputs)["outputs"] for inputs in batches]


def time_block(
    seconds: float, at_least: int, period: float | None = None, lead_in: float = 0, settle: bool = False
) -> dict[str, Any]:
    """Time inferences one by one, until both `seconds` and `at_least` are reached.

    `lead_in` seconds of untimed runs come first. With `settle`, the reply waits for the runtime's threads to sleep.
    """
    import numpy as np

    gc.disable()
    _back_to_back(lead_in, 0)
    start, cpu = time.monotonic(), time.process_time()
    times, missed = _paced(seconds, at_least, period) if period else (_back_to_back(seconds, at_least), 0)
    block = {"start": start, "end": time.monotonic(), "cpu_s": time.process_time() - cpu, "missed": missed}
    gc.enable()
    if settle:
        _settle()
    samples = np.array(times[:: -(-len(times) // KEPT_SAMPLES)])
    return {**block, "count": len(times), "fastest": min(times), "samples": samples}


def _back_to_back(seconds: float, at_least: int) -> list[float]:
    infer, clock = runtime.infer, time.perf_counter
    times: list[float] = []
    end = clock()
    deadline = end + seconds
    while end < deadline or len(times) < at_least:
        start = clock()
        infer()
        end = clock()
        times.append(end - start)
    return times


def _paced(seconds: float, at_least: int, period: float) -> tuple[list[float], int]:
    """As with a camera, a frame that comes while the last is still being worked on is dropped."""
    infer, clock = runtime.infer, time.perf_counter
    times: list[float] = []
    origin, frame, missed = clock(), 0, 0
    while frame * period < seconds or len(times) < at_least:
        start = clock()
        infer()
        end = clock()
        times.append(end - start)
        following = int((end - origin) / period) + 1
        missed += following > frame + 1
        frame = max(following, frame + 1)
        time.sleep(max(origin + frame * period - clock(), 0))
    return times, missed


def _settle() -> None:
    """Thread pools spin for a while after their last task, which would slow whichever worker is timed next."""
    deadline = time.monotonic() + SETTLE_LIMIT_S
    while time.monotonic() < deadline and _others_running():
        time.sleep(0.0005)


def _others_running() -> bool:
    """CPU time cannot tell: the kernel counts a running thread's only once a tick."""
    try:
        states = []
        for thread in os.listdir("/proc/self/task"):
            with open(f"/proc/self/task/{thread}/stat") as file:
                states.append(file.read().rpartition(")")[2].split()[0])
    except OSError:
        return False
    return states.count("R") > 1


def memory() -> dict[str, int]:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if os.path.exists("/proc/self/status"):  # Linux's ru_maxrss starts at the parent's size
        with open("/proc/self/status") as file:
            peak = next((int(line.split()[1]) * 1024 for line in file if line.startswith("VmHWM")), peak)
    return {"peak_rss_bytes": peak, "major_faults": usage.ru_majflt}


def outputs() -> dict[str, Any]:
    return runtime.outputs()


def describe() -> dict[str, Any]:
    return runtime.describe()


def profile(count: int) -> list[tuple[str, str, float]] | None:
    return runtime.profile(count)
