"""`compare`: a race from which nobody drops out."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from statistics import median

from armbench.machines.failures import WorkerFailure
from armbench.measure.recording import open_recording
from armbench.measure.recording.draft import Draft
from armbench.measure.timing.race import Runners, race
from armbench.measure.timing.series import Series
from armbench.ranking.comparing import Question
from armbench.ranking.ratios import Evidence
from armbench.ranking.stopping import comparison_is_over, default_budget_s
from armbench.results.quantities import LATENCY
from armbench.results.record import Notice, Result
from armbench.results.warnings import warning

SET_S = 0.25  # for each candidate


def measure_together(drafts: Sequence[Draft], question: Question) -> tuple[list[Result], list[Notice]]:
    """If one candidate fails, the others are left unfinished."""
    with ExitStack() as closing, suppress(WorkerFailure):
        recordings, everyone, results = [], [], []
        for draft in drafts:  # every job is built before the first series reads its sensors
            with draft.taking_blame():
                recordings.append(closing.enter_context(open_recording(draft)))
        for recording in recordings:
            with recording.draft.taking_blame():
                everyone.append(Series(recording))
        fitted = race(lambda: _runners(everyone, question), SET_S)
        for series in sorted(everyone, key=lambda series: not series.failure):
            with series.recording.draft.taking_blame():
                series.enter_in(series.recording.draft)
        for recording in recordings:
            with recording.draft.taking_blame():
                results.append(recording.judged().finished())
        return results, [] if fitted else [_not_side_by_side()]
    return [draft.finished() for draft in drafts], []


def _runners(everyone: Sequence[Series], question: Question) -> list[Runners]:
    baseline, *others = everyone
    others.sort(key=lambda series: len(series.processes))
    if any(series.failure for series in everyone) or _is_over(everyone, len(others[0].processes), question):
        return []
    return [[baseline, *others]]


def _is_over(everyone: Sequence[Series], sets: int, question: Question) -> bool:
    if fixed := max(series.options.processes or 0 for series in everyone):
        return sets >= fixed
    if not sets:
        return False
    given = [series.options.budget for series in everyone if series.options.budget is not None]
    fastest_s = min(median(series.figures(LATENCY)) for series in everyone)
    budget_s = max(given, default=default_budget_s(fastest_s, len(everyone)))
    after_one_more_s = sum(series.spent_s for series in everyone) * (sets + 1) / sets
    evidence = [Evidence.of_processes(series.processes, question.name) for series in everyone]
    return comparison_is_over(sets, after_one_more_s > budget_s, lambda: question.is_settled(evidence))


def _not_side_by_side() -> Notice:
    message = "The candidates do not fit in memory together, so whole processes took turns, which is less exact."
    return warning("not-interleaved", message, "Allow more sets with --budget, or free some memory.")
