"""`sweep`: race every combination, then name the best one that meets the limits."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from armbench.commands.limiting import goals_for_search, max_loss_for, not_measured, workload_of
from armbench.loading.language import is_language_model
from armbench.loading.models import locate
from armbench.measure.bundle.placing import check_place
from armbench.measure.bundle.writing import write_bundle
from armbench.measure.job import Job
from armbench.measure.quality.kinds import open_samples
from armbench.measure.sweep.combinations import combinations
from armbench.measure.sweep.shared import Shared
from armbench.measure.sweep.stages import answer
from armbench.measure.sweep.terms import Terms
from armbench.options import DEFAULT_MARGIN, READ, WRITTEN, parsed, values
from armbench.ranking.limits import figure_named, parse_limits
from armbench.results.quantities import HOT, INSTRUCTIONS, KNOWN, STREAMS, THROUGHPUT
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
    is_language, *others = dict.fromkeys(map(is_language_model, models))
    if others:
        raise UsageError("language models cannot be swept together with other models", "Sweep each kind by itself")
    streams = _first_of_streams(options.get("streams"))
    workload = workload_of(
        options | {"sustain": sustain, "processes": None, "runs": None, "streams": streams}, is_language
    )
    limits = parse_limits(workload.measurements, options.get("min"), max, max_latency, max_memory)
    terms = Terms(
        parsed("margin", values.percentage, margin),
        limits,
        sustain_s=workload.options.sustain,
        seeks_capacity=workload.options.seeks_capacity,
        total_budget_s=math.inf if total_budget is None else parsed("total_budget", values.seconds, total_budget),
    )
    terms, metrics = _ranked_by(terms, by, workload), [limit.name for limit in terms.metric_limits]
    metrics += [terms.first[0]] if terms.first and terms.first[0] not in workload.measurements else []
    if metrics and not (dataset or is_language):
        raise not_measured(metrics[0], workload, "A metric of quality needs --dataset")

    labels = options.pop("labels", None)
    options["min"] = goals_for_search(limits, options | {"type": options.get("type") or "int8"})
    options["max_loss"] = max_loss_for(limits, options.get("max_loss"))
    given = combinations([str(model) for model in models], options)
    of_datasets = {"label_offset": label_offset, "labels": labels, "set_aside": given[0].options.set_aside}
    samples = open_samples(is_language, dataset, limit, metrics, reference, **of_datasets)
    if output:
        named = [path for one in given for use in (READ, WRITTEN) for path in one.options.files(use)]
        check_place(Path(output), [path for path in (*models, dataset, reference, labels, *named) if path])
    with Shared(samples) as shared:
        report, job = answer(given, terms, shared, start, fresh, bool(output))
        if output:
            _bundle(report, job, Path(output), labels, shared)
    return report


def _first_of_streams(given: Any) -> int | str | None:
    """It stands for them all, since any number gives the same measurements."""
    first, *others = [parsed("streams", values.streams, one) for one in values.items_of(given)]
    if others and values.MAX in (first, *others):
        raise UsageError("--streams takes max or numbers, and not both")
    return first


def _ranked_by(terms: Terms, by: str | None, workload: Workload) -> Terms:
    """--sustain chooses by the hot latency as it is."""
    name, quantity = figure_named(by or workload.main, workload.measurements)
    if name == INSTRUCTIONS:
        raise UsageError("a sweep ranks by times or their estimates, and not by instructions", "`compare` takes those")
    if terms.seeks_capacity:
        if name in workload.measurements and name != STREAMS:
            raise UsageError(f"--streams max ranks by streams, and not by {name}", "Give a number of streams")
        first = None if name == STREAMS else (name, quantity)
        return replace(terms, raced=THROUGHPUT, quantity=KNOWN[THROUGHPUT], first=first)
    if quantity.per_process:
        return replace(terms, raced=name, quantity=quantity)
    first = None if name == HOT and terms.sustain_s else (name, quantity)
    return replace(terms, raced=workload.main, quantity=workload.measurements[workload.main], first=first)


def _bundle(report: SweepReport, job: Job | None, folder: Path, labels: str | None, shared: Shared) -> None:
    """A sweep that has failed for want of a best row gives its own cause. One that had finished has no `job`."""
    try:
        if best := report.choice:
            (entry,) = (entry for entry in report.entries if entry.command == best.command)
            about = write_bundle(folder, job or shared.job(best.command), entry, labels, shared.samples)
            best.notes, best.bundle = about.notes, str(folder)
        elif report.status == "ok" and report.gate != "inconclusive":
            raise UnsupportedError("it is for the best row, and none could be named")
    except ArmbenchError as error:
        report.status = "failed" if report.status == "ok" else report.status
        report.error = "; ".join(filter(None, [report.error, f"the bundle was not written: {error}"]))
