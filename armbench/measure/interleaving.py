"""A comparison: sets of fresh processes that take turns, until the verdicts are in."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from statistics import median

from armbench.machines.failures import WorkerFailure
from armbench.measure.recording import Recording
from armbench.measure.series import Series
from armbench.measure.turns import Turns, memory_needed
from armbench.measure.verdicts import Rule, judge
from armbench.results.record import Notice
from armbench.results.reports import ComparisonReport
from armbench.support import progress

SET_S = 0.25  # for each candidate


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
                first, *others = _one_set(everyone, together)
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
        free = {}
        for recording in self.recordings:
            with _turn_of(recording):
                free[recording.options.host] = recording.job.backend.machine.available_bytes() or math.inf
        needed = memory_needed(recording.job for recording in self.recordings)
        if all(needed[host] <= free[host] for host in needed):
            return True
        message = "The candidates do not fit in memory together, so whole processes took turns, which is less exact."
        self.notices.append(Notice("not-interleaved", message, "Allow more sets with --budget, or free some memory."))
        return False


def _budget_s(everyone: list[Series]) -> float:
    given = [series.options.budget for series in everyone if series.options.budget is not None]
    one_of_each_s = sum(median(series.medians) for series in everyone)
    return max(given, default=min(max(500 * one_of_each_s, 5.5 * len(everyone)), 120))


def _one_set(everyone: list[Series], together: bool) -> list[list[float]]:
    """Each candidate's time in each round."""
    turns = Turns(SET_S)
    if together:
        turns.side_by_side(everyone)
    else:
        turns.one_by_one(everyone)
    for series, failure in turns.failures.items():
        with _turn_of(series.recording):
            raise failure
    return [turns.times[series] for series in everyone]
