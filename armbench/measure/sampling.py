"""Times one job by itself, in fresh processes one after another."""

from __future__ import annotations

import time
from collections.abc import Sequence
from statistics import median

from armbench.graph.reference import Arrays
from armbench.machines.failures import WorkerFailure
from armbench.measure import statistics
from armbench.measure.counting import count, count_after_timing
from armbench.measure.job import prepare
from armbench.measure.probes import Traces
from armbench.measure.recording import Recording
from armbench.measure.series import Series, Trial
from armbench.options import Options
from armbench.support import progress

MIN_PROCESSES, MAX_PROCESSES = 5, 100
MIN_RUNS = 3
PACED_RUNS = 60  # in each process: 300 in all bound the 99th percentile
SUSTAINED_BLOCKS = 500
POWER_BLOCK_S = 2.0  # power is read about once a second, and only readings inside a block count


def sample(recording: Recording) -> Arrays:
    """Fill in a prepared recording. Returns the first inference's outputs."""
    job = recording.job
    if traces := Traces.of(job.subject.model):
        with prepare(job.subject.with_graph(traces.graph), job.backend).start() as instance:
            traces.log(instance.first_outputs)
    if job.backend.machine.is_virtual:
        return count(recording)
    series = Series(recording)
    _add_processes(series, recording.options)
    series.conclude()
    series.warn_of_noise()
    return series.first_outputs


def enough(medians: Sequence[float], elapsed_s: float, options: Options) -> bool:
    """The stopping rule."""
    if options.once or options.sustain or options.processes:
        return len(medians) >= (options.processes or 1)
    if len(medians) < MIN_PROCESSES:
        return False
    budget = default_budget_s(median(medians)) if options.budget is None else options.budget
    return elapsed_s >= budget or len(medians) >= MAX_PROCESSES or statistics.half_width(medians) <= options.interval


def default_budget_s(latency_s: float) -> float:
    return min(max(500 * latency_s, 1), 30)


def _add_processes(series: Series, options: Options) -> None:
    recording, start, is_last = series.recording, time.monotonic(), False
    name, backend = recording.subject.model.name, recording.job.backend
    with progress.task(f"Timing {name}") as update:
        while not is_last:
            done = len(series.medians)
            update(done, options.processes or max(MIN_PROCESSES, done + 1), f"Timing {name}, process {done + 1}")
            trial = series.start()
            with trial.instance as instance:
                try:
                    _time(trial, options, series.measures_power)
                    series.take_figures(trial)
                except WorkerFailure:
                    series.keep_timeline(trial)
                    raise
                spent_s = time.monotonic() - start
                if is_last := enough(series.medians, spent_s, options):
                    recording.result.counters = count_after_timing(instance, backend, series.medians[-1], spent_s)


def _time(trial: Trial, options: Options, measures_power: bool) -> None:
    if options.sustain:
        _sustain(trial, options.sustain, options.period)
    elif options.runs or options.period:
        trial.time(0, options.runs or PACED_RUNS, period=options.period)
    elif not options.once:
        shortest = POWER_BLOCK_S if measures_power else 0.05
        trial.time(min(max(25 * trial.typical_s, shortest), 2), MIN_RUNS)


def _sustain(trial: Trial, seconds: float, period: float | None) -> None:
    block_s = max(seconds / SUSTAINED_BLOCKS, min(seconds / 10, 1))
    with progress.task("Sustaining", seconds) as update:
        elapsed = 0.0
        while elapsed < seconds:
            update(elapsed)
            elapsed = trial.time(block_s, 1, period=period).end - trial.blocks[0].start
