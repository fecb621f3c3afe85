"""`compare`: is B slower than A?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from armbench.commands.limiting import not_measured
from armbench.commands.run import measure
from armbench.commands.stored import read_result
from armbench.loading.bundles import parse_candidate
from armbench.measure.mixed import refuse_idle_minimums
from armbench.measure.quality import same_answers as answers
from armbench.measure.recording import record_and_store
from armbench.measure.recording.draft import Draft
from armbench.measure.subject import Subject, load_subject
from armbench.measure.timing.counting import count
from armbench.measure.timing.together import measure_together
from armbench.options import DEFAULT_MARGIN, Options, parsed, values
from armbench.ranking.comparing import Question, judge, unlike_counts
from armbench.ranking.gates import objections, worst
from armbench.ranking.limits import figure_named
from armbench.results import store
from armbench.results.meters import Meter
from armbench.results.migration import with_measurements
from armbench.results.quantities import INSTRUCTIONS, LATENCY, Quantity, measurement_of, quantity_of
from armbench.results.record import UNFINISHED, Check, Gate, Result
from armbench.results.reports import ComparisonReport
from armbench.results.warnings import distinct
from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.log import takes_verbose

Candidate = Subject | Result

RESULT_SUFFIXES = (".json", ".txt")
_GATES: dict[bool | None, Gate] = {True: "passed", False: "failed", None: "inconclusive"}


@takes_verbose
def compare(
    *candidates: PathLike | Result,
    by: str | None = None,
    margin: str | float = DEFAULT_MARGIN,
    fail_slower: str | float | None = None,
    same_answers: bool = False,
    **options: Any,
) -> ComparisonReport:
    """Do what `armbench compare` does. Each candidate is a `run` line, a bundle, a result file or a Result.

    The other keywords are `run`'s options, for every line that does not set them itself.
    """
    if len(candidates) < 2:
        raise UsageError("compare needs at least two candidates")
    bounds = parsed("margin", values.percentage, margin), parsed("fail_slower", values.percentage, fail_slower)
    names = [(c.command or c.model.name) if isinstance(c, Result) else str(c) for c in candidates]
    loaded = [_load(candidate, options) for candidate in candidates]
    pairs = _pairs_to_answer(names, loaded) if same_answers else []
    report = _compare(names, loaded, Question(*_figure(names, loaded, by), *bounds))
    if pairs and report.status == "ok":
        _gate_on_answers(report, [answers.same_answers(*pair) for pair in pairs])
    return report


def _figure(names: Sequence[str], loaded: Sequence[Candidate], by: str | None) -> tuple[str, Quantity]:
    """What --by names, if every candidate has it. By default, the first one's main measurement, or else counts."""
    untimed = [name for name, candidate in zip(names, loaded, strict=True) if _has_only_a_count(candidate)]
    known = _measurements_of(loaded[0])
    figure, quantity = figure_named(by or (INSTRUCTIONS if untimed else next(iter(known), LATENCY)), known)
    if figure == INSTRUCTIONS:
        return figure, quantity
    for name, candidate in zip(names, loaded, strict=True):
        if isinstance(candidate, Result) and (measurement_of(candidate, figure) or not by):
            continue
        if name in untimed:
            raise UsageError(f"'{name}' is counted, and has no time to compare", "Use --by instructions")
        if isinstance(candidate, Result):
            has = [*candidate.measurements, *(candidate.accuracy.metrics if candidate.accuracy else ())]
            raise UsageError(f"'{name}' holds no '{figure}'", f"It has {', '.join(has) or 'no figure'}")
        if figure not in candidate.workload.measurements:
            raise not_measured(figure, candidate.workload, "To compare a metric, give two results of `armbench eval`")
        if not (quantity.per_process or candidate.options.seeks_capacity):
            raise UsageError(f"a run has only one value of '{figure}', so taking turns gives it no interval")
    return figure, quantity


