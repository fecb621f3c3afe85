"""One set: a fresh process for each of several series, timed in turns, so that what the machine does it does to all."""

from __future__ import annotations

import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from armbench.machines.failures import WorkerFailure
from armbench.measure.job import Job
from armbench.measure.series import Series, Trial
from armbench.runtimes.runtime import CPU_TARGETS
from armbench.support.errors import UnsupportedError
from armbench.support.threads import in_parallel

BLOCK_S = 0.005
MIN_ROUNDS = 5
LEAD_IN_S = 0.001  # refills the caches and wakes the threads, which the other candidates took
LONG_RUN_S = 0.05  # beyond this, a lead-in would cost much and change little
LONG_RUN_ON_ONE_THREAD_S = 0.01  # lower, since there are no other threads to wake
MEMORY_FACTOR, MEMORY_BASE = 3, 80e6  # a worker's size, from its artifact's


class Turns:
    """`times` holds each series' time in each round. One that fails is in `failures` instead, and the rest go on.

    Each series gets about `seconds`. A block is as long as the inference that `pace` picks among theirs.
    """

    def __init__(self, seconds: float, pace: Callable[[Iterable[float]], float] = max) -> None:
        self._seconds, self._pace = seconds, pace
        self._trials: dict[Series, Trial] = {}
        self._last_core: dict[str | None, int | None] = {}  # by host
        self.times: dict[Series, list[float]] = {}
        self.failures: dict[Series, WorkerFailure | UnsupportedError] = {}

    def side_by_side(self, everyone: Sequence[Series]) -> None:
        in_parallel([partial(self._start_ahead, series) for series in everyone])
        for series in _shuffled(everyone):
            if series not in self.failures:
                self._start(series)
        block_s = max(BLOCK_S, self._pace([trial.typical_s for trial in self._trials.values()] or [0]))
        deadline, rounds = time.monotonic() + self._seconds * len(self._warm()), 0
        while rounds < MIN_ROUNDS or (self._warm() and time.monotonic() < deadline):
            rounds += 1
            for series in _shuffled(self._warm()):
                self._time(series, block_s)
        for series, trial in list(self._trials.items()):
            self._finish(series, [block.median for block in trial.blocks] or [trial.instance.first_s] * rounds)

    def one_by_one(self, everyone: Sequence[Series]) -> None:
        """For those that do not fit in memory together. There is one round."""
        for series in _shuffled(everyone):
            self._start(series)
            if self._warm():
                self._time(series, max(self._seconds, MIN_ROUNDS * self._trials[series].typical_s))
            if trial := self._trials.get(series):
                self._finish(series, [trial.blocks[0].median if trial.blocks else trial.instance.first_s])

    def _warm(self) -> list[Series]:
        return [series for series in self._trials if not series.options.once]

    def _start_ahead(self, series: Series) -> None:
        with self._turn_of(series):
            series.machine.start_ahead(series.recording.job.backend.cpus)

    def _start(self, series: Series) -> None:
        with self._turn_of(series):
            self._trials[series] = series.start(settle=True)

    def _time(self, series: Series, seconds: float) -> None:
        trial, options, at_least = self._trials[series], series.options, 1
        if options.runs:
            seconds, at_least = 0, math.ceil(options.runs / MIN_ROUNDS)
        lead_in = LEAD_IN_S if trial.typical_s < _long_run_s(series) and not options.period else 0
        with self._turn_of(series):
            # Cores differ in speed from moment to moment, so each block begins where the last one ended.
            core = self._last_core.get(options.host)
            block = trial.time(seconds, at_least, lead_in=lead_in, period=options.period, settle=True, core=core)
            self._last_core[options.host] = block.core

    def _finish(self, series: Series, times: list[float]) -> None:
        with self._turn_of(series):
            series.finish(self._trials.pop(series))
            self.times[series] = times

    @contextmanager
    def _turn_of(self, series: Series) -> Iterator[None]:
        try:
            yield
        except (WorkerFailure, UnsupportedError) as error:
            self.failures[series] = error
            self._trials.pop(series, None)
            series.recording.close()  # a worker that has hung may still be using a core


def memory_needed(jobs: Iterable[Job]) -> Counter[str | None]:
    """By host, for a worker of each at once."""
    needed: Counter[str | None] = Counter()
    for job in jobs:
        needed[job.backend.machine.host] += int(MEMORY_FACTOR * job.artifact.size + MEMORY_BASE)
    return needed


def _long_run_s(series: Series) -> float:
    backend = series.recording.job.backend
    return LONG_RUN_ON_ONE_THREAD_S if backend.threads == 1 and backend.target in CPU_TARGETS else LONG_RUN_S


def _shuffled(everyone: Sequence[Series]) -> list[Series]:
    return random.sample(everyone, len(everyone))
