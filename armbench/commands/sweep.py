"""`sweep`: race every combination, then name the best one that meets the limits."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from armbench.commands.limiting import goals_for_search, not_measured, workload_of
from armbench.loading.models import locate
from armbench.measure.bundle.placing import check_place
from armbench.measure.bundle.writing import write_bundle
from armbench.measure.job import Job
from armbench.measure.quality.conventions import refuse_guessed_preprocessing
from armbench.measure.quality.samples import Samples
from armbench.measure.sweep.answer import report_of
from armbench.measure.sweep.combinations import Combination, combinations
from armbench.measure.sweep.every_runtime import EveryRuntime
from armbench.measure.sweep.executor import Executor
from armbench.measure.sweep.position import Position
from armbench.measure.sweep.shared import Shared
from armbench.measure.sweep.storing import SweepStore
from armbench.measure.sweep.terms import Terms
from armbench.options import DEFAULT_MARGIN, READ, WRITTEN, parsed, values
from armbench.ranking.limits import figure_named, parse_limits
from armbench.results.quantities import HOT, INSTRUCTIONS
from armbench.results.reports import SweepReport
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError
from armbench.support.files import PathLike
from armbench.support.log import takes_verbose
from armbench.workloads.workload import Workload


@takes_verbose
def sweep(
    *models: PathLike,
    max_latency: str | float | None = None,
    max_memory: str | float | None = None,
    max: Any = None,
    by: str | None = None,
    dataset: PathLike | None = None,
    limit: int | None = None,
    margin: str | float = DEFAULT_MARGIN,
    fresh: bool = False,
    label_offset: int | None = None,
    reference: PathLike | None = None,
    total_budget: str | float | None = None,
    sustain: str | float | None = None,
    output: PathLike | None = None,
    **options: Any,
) -> SweepReport:
    """Do what `armbench sweep` does. The keywords are its options, each swept one a list or comma-separated text."""
    start = time.monotonic()
    if not models:
        raise UsageError("sweep needs a model")
    for model in models:
        locate(model)
    workload = workload_of(options | {"sustain": sustain, "processes": None, "runs": None})  # as the finalists run
    limits = parse_limits(workload.measurements, options.get("min"), max, max_latency, max_memory)
    terms = Terms(
        parsed("margin", values.percentage, margin),
        limits,
        has_samples=bool(dataset),
        sustain_s=workload.options.sustain,
        total_budget_s=math.inf if total_budget is None else parsed("total_budget", values.seconds, total_budget),
    )
    terms, metrics = _ranked_by(terms, by, workload), [limit.name for limit in terms.metric_limits]
    metrics += [terms.first[0]] if terms.first and terms.first[0] not in workload.measurements else []
    if metrics and not dataset:
        raise not_measured(metrics[0], workload, "A metric of quality needs --dataset")

    labels, options["min"] = options.pop("labels", None), goals_for_search(limits, options)
    asked = combinations([str(model) for model in models], options)
    samples = Samples.open(dataset, limit, label_offset, labels, metrics, reference) if dataset else None
    if output:
        named = [path for one in asked for use in (READ, WRITTEN) for path in one.options.files(use)]
        check_place(Path(output), [path for path in (*models, dataset, reference, labels, *named) if path])
    with Shared(samples) as shared:
        asked = list(dict.fromkeys(map(shared.with_calibration, asked)))
        _check_samples(samples, asked, shared)
        every = EveryRuntime(shared)
        rows = every.spelled_out(asked)
        executor = Executor(shared, SweepStore(rows, fresh, shared.note_trouble), terms, samples, start)
        executor.run(rows)
        position = Position(executor.rows, terms)
        job = executor.job_of(position.winner) if position.winner else None
        report = report_of(position, job, shared.troubles)
        if not any(entry.result for entry in report.entries):
            raise UnsupportedError(f"no combination is possible: {report.entries[0].reason}")
        if output:
            _bundle(report, job, Path(output), labels, samples)
    report.warnings = every.notices + report.warnings
    return report


def _ranked_by(terms: Terms, by: str | None, workload: Workload) -> Terms:
    """--sustain chooses by the hot latency as it is."""
    name, quantity = figure_named(by or workload.main, workload.measurements)
    if name == INSTRUCTIONS:
        raise UsageError("a sweep does not rank by instructions, since a count is not a time", "`compare` takes them")
    if quantity.per_process:
        return replace(terms, raced=name, quantity=quantity)
    first = None if name == HOT and terms.sustain_s else (name, quantity)
    return replace(terms, raced=workload.main, quantity=workload.measurements[workload.main], first=first)


def _check_samples(samples: Samples | None, asked: Sequence[Combination], shared: Shared) -> None:
    """Before anything is timed. A model that does not load is left for its rows to report."""
    with_samples = [one for one in asked if samples or one.options.samples]
    for one in {(one.model, one.options.samples): one for one in reversed(with_samples)}.values():
        try:
            subject = shared.subject(one.changed(runtime=None))
        except UsageError:
            continue
        if samples:
            samples.check(subject)
        refuse_guessed_preprocessing(subject, samples)


def _bundle(report: SweepReport, job: Job | None, folder: Path, labels: str | None, samples: Samples | None) -> None:
    """A sweep that has failed for want of a best row gives its own cause."""
    try:
        if report.best and job:
            (entry,) = (entry for entry in report.entries if entry.command == report.best.command)
            report.best.notes, report.best.bundle = write_bundle(folder, job, entry, labels, samples).notes, str(folder)
        elif report.status == "ok":
            is_emulated = not any(entry.place for entry in report.entries)
            why = "an emulated one has no speed" if is_emulated else "one process of each cannot show which that is"
            raise UnsupportedError(f"it is for the best row, and {why}")
    except ArmbenchError as error:
        report.status = "failed" if report.status == "ok" else report.status
        report.error = "; ".join(filter(None, [report.error, f"the bundle was not written: {error}"]))
