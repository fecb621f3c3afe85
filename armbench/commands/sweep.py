"""`sweep`: race every combination, then name the best one that meets the limits."""

from __future__ import annotations

import math
import platform
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from armbench.loading.models import locate
from armbench.measure import minimums
from armbench.measure.bundle.placing import check_place
from armbench.measure.limits import Limits
from armbench.measure.samples import Samples
from armbench.measure.subject import load_subject
from armbench.measure.sweep.answer import report_of
from armbench.measure.sweep.bench import Bench
from armbench.measure.sweep.combinations import combinations
from armbench.measure.sweep.deciding import Sweep, Terms
from armbench.measure.sweep.every_runtime import EveryRuntime
from armbench.measure.sweep.row import Row
from armbench.options import DEFAULT_MARGIN, Options, parsed, values
from armbench.results.reports import SweepReport
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import PathLike, text_hash
from armbench.support.log import takes_verbose


@takes_verbose
def sweep(
    *models: PathLike,
    max_latency: str | float | None = None,
    max_memory: str | float | None = None,
    min_top1: str | float | None = None,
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
    least, labels = minimums.parse(options.get("min"), min_top1), options.pop("labels", None)
    if least and not dataset:
        raise UsageError(f"{'--min' if options.get('min') else '--min-top1'} needs --dataset")
    options["min"] = minimums.goals_among(least, options.get("keep_float"))
    runs = combinations([str(model) for model in models], options)
    _, shared = runs[0]
    if sustain and shared.once:
        raise UsageError("--once and --sustain do not go together")
    terms = Terms(
        Limits.parse(max_latency, max_memory, least),
        parsed("margin", values.percentage, margin),
        Samples.open(dataset, limit, label_offset, labels, least, reference) if dataset else None,
        parsed("sustain", values.seconds, sustain),
        math.inf if total_budget is None else parsed("total_budget", values.seconds, total_budget),
        Path(output) if output else None,
    )
    if terms.output:
        read = [*models, dataset, shared.input, shared.image, shared.expect, shared.calibration, shared.data]
        read += [reference, labels, shared.tuner_file, shared.mean_file, shared.task]
        check_place(terms.output, list(filter(None, read)))

    if terms.samples:
        _check_samples(terms.samples, runs)

    every = EveryRuntime()
    rows = [Row(model, settings) for model, settings in every.spelled_out(runs)]
    sweep_id = text_hash(platform.node(), sorted(row.entry.command for row in rows))[:16]
    with Bench(sweep_id, shared.results, fresh) as bench:
        plan = Sweep(rows, bench, terms, start)
        plan.run()
        report = report_of(plan, bench.troubles)
    if not any(entry.result for entry in report.entries):
        raise UnsupportedError(f"no combination is possible: {report.entries[0].reason}")
    report.warnings = every.notices + report.warnings
    return report


def _check_samples(samples: Samples, runs: list[tuple[str, Options]]) -> None:
    """Before anything is timed. A model that does not load is left for its rows to report."""
    for model, options in dict(runs).items():
        try:
            subject = load_subject(model, replace(options, runtime=None, type=None, calibration=None, keep_float=None))
        except UsageError:
            continue
        samples.check(subject)
