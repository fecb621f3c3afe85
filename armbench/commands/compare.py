"""`compare`: is B slower than A? Candidates are timed in turns, so that whatever the machine does, it does to all."""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from armbench.commands.run import measure
from armbench.commands.stored import read_result
from armbench.machines.failures import WorkerFailure
from armbench.measure.job import Job
from armbench.measure.series import Series, Trial
from armbench.measure.verdicts import ComparisonReport, Rule, judge
from armbench.options import DEFAULT_MARGIN, Options, parsed, values
from armbench.options.flags import parse_run_line
from armbench.results import store
from armbench.results.record import Notice, Result
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.files import PathLike

RESULT_SUFFIXES = (".json", ".txt")
BLOCK_S = 0.005
SET_S, MIN_ROUNDS = 0.25, 5  # for each candidate in a set
LEAD_IN_S = 0.001  # refills the caches and wakes the threads, which the other candidates took
LONG_RUN_S = 0.05  # beyond this, a lead-in would cost much and change little
MEMORY_FACTOR, MEMORY_BASE = 3, 80e6  # a worker's size, from its artifact's


def compare(
    *candidates: PathLike | Result,
    margin: str | float = DEFAULT_MARGIN,
    fail_slower: str | float | None = None,
    **options: Any,
) -> ComparisonReport:
    """Do what `armbench compare` does. Each candidate is a `run` line, a result file or a Result.

    The other keywords are `run`'s options, for every line that does not set them itself.
    """
    if len(candidates) < 2:
        raise UsageError("compare needs at least two candidates")
    rule = Rule(parsed("margin", values.percentage, margin), parsed("fail_slower", values.percentage, fail_slower))
    names = [(c.command or c.model.name) if isinstance(c, Result) else str(c) for c in candidates]
    loaded = [_load(candidate, options) for candidate in candidates]
    jobs = [candidate for candidate in loaded if isinstance(candidate, Job)]
    if len(jobs) < len(loaded):
        return judge(names, [measure(c) if isinstance(c, Job) else c for c in loaded], rule)
    for job in jobs:
        store.make_ready(job.options.results)
    report = interleave(names, jobs, rule)
    for job in jobs:
        if job.result.test_s or job.result.error:
            store.save(job.result, job.options.results)
    return report


def _load(candidate: PathLike | Result, shared: dict[str, Any]) -> Job | Result:
    if isinstance(candidate, Result):
        return candidate
    text = str(candidate)
    if text.lower().endswith(RESULT_SUFFIXES) and (Path(text).exists() or " -" not in text):
        return read_result(Path(text))
    model, own = (text, {}) if Path(text).is_file() else parse_run_line(text)
    options = Options(**shared | own)
    if options.sustain or options.save_output:
        raise UsageError("--sustain and --save-output are for `run`, not for a comparison")
    return Job(model, options)


def interleave(names: Sequence[str], jobs: Sequence[Job], rule: Rule) -> ComparisonReport:
    """Time sets of fresh processes, one for each job, until the verdicts are in or the budget is spent."""
    schedule = _Schedule(jobs, rule)
    with ExitStack() as closing:
        for job in jobs:
            closing.callback(job.close)
        try:
            schedule.run()
        except WorkerFailure as failure:
            schedule.current.fail(failure)
    return judge(names, [job.result for job in jobs], rule, schedule.ratios, schedule.notices)


class _Schedule:
    """`ratios` holds, for each later job, its time over the first one's in each set."""

    def __init__(self, jobs: Sequence[Job], rule: Rule) -> None:
        self.jobs, self.rule, self.current = jobs, rule, jobs[0]
        self.ratios: list[list[float]] = [[] for _ in jobs[1:]]
        self.notices: list[Notice] = []

    def run(self) -> None:
        for self.current in self.jobs:  # noqa: B020
            self.current.prepare()
        everyone = [Series(self._turn(job)) for job in self.jobs]
        together = self._fit_together()
        start, sets = time.monotonic(), 0
        with progress.task("Comparing") as update:
            while not self._enough(sets, time.monotonic() - start, everyone):
                sets += 1
                update(description=f"Comparing, set {sets}")
                times = self._side_by_side(everyone) if together else self._one_by_one(everyone)
                for ratios, later in zip(self.ratios, times[1:], strict=True):
                    ratios.append(median(b / a for a, b in zip(times[0], later, strict=True)))
        for series in everyone:
            self._turn(series.job)
            series.conclude()

    def _enough(self, sets: int, elapsed_s: float, everyone: list[Series]) -> bool:
        if fixed := max(job.options.processes or 0 for job in self.jobs):
            return sets >= fixed
        if not sets:
            return False
        budgets = [job.options.budget for job in self.jobs if job.options.budget is not None]
        default = min(max(500 * sum(median(series.medians) for series in everyone), 5.5 * len(everyone)), 120)
        return self.rule.enough(self.ratios, out_of_time=elapsed_s * (sets + 1) / sets > max(budgets, default=default))

    def _side_by_side(self, everyone: list[Series]) -> list[list[float]]:
        """Each candidate's time in each round."""
        trials = {series: self._start(series) for series in _shuffled(everyone)}
        warm = [series for series in everyone if not series.job.options.once]
        block_s = max(BLOCK_S, *(trial.typical_s for trial in trials.values()))
        deadline, rounds = time.monotonic() + SET_S * len(warm), 0
        while rounds < MIN_ROUNDS or time.monotonic() < deadline:
            rounds += 1
            for series in _shuffled(warm):
                self._time(series, trials[series], block_s)
        for series in everyone:
            self._turn(series.job)
            series.finish(trials[series])
        return [[b.median for b in trials[s].blocks] or [trials[s].instance.first_s] * rounds for s in everyone]

    def _one_by_one(self, everyone: list[Series]) -> list[list[float]]:
        for series in _shuffled(everyone):
            trial = self._start(series)
            if not series.job.options.once:
                self._time(series, trial, max(SET_S, MIN_ROUNDS * trial.typical_s))
            series.finish(trial)
        return [series.medians[-1:] for series in everyone]

    def _start(self, series: Series) -> Trial:
        self._turn(series.job)
        return series.start(settle=True)

    def _time(self, series: Series, trial: Trial, seconds: float) -> None:
        options = self._turn(series.job).options
        lead_in = LEAD_IN_S if trial.typical_s < LONG_RUN_S and not options.period else 0
        length = (0, -(-options.runs // MIN_ROUNDS)) if options.runs else (seconds, 1)
        trial.time(*length, lead_in=lead_in, period=options.period, settle=True)

    def _turn(self, job: Job) -> Job:
        """Note whose worker is asked next, so that a failure is put down to the right one."""
        self.current = job
        return job

    def _fit_together(self) -> bool:
        needed: Counter[str | None] = Counter()
        for job in self.jobs:
            needed[job.options.host] += int(MEMORY_FACTOR * job.artifact.size + MEMORY_BASE)
        free = {job.options.host: self._turn(job).backend.machine.available_bytes() for job in self.jobs}
        if all(needed[host] <= (free[host] or needed[host]) for host in needed):
            return True
        message = "The candidates do not fit in memory together, so whole processes took turns, which is less exact."
        self.notices.append(Notice("not-interleaved", message, "Allow more sets with --budget, or free some memory."))
        return False


def _shuffled(everyone: list[Series]) -> list[Series]:
    return random.sample(everyone, len(everyone))
