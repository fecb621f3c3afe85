"""A sweep from end to end: what is to be tried, whether that has been done before, and the doing."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from armbench.measure.job import Job
from armbench.measure.quality.conventions import refuse_guessed_preprocessing
from armbench.measure.subject import Subject
from armbench.measure.sweep.answer import chosen, report_of
from armbench.measure.sweep.combinations import Combination
from armbench.measure.sweep.executor import Executor
from armbench.measure.sweep.finished import Finished
from armbench.measure.sweep.plan import Plan
from armbench.measure.sweep.position import Position
from armbench.measure.sweep.row import Row
from armbench.measure.sweep.shared import Shared
from armbench.measure.sweep.storing import SweepStore
from armbench.measure.sweep.survey import Survey
from armbench.measure.sweep.terms import Terms
from armbench.measure.sweep.unnamed import in_each_type, rows_for
from armbench.results.reports import SweepReport
from armbench.support import deadline
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.units import duration


def answer(
    given: Sequence[Combination], terms: Terms, shared: Shared, start: float, fresh: bool, with_bundle: bool
) -> tuple[SweepReport, Job | None]:
    """The report, and its best row's job if that has been prepared. `start` is on the monotonic clock."""
    # A bundle needs a best row, and one process cannot choose among several.
    is_open = not (with_bundle and given[0].has_one_process)
    typed = in_each_type(given, shared, is_open)
    subjects = _checked_subjects([one.combination for one in typed], shared)
    terms = _with_samples(terms, subjects, shared)
    if terms.seeks_capacity and subjects:
        terms = replace(terms, period_s=_one_period(subjects))
    finished = Finished(given, subjects, (terms, is_open), shared)
    if not fresh and (report := finished.report()):
        return report, None

    store, survey = SweepStore(given, fresh, shared.note_trouble), Survey(shared)
    rows = _rows_in_time(partial(rows_for, typed, shared, survey, is_open), start + terms.total_budget_s)
    if with_bundle:
        _refuse_futile_bundle(rows, shared)
    plan = Plan(rows, terms, shared)
    terms = plan.within_budget(time.monotonic() - start, with_bundle)
    why_closed = [] if is_open else ["One process cannot choose among rows, so only what was named is bundled."]
    print(*why_closed, *plan.sentences(), sep="\n", end="\n\n", file=sys.stderr)

    executor = Executor(shared, store, terms, start)
    executor.run(rows)
    position = Position(executor.rows, terms, for_choosing=True)
    job = executor.job_of(row) if (row := chosen(position)) else None
    report = report_of(position, job, shared.troubles, executor.ran_out_of_time)
    if not any(entry.result or entry.out == "out-of-time" for entry in report.entries):
        raise UnsupportedError(f"no combination is possible: {report.entries[0].reason}")
    report.warnings = survey.notices + report.warnings
    is_cut_short = executor.ran_out_of_time or any(entry.out == "out-of-time" for entry in report.entries)
    finished.keep(report, is_whole=not (is_cut_short or executor.lacked_memory or shared.troubles))
    return report, job


def _checked_subjects(asked: Sequence[Combination], shared: Shared) -> list[Subject]:
    """What could not be measured is refused now. A model that does not load is left for its rows to report."""
    subjects = []
    for one in dict.fromkeys(one.anywhere for one in asked):
        try:
            subjects.append(shared.subject(one))
        except UsageError:
            continue
        if shared.samples:
            shared.samples.check(subjects[-1])
        refuse_guessed_preprocessing(subjects[-1], shared.samples)
    return subjects


def _one_period(subjects: Sequence[Subject]) -> float:
    """A model of sound has a period of its own, which is the length of its hop."""
    names = {subject.options.period or 0: subject.model.name for subject in subjects}
    if len(names) > 1:
        periods = " and ".join(f"{name} takes a frame every {duration(period)}" for period, name in names.items())
        raise UsageError(f"--streams max needs one deadline, but {periods}", "Sweep each model by itself")
    return next(iter(names))


def _with_samples(terms: Terms, subjects: Sequence[Subject], shared: Shared) -> Terms:
    """Whoever sets a limit on a score, or ranks by one, has said what quality is enough."""
    if not (subjects and (samples := shared.samples)):
        return terms
    has_floor = any(map(samples.uses_labels, subjects)) and not (terms.metric_limits or terms.first)
    max_loss = subjects[0].options.max_loss if has_floor else None
    return replace(terms, samples=len(samples.chosen(subjects[0])), max_loss=max_loss)


def _rows_in_time(survey: Callable[[], list[Row]], end: float) -> list[Row]:
    try:
        with deadline.at(end):
            return survey()
    except deadline.OutOfTime:
        raise UsageError("--total-budget is too short even to find out what there is to try") from None


def _refuse_futile_bundle(rows: Sequence[Row], shared: Shared) -> None:
    options = [row.options for row in rows if row.listed]
    if options[1:] and rows[0].combination.has_one_process:
        problem = f"-o is for the best row, and one process of each of {len(options)} rows cannot show which that is"
        raise UsageError(problem, "Leave out --once and --processes 1")
    if not any(shared.tells_speed(row.combination) for row in rows if row.listed):
        problem = "-o is for the best row, and these have neither a real time nor an estimate"
        raise UsageError(problem, "Sweep on a real board, or on a virtual one that has estimates")
