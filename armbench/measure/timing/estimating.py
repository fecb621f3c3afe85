"""What the real board would take, from a trace of one warm inference on a virtual one."""

from __future__ import annotations

import math
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from armbench.graph import ops
from armbench.graph.model import Model
from armbench.machines.estimating import ranges, steps, timing, trace
from armbench.machines.virtual.boards import Board, board_named
from armbench.measure.job import Job
from armbench.measure.recording import Recording
from armbench.results.warnings import warning
from armbench.runtimes.instance import Instance
from armbench.support.errors import require
from armbench.support.units import size
from armbench.worker import inference
from armbench.worker.emulator import COUNTED_A_SECOND
from armbench.worker.messages import Event

SYSTEM_BYTES = 120e6  # for Linux with no desktop, and a bare Python
SHORT_S, SETTLED, SETTLING_RUNS = 5e-3, 0.002, 5


class Seconds(NamedTuple):
    """`arithmetic` is what it would take if memory cost nothing."""

    total: float
    arithmetic: float


class Estimator:
    """For a job on a virtual board."""

    def __init__(self, job: Job) -> None:
        self._job, self._board = job, board_named(job.backend.machine.host or "")
        self._stays_in_caches = False

    @property
    def objection(self) -> str | None:
        """Why there is nothing to rest an estimate on."""
        host, design, backend = self._board.host, self._board.design, self._job.backend
        if not design.fit:
            return f"{host} stands for no board that has published times"
        if self._job.subject.model.language:
            return "none of the published times that estimates rest on is of a language model"
        if backend.threads > len(backend.cpus):
            return f"no published time is of more threads than cores, and this has {backend.threads}"
        return None

    def seconds(self, instance: Instance, bytes_needed: int) -> float | None:
        """None if there is to be no estimate."""
        return self.whole(instance).total if self._sizes_that_hold(bytes_needed) and not self.objection else None

    def whole(self, instance: Instance) -> Seconds:
        """Of the model that is loaded, which has run before."""
        require("capstone", "capstone", "An estimate")
        with tempfile.TemporaryDirectory() as folder:
            self._stays_in_caches = instance.trace(folder, self._board.design.warm_below_bytes)
            seconds = self._seconds_in(folder)
            is_short_and_shared = seconds.total < SHORT_S and self._job.backend.threads > 1
            return self._settled(seconds, instance, folder) if is_short_and_shared else seconds

    def _settled(self, first: Seconds, instance: Instance, folder: str) -> Seconds:
        """A pool of threads may start with the shares of work that a race gave it, and take a few runs to even them."""

        def again() -> Seconds:
            instance.trace(folder, 0)
            return self._seconds_in(folder)

        second = again()
        if math.isclose(first.total, second.total, rel_tol=SETTLED):
            return min(first, second)
        return min(again() for _ in range(SETTLING_RUNS))

    def alone(self, instance: Instance) -> Seconds:
        """Of one operator of the `whole` model. Its weights are in the caches only if they would be then."""
        with tempfile.TemporaryDirectory() as folder:
            instance.trace(folder, sys.maxsize if self._stays_in_caches else 0, with_fresh_inputs=True)
            return self._seconds_in(folder)

    def _seconds_in(self, folder: str) -> Seconds:
        _, times = _read(Path(folder), self._board)
        return Seconds(*(float(seconds.sum()) for seconds in times))

    def profiled(self, instance: Instance) -> tuple[list[Event], list[Event]] | None:
        """The runtime's own profile, with each step's total time, and again with that of its arithmetic."""
        with tempfile.TemporaryDirectory() as folder:
            if not (events := instance.trace_profile(folder)):
                return None
            work, times = _read(Path(folder), self._board)
            lengths = [event.seconds * COUNTED_A_SECOND for event in events]
            spans = np.array(steps.locate(lengths, trace.read_clock_readings(Path(folder))))

        def timed(seconds: np.ndarray) -> Iterator[Event]:
            at_ends = np.interp(spans, np.cumsum([0, *work.instructions]), np.cumsum([0, *seconds]))
            rates = np.diff(at_ends)[:, 0] / np.maximum(np.diff(spans)[:, 0], 1)
            return (replace(one, seconds=float(s)) for one, s in zip(events, rates * lengths, strict=True))

        return [*timed(times.total)], [*timed(times.arithmetic)]

    def bytes_needed(self, instance: Instance) -> int:
        """The emulator's own memory is found from a worker that has loaded nothing."""
        bare = self._job.backend.machine.monitor.call("start", inference.memory)
        return round(instance.memory().peak_rss_bytes - bare.peak_rss_bytes + SYSTEM_BYTES)

    def enter(self, recording: Recording, seconds: float | None, bytes_needed: int) -> None:
        design, backend, draft = self._board.design, self._job.backend, recording.draft
        enough = self._sizes_that_hold(bytes_needed)
        needs = f"With the system, it needs about {size(bytes_needed)}"
        if not enough:
            most = f"{design.name} has at most {max(design.memory_gb):g} GB"
            message = f"The model does not fit, so there is no estimate. {needs}, and a {most}."
            draft.warn(warning("does-not-fit", message))
        elif seconds is None:
            draft.warn(warning("no-estimate", f"There is no estimate, since {self.objection}."))
        else:
            kind = _is_convolutional(self._job.subject.model)
            draft.result.estimate = ranges.with_range(seconds, design, backend.threads, backend.runtime.name, kind)
        if enough and enough != design.memory_gb:
            message = f"{needs}, so it fits only a {design.name} of {enough[0]:g} GB or more."
            draft.warn(warning("larger-board", message))

    def _sizes_that_hold(self, bytes_needed: int) -> list[float]:
        return [gb for gb in self._board.design.memory_gb if gb * 2**30 >= bytes_needed]


def _read(folder: Path, board: Board) -> tuple[trace.Work, timing.Times]:
    assert board.core.pipeline and board.design.fit
    work = trace.read_work(folder, board.core.pipeline)
    return work, timing.times_of(work, board.design.fit.constants, board.design.ghz)


def _is_convolutional(model: Model) -> bool | None:
    """Whether convolutions are most of its multiply-adds."""
    if not model.graph:
        return model.file.convolutional if model.file else None
    macs = [(isinstance(node.op, ops.Conv | ops.Deconv), node.macs) for node in model.graph.nodes]
    return sum(count if is_convolution else -count for is_convolution, count in macs) > 0
