"""`run`: time one model in fresh processes, check its answer, and store the result."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from statistics import median
from typing import Any

import numpy as np

from armbench.formats import npy
from armbench.graph.reference import Arrays
from armbench.measure import statistics
from armbench.measure.job import Job, Source
from armbench.measure.probes import Traces
from armbench.measure.series import Series, Trial
from armbench.options import Options
from armbench.results import store, timer_file
from armbench.results.record import Prediction, Result
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.images import read_labels, top_classes

MIN_PROCESSES, MAX_PROCESSES = 5, 100
MIN_RUNS = 3
PACED_RUNS = 60  # in each process: 300 in all bound the 99th percentile
SUSTAINED_BLOCKS = 500
POWER_BLOCK_S = 2.0  # power is read about once a second, and only readings inside a block count


def run(model: Source, **options: Any) -> Result:
    """Do what `armbench run` does, and return the result. The keywords are its options: `target="neon"`, and so on.

    A failed run or a wrong answer is a result with that status. Bad usage raises UsageError.
    """
    timer = timer_file.location(options.get("timer_file"))
    timer_file.remove(timer)
    job = Job(model, Options(**options))
    result = measure(job)
    if result.status == "ok" and result.setup_s and result.test_s:
        timer_file.write(timer, [result.setup_s.median, result.test_s.median])
    return result


def measure(job: Job) -> Result:
    options, series = job.options, None
    store.make_ready(options.results)
    _check_outputs_can_be_used(job)
    with job:
        series = Series(job)
        if traces := Traces.of(job.model):
            with job.start(traces.graph) as instance:
                traces.log(instance.first_outputs)
        _sample(series, options)
        series.conclude()
        series.warn_of_noise()
    try:
        if series and series.first_outputs:
            _use_outputs(job, series.first_outputs)
    finally:
        store.save(job.result, options.results)
    return job.result


def enough(medians: Sequence[float], elapsed_s: float, options: Options) -> bool:
    """The stopping rule."""
    if options.once or options.sustain or options.processes:
        return len(medians) >= (options.processes or 1)
    if len(medians) < MIN_PROCESSES:
        return False
    budget = min(max(500 * median(medians), 1), 30) if options.budget is None else options.budget
    return elapsed_s >= budget or len(medians) >= MAX_PROCESSES or statistics.half_width(medians) <= options.interval


def _sample(series: Series, options: Options) -> None:
    start, name = time.monotonic(), series.job.model.name
    with progress.task(f"Timing {name}") as update:
        while not enough(series.medians, time.monotonic() - start, options):
            done = len(series.medians)
            update(done, options.processes or max(MIN_PROCESSES, done + 1), f"Timing {name}, process {done + 1}")
            trial = series.start()
            if options.sustain:
                _sustain(trial, options.sustain, options.period)
            elif options.runs or options.period:
                trial.time(0, options.runs or PACED_RUNS, period=options.period)
            elif not options.once:
                shortest = POWER_BLOCK_S if series.measures_power else 0.05
                trial.time(min(max(25 * trial.typical_s, shortest), 2), MIN_RUNS)
            series.finish(trial)


def _sustain(trial: Trial, seconds: float, period: float | None) -> None:
    block_s = max(seconds / SUSTAINED_BLOCKS, min(seconds / 10, 1))
    with progress.task("Sustaining", seconds) as update:
        while (elapsed := trial.blocks[-1].end - trial.blocks[0].start if trial.blocks else 0) < seconds:
            update(elapsed)
            trial.time(block_s, 1, period=period)


def _check_outputs_can_be_used(job: Job) -> None:
    path, graph = job.options.save_output, job.model.graph
    if path and not path.lower().endswith((".npy", ".npz")):
        raise UsageError(f"--save-output must end in .npy or .npz, not '{path}'")
    if path and graph:
        _check_file_can_hold(path, graph.outputs)
    if (labels := job.options.labels or job.model.hints.labels) and graph:
        top_classes(np.zeros(next(iter(graph.outputs.values())).shape), 0, labels)
    elif labels:
        read_labels(labels)


def _check_file_can_hold(path: str, outputs: Collection[str]) -> None:
    if len(outputs) > 1 and not npy.is_archive(path):
        raise UsageError(f"--save-output must be a .npz: the model has the outputs {', '.join(outputs)}")


def _use_outputs(job: Job, outputs: Arrays) -> None:
    options = job.options
    if (labels := options.labels or job.model.hints.labels) or options.image:
        classes = top_classes(next(iter(outputs.values())), 5, labels)
        job.result.predictions = [Prediction(id=index, score=score, label=label) for index, score, label in classes]
    if path := options.save_output:
        _check_file_can_hold(path, outputs)  # a file that is not imported names its outputs only now
        npy.write_arrays(outputs, path)
