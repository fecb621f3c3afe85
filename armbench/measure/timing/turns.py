"""One set: a fresh process for each of several series, timed in turns, so that what the machine does it does to all."""

from __future__ import annotations

import math
import os
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from armbench.machines.failures import WorkerFailure
from armbench.measure.timing.crew import Crew
from armbench.measure.timing.series import Series
from armbench.measure.timing.streams import GPU_LEAD_IN_S
from armbench.results.record import Process
from armbench.support.errors import UnsupportedError
from armbench.support.threads import in_parallel
from armbench.worker.messages import Block, Turn

BLOCK_S = 0.005
GPU_BLOCK_S = 0.1  # so that some readings of its clock fall within its blocks
MIN_ROUNDS = 5
LEAD_IN_S = 0.001  # refills the caches and wakes the threads, which the other candidates took
LONG_RUN_S = 0.05  # beyond this, a lead-in would cost much and change little
LONG_RUN_ON_ONE_THREAD_S = 0.01  # lower, since there are no other threads to wake


class Turns:
    """Each series gets about `seconds`. One that fails is told so, and the rest go on."""

    def __init__(self, everyone: Sequence[Series], seconds: float) -> None:
        self._everyone, self._seconds, self._start_s = everyone, seconds, time.monotonic()
        self._live: dict[Series, Crew] = {}
        self._finished: dict[Series, tuple[Process, list[Block]]] = {}
        self._last_core: dict[str | None, int | None] = {}  # by host

    def alone(self) -> None:
        """With nobody to take turns with, the workload says how to spend the process."""
        (series,) = self._everyone
        with self._turn_of(series):
            crew = self._live[series] = Crew(series.recording)
            if not series.options.once:
                series.workload.fill(partial(crew.time, turn=Turn()), crew.own.typical_s, series.watch.measures_power)
            self._finish(series)

    def side_by_side(self) -> None:
        """In rounds, each in a new order. A block is as long as the quickest one's inference, or BLOCK_S."""
        in_parallel([partial(self._start_ahead, series) for series in self._everyone])
        for series in _shuffled(self._everyone):
            self._start(series)
        block_s = max(BLOCK_S, min((crew.own.typical_s for crew in self._live.values()), default=0))
        deadline, rounds = time.monotonic() + self._seconds * len(self._warm()), 0
        while rounds < MIN_ROUNDS or (self._warm() and time.monotonic() < deadline):
            rounds += 1
            for series in _shuffled(self._warm()):
                self._take_turn(series, block_s)
        for series in list(self._live):
            self._finish(series)
        self._level()

    def one_by_one(self) -> None:
        """For those that do not fit in memory together, or that take whole turns. There is one round."""
        for series in _shuffled(self._everyone):
            self._start(series)
            if self._warm():
                self._take_turn(series, max(self._seconds, MIN_ROUNDS * self._live[series].own.typical_s))
            if series in self._live:
                self._finish(series)
        self._level()

    def weigh(self) -> None:
        for series in self._everyone:
            with self._turn_of(series):
                series.weigh()

    def _warm(self) -> list[Series]:
        return [series for series in self._live if not series.options.once]

    def _start_ahead(self, series: Series) -> None:
        with self._turn_of(series):
            series.machine.start_ahead(series.recording.job.backend.cpus)

    def _start(self, series: Series) -> None:
        if not series.failure:
            with self._turn_of(series):
                self._live[series] = Crew(series.recording, takes_turns=True)

    def _take_turn(self, series: Series, seconds: float) -> None:
        """Cores differ in speed from moment to moment, so each block begins where the last one ended."""
        options, at_least = series.options, 1
        if options.runs:
            seconds, at_least = 0, math.ceil(options.runs / MIN_ROUNDS)
        elif series.recording.is_on_gpu:
            seconds = max(seconds, GPU_BLOCK_S)
        lead_in_s = _lead_in_s(series, self._live[series].own.typical_s)
        turn = Turn(self._last_core.get(options.host), lead_in_s, settle=True)
        with self._turn_of(series):
            self._last_core[options.host] = self._live[series].time(seconds, at_least, turn).core

    def _finish(self, series: Series) -> None:
        share_s = (time.monotonic() - self._start_s) / len(self._everyone)
        with self._turn_of(series):
            self._finished[series] = series.finish(self._live[series], share_s), self._live.pop(series).blocks

    def _level(self) -> None:
        """Name the set, and take out of its processes' figures what the machine did to all of them in each round."""
        name = os.urandom(4).hex()
        for process, _ in self._finished.values():
            process.set, process.levelled_s = name, process.median_s
        warm = {series: finished for series, finished in self._finished.items() if not series.options.once}
        latencies = _levelled([[block.median for block in blocks] for _, blocks in warm.values()])
        for (process, _), seconds in zip(warm.values(), latencies, strict=True):
            process.levelled_s = seconds
        for figure in {figure for series in warm for figure in series.own_figures}:
            having = [finished for series, finished in warm.items() if figure in series.own_figures]
            values = _levelled([[block.figures[figure] for block in blocks] for _, blocks in having])
            for (process, _), value in zip(having, values, strict=True):
                process.figures[figure] = value

    @contextmanager
    def _turn_of(self, series: Series) -> Iterator[None]:
        try:
            yield
        except (WorkerFailure, UnsupportedError) as error:
            series.fail(error, self._live.pop(series, None))


def _levelled(figures: list[list[float]]) -> list[float]:
    """Each one's typical figure, from its figure in each round."""
    if not figures:
        return []
    logs = np.log(np.maximum(figures, 1e-12))
    swings = np.median(logs - np.median(logs, axis=1, keepdims=True), axis=0)
    return np.exp(np.median(logs - swings, axis=1)).tolist()


def _lead_in_s(series: Series, typical_s: float) -> float:
    """A workload that rests between inferences meets cold caches and a low clock in real life too."""
    if series.workload.loop.rest_s:
        return 0
    if series.recording.is_on_gpu:
        return GPU_LEAD_IN_S
    long_run_s = LONG_RUN_ON_ONE_THREAD_S if series.recording.job.backend.threads == 1 else LONG_RUN_S
    return LEAD_IN_S if typical_s < long_run_s else 0


def _shuffled(everyone: Sequence[Series]) -> list[Series]:
    return random.sample(everyone, len(everyone))