def _measurements_of(candidate: Candidate) -> dict[str, Quantity]:
    """The main one first."""
    if isinstance(candidate, Result):
        return {name: quantity_of(name, measurement) for name, measurement in candidate.measurements.items()}
    main, every = candidate.workload.main, candidate.workload.measurements
    return {main: every[main], **every}


def _compare(names: Sequence[str], loaded: Sequence[Candidate], question: Question) -> ComparisonReport:
    if question.name == INSTRUCTIONS:
        return judge(names, _counted(names, loaded), question)
    subjects = [candidate for candidate in loaded if isinstance(candidate, Subject)]
    if len(subjects) < len(loaded) or any(one.options.seeks_capacity for one in subjects):  # a search runs alone
        return judge(names, [measure(c) if isinstance(c, Subject) else c for c in loaded], question)
    for subject in subjects:
        store.make_ready(subject.options.results)
    results, notices = measure_together([Draft(subject) for subject in subjects], question)
    for subject, result in zip(subjects, results, strict=True):
        if result.error_code != UNFINISHED:
            store.save(result, subject.options.results)
    report = judge(names, results, question)
    report.warnings += notices
    return report


def _pairs_to_answer(names: Sequence[str], loaded: Sequence[Candidate]) -> list[tuple[Subject, Subject]]:
    subjects = []
    for name, candidate in zip(names, loaded, strict=True):
        if isinstance(candidate, Result):
            raise UsageError(f"--same-answers needs models to run, and '{name}' is a stored result")
        candidate.model.refuse_language("--same-answers", "`armbench eval --reference` gives their divergence")
        subjects.append(candidate)
        answers.refuse_unlike_inputs(subjects[0], candidate)
    return [(subjects[0], later) for later in subjects[1:]]


def _gate_on_answers(report: ComparisonReport, checks: Sequence[Check]) -> None:
    for comparison, check in zip(report.comparisons, checks, strict=True):
        comparison.answers = check
    unfit = [notice for result in report.results for notice in objections(result, is_timing=False)]
    report.gate = worst([report.gate, "inconclusive" if unfit else None, *(_GATES[check.passed] for check in checks)])
    report.warnings += [notice for notice in distinct(unfit) if notice not in report.warnings]


def _has_only_a_count(candidate: Candidate) -> bool:
    if isinstance(candidate, Subject):
        return Meter.of(candidate.options.host).counts
    return candidate.system.meter.counts or bool(candidate.counters and not candidate.test_s)


def _counted(names: Sequence[str], loaded: Sequence[Candidate]) -> list[Result]:
    """A stored count stands for a fresh one only where the same code ran on the same core."""
    for name, candidate in zip(names, loaded, strict=True):
        if isinstance(candidate, Result) and candidate.status == "ok" and not candidate.counters:
            raise UsageError(f"'{name}' holds no count of instructions", "Run it on a virtual board, or see `doctor`")
    first, *others = results = [record_and_store(Draft(c), count) if isinstance(c, Subject) else c for c in loaded]
    for name, candidate, later in zip(names[1:], loaded[1:], others, strict=True):
        either_is_stored = isinstance(loaded[0], Result) or isinstance(candidate, Result)
        if either_is_stored and first.counters and later.counters and (unlike := unlike_counts(first, later)):
            cause = f"a stored count cannot be compared here: '{name}' differs from '{names[0]}' in {unlike}"
            raise UsageError(cause, "Count the stored one again, or give both as run lines")
    return results


def _load(candidate: PathLike | Result, shared: Mapping[str, Any]) -> Candidate:
    if isinstance(candidate, Result):
        return with_measurements(candidate)
    text = str(candidate)
    if text.lower().endswith(RESULT_SUFFIXES) and (Path(text).exists() or " -" not in text):
        return read_result(Path(text))
    model, own = parse_candidate(text)
    options = Options(**{**shared, **own})
    if options.sustain or options.save_output:
        raise UsageError("--sustain and --save-output are for `run`, not for a comparison")
    refuse_idle_minimums(options, "compare")
    return load_subject(model, options)
