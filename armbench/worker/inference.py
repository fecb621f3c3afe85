"""The requests that load one model and time it."""

from __future__ import annotations

import gc
import importlib
import os
import resource
import sys
import time
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING

from .adapter import Adapter
from .loop import Tally
from .loop import run as run_back_to_back
from .messages import Block, Event, Facts, Imported, Inference, Loop, Memory, Settings, Turn
from .stages import Staged, Stages
from .store import cache_folder

if TYPE_CHECKING:
    import numpy as np

SETTLE_LIMIT_S = 1.0
_STATE, _CORE = 0, 36  # fields of a thread's stat file, after its name

_adapter: ModuleType
_loaded: tuple[str, Settings]
model: Adapter
stages: Stages | None = None  # with these, a block times whole frames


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
    global model, _loaded
    _loaded = path, replace(settings, cache=cache_folder())
    start = time.perf_counter()
    model = _adapter.Model(*_loaded)
    return time.perf_counter() - start


def renewed() -> Adapter:
    """The model, without any state that its runtime has kept."""
    if not model.reset():
        set_up(*_loaded)
    return model


def run_once(inputs: dict[str, np.ndarray]) -> Inference:
    model.set_inputs(inputs)
    infer, clock = model.infer, time.perf_counter
    start = clock()
    infer()
    seconds = clock() - start
    return Inference(seconds, model.outputs())


def run_each(batches: list[dict[str, np.ndarray]], is_stateful: bool = False) -> list[dict[str, np.ndarray]]:
    answers = []
    for inputs in batches:
        if is_stateful:
            renewed()
        answers.append(run_once(inputs).outputs)
    return answers


def time_block(loop: Loop, seconds: float, at_least: int, turn: Turn) -> Block:
    """Time inferences one by one, until both `seconds` and `at_least` are reached."""
    import numpy as np

    run = importlib.import_module(loop.module).run
    _move_to(turn.core)
    if not stages:  # a frame's garbage is part of its cost, and must not pile up
        gc.disable()
    run_back_to_back(Staged(model, stages) if stages else model, turn.lead_in_s, 0, Tally())
    staged, tally = stages and Staged(model, stages), Tally(_wait_for(turn.start_at))
    figures = run(staged or model, seconds, at_least, tally, **loop.settings)
    end, cpu_s = time.monotonic(), time.process_time() - tally.cpu_before_s
    core = _current_core()
    gc.enable()
    if turn.settle:
        settle()
    inferring = staged.inferring if staged else tally
    block = Block(tally.start, end, inferring.count, cpu_s, inferring.fastest, np.array(inferring.kept), figures, core)
    if not staged:
        return block
    block = replace(block, frames=np.array(tally.kept))
    return replace(block, figures={"frame_s": block.whole, **staged.figures(), **figures})


def _wait_for(moment: float) -> float:
    """Returns when the work was due, so that a wait for a core afterwards counts."""
    now = time.monotonic()
    if now < moment:
        time.sleep(moment - now)
    return max(now, moment)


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


def settle() -> None:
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
    sizes = {"VmHWM": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), "RssFile": 0}
    if os.path.exists("/proc/self/status"):  # Linux's ru_maxrss starts at the parent's size
        with open("/proc/self/status") as file:
            lines = (line.partition(":") for line in file)
            sizes.update((name, int(size.split()[0]) * 1024) for name, _, size in lines if name in sizes)
    return Memory(sizes["VmHWM"], usage.ru_majflt, sizes["RssFile"])


def outputs() -> dict[str, np.ndarray]:
    return model.outputs()


def describe() -> Facts:
    return model.describe()


def profile(count: int) -> list[Event] | None:
    return model.profile(count)


def built_files() -> dict[str, bytes]:
    from pathlib import Path

    return {name: Path(path).read_bytes() for name, path in model.built_files().items()}
