"""Times several subjects in turns, so that whatever the machine does, it does to all."""

from __future__ import annotations

import math
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from statistics import median

from armbench.machines.failures import WorkerFailure
from armbench.measure.recording import Recording
from armbench.measure.series import Series, Trial
from armbench.measure.verdicts import Rule, judge
from armbench.results.record import Notice
from armbench.results.reports import ComparisonReport
from armbench.support import progress

BLOCK_S = 0.005
SET_S, MIN_ROUNDS = 0.25, 5  # for each candidate in a set
LEAD_IN_S = 0.001  # refills the caches and wakes the threads, which the other candidates took
LONG_RUN_S = 0.05  # beyond this, a lead-in would cost much and change little
MEMORY_FACTOR, MEMORY_BASE = 3, 80e6  # a worker's size, from its artifact's


def interleave(names: Sequence[str], recordings: Sequence[Recording], rule: Rule) -> ComparisonReport:
    """Time sets of fresh processes, one for each recording, until the verdicts are in or the budget is spent."""
    schedule = _Schedule(recordings, rule)
    with ExitStack() as closing:
        for recording in recordings:
            closing.enter_context(recording)
        with suppress(WorkerFailure):  # it has been put down to the recording whose turn it was
            schedule.run()
    return judge(names, [recording.result for recording in recordings], rule, schedule.ratios, schedule.notices)


@contextmanager
def _turn_of(recording: Recording) -> Iterator[None]:
    try:
        yield
    except WorkerFailure as failure:
        recording.worker_failed(failure)
        raise


class _Schedule:
    """`ratios` holds, for each later candidate, its time over the first one's in each set."""

    def __init__(self, recordings: Sequence[Recording], rule: Rule) -> None:
        self.recordings, self.rule = recordings, rule
        self.ratios: list[list[float]] = [[] for _ in recordings[1:]]
        self.notices: list[Notice] = []

    def run(self) -> None:
        everyone = self._prepare()
        together = self._fit_together()
        start, sets = time.monotonic(), 0
        with progress.task("Comparing") as update:
            while not self._enough(sets, time.monotonic() - start, everyone):
                sets += 1
                update(description=f"Comparing, set {sets}")
                first, *others = _side_by_side(everyone) if together else _one_by_one(everyone)
                for ratios, later in zip(self.ratios, others, strict=True):
                    ratios.append(median(b / a for a, b in zip(first, later, strict=True)))
        for series in everyone:
            with _turn_of(series.recording):
                series.conclude()

    def _prepare(self) -> list[Series]:
        """Every job is built before the first series reads its sensors."""
        for recording in self.recordings:
            with _turn_of(recording):
                recording.prepare()
        everyone = []
        for recording in self.recordings:
            with _turn_of(recording):
                everyone.append(Series(recording))
        return everyone

    def _enough(self, sets: int, elapsed_s: float, everyone: list[Series]) -> bool:
        if fixed := max(series.options.processes or 0 for series in everyone):
            return sets >= fixed
        if not sets:
            return False
        after_one_more_s = elapsed_s * (sets + 1) / sets
        return self.rule.enough(self.ratios, out_of_time=after_one_more_s > _budget_s(everyone))

    def _fit_together(self) -> bool:
        needed: Counter[str | None] = Counter()
        free = {}
        for recording in self.recordings:
            job, host = recording.job, recording.options.host
            needed[host] += int(MEMORY_FACTOR * job.artifact.size + MEMORY_BASE)
            with _turn_of(recording):
                free[host] = job.backend.machine.available_bytes() or math.inf
        if all(needed[host] <= free[host] for host in needed):
            return True
        message = "The candidates do not fit in memory together, so whole processes took turns, which is less exact."
        self.notices.append(Notice("not-interleaved", message, "Allow more sets with --budget, or free some memory."))
        return False


def _budget_s(everyone: list[Series]) -> float:
    given = [series.options.budget for series in everyone if series.options.budget is not None]
    one_of_each_s = sum(median(series.medians) for series in everyone)
    return max(given, default=min(max(500 * one_of_each_s, 5.5 * len(everyone)), 120))


def _side_by_side(everyone: list[Series]) -> list[list[float]]:
    """Each candidate's time in each round."""
    trials = {series: _start(series) for series in _shuffled(everyone)}
    warm = [series for series in everyone if not series.options.once]
    block_s = max(BLOCK_S, *(trial.typical_s for trial in trials.values()))
    deadline, rounds = time.monotonic() + SET_S * len(warm), 0
    while rounds < MIN_ROUNDS or time.monotonic() < deadline:
        rounds += 1
        for series in _shuffled(warm):
            _time(series, trials[series], block_s)
    times = []
    for series in everyone:
        trial = trials[series]
        _finish(series, trial)
        times.append([block.median for block in trial.blocks] if series in warm else [trial.instance.first_s] * rounds)
    return times


def _one_by_one(everyone: list[Series]) -> list[list[float]]:
    for series in _shuffled(everyone):
        trial = _start(series)
        if not series.options.once:
            _time(series, trial, max(SET_S, MIN_ROUNDS * trial.typical_s))
        _finish(series, trial)
    return [series.medians[-1:] for series in everyone]


def _start(series: Series) -> Trial:
    with _turn_of(series.recording):
        return series.start(settle=True)


def _time(series: Series, trial: Trial, seconds: float) -> None:
    options, at_least = series.options, 1
    if options.runs:
        seconds, at_least = 0, math.ceil(options.runs / MIN_ROUNDS)
    lead_in = LEAD_IN_S if trial.typical_s < LONG_RUN_S and not options.period else 0
    with _turn_of(series.recording):
        trial.time(seconds, at_least, lead_in=lead_in, period=options.period, settle=True)


def _finish(series: Series, trial: Trial) -> None:
    with _turn_of(series.recording):
        series.finish(trial)


def _shuffled(everyone: list[Series]) -> list[Series]:
    return random.sample(everyone, len(everyone))
