"""A finished sweep as its report."""

from __future__ import annotations

from collections.abc import Sequence

from armbench.measure import statistics
from armbench.measure.bundle.writing import notes
from armbench.measure.sweep.deciding import OUT_OF_TIME, Sweep
from armbench.measure.sweep.field import Field
from armbench.measure.sweep.quality import is_exact
from armbench.measure.sweep.row import Row
from armbench.results.record import Loss, Notice, Status
from armbench.results.reports import Choice, Comparison, ComparisonReport, Entry, SweepReport
from armbench.tasks.intervals import losses
from armbench.tasks.registry import metric_named


def report_of(sweep: Sweep, troubles: Sequence[str]) -> SweepReport:
    field, winner = Field(sweep.rows), sweep.winner
    timed = [row for row in field.timed if row.listed and not row.result.system.emulated]
    for row in timed:
        row.entry.ratio, interval = field.ratio(row, winner or timed[0])
        row.entry.ci95 = None if row is (winner or timed[0]) else interval
        row.entry.tied = bool(winner and row is not winner and _is_tied(row, winner, field, sweep.terms.margin))
    _mark_front(timed)
    entries = [row.entry for row in sweep.rows if row.listed]
    status, error = _outcome(entries, troubles)
    best = _choice(sweep, winner, field) if winner else None
    return SweepReport(status=status, error=error, entries=entries, best=best, warnings=_notices(sweep))


def _is_tied(row: Row, winner: Row, field: Field, margin: float) -> bool:
    """One hot run gives no interval, so there the margin has to serve."""
    if not row.can_win:
        return False
    if winner.entry.hot_s and row.entry.hot_s:
        return row.entry.hot_s / row.batch <= (1 + margin) * winner.entry.hot_s / winner.batch
    return row in field.close


def _mark_front(fastest_first: Sequence[Row]) -> None:
    """By each row's first metric."""
    best_so_far: dict[str, float] = {}
    for row in fastest_first:
        if row.entry.accuracy and row.entry.accuracy.metrics:
            name, value = next(iter(row.entry.accuracy.metrics.items()))
            if name not in best_so_far or value > best_so_far[name]:
                row.entry.front, best_so_far[name] = True, value


def _outcome(entries: Sequence[Entry], troubles: Sequence[str]) -> tuple[Status, str | None]:
    latest = [result for entry in entries if (result := entry.alone or entry.result)]
    bad = [result for result in latest if result.status != "ok"]
    problems = [f"{len(bad)} of {len(latest)} runs failed or were wrong"] if bad else []
    problems += troubles
    if not problems and all(entry.reason for entry in entries):
        problems.append("nothing meets the limits")
    if not problems:
        return "ok", None
    return bad[0].status if bad else "failed", "; ".join(problems)


def _choice(sweep: Sweep, winner: Row, field: Field) -> Choice:
    assert winner.recording
    runner_up = min((row for row in field.contenders if row is not winner), key=Row.hot_for_each_sample, default=None)
    default = sweep.default if sweep.default in field.timed and sweep.default is not winner else None

    def against(other: Row | None) -> ComparisonReport | None:
        return _comparison(winner, other, field, sweep.terms.margin) if other else None

    return Choice(
        command=winner.entry.command,
        artifact=str(winner.recording.job.artifact.path),
        confirmation=against(runner_up),
        default=against(default),
        loss=_loss(winner, field),
        bundle=str(sweep.terms.output) if sweep.bundled else None,
        notes=sweep.bundled.notes if sweep.bundled else list(notes(winner.recording.job, winner.result)),
    )


def _comparison(winner: Row, other: Row, field: Field, margin: float) -> ComparisonReport:
    """As `compare` gives it: for one inference, whatever the batch."""
    ratio, (low, high) = field.ratio(other, winner)
    batches = other.batch / winner.batch
    interval = low * batches, high * batches
    verdict = statistics.verdict(interval, margin)
    return ComparisonReport(
        status="ok",
        error=None,
        baseline=winner.entry.command,
        margin=margin,
        sets=len(winner.times.keys() & other.times.keys()) or None,
        comparisons=[Comparison(candidate=other.entry.command, ratio=ratio * batches, ci95=interval, verdict=verdict)],
        gate=None,
        warnings=[],
        results=[winner.result, other.result],
    )


def _loss(winner: Row, field: Field) -> dict[str, Loss]:
    exact = (row for row in field.timed if row.model == winner.model and is_exact(row))
    baseline = next((row.entry.accuracy for row in exact if row.entry.accuracy), None)
    if is_exact(winner) or not (baseline and winner.entry.accuracy):
        return {}
    return losses(baseline, winner.entry.accuracy, metric_named)


def _notices(sweep: Sweep) -> list[Notice]:
    notices, winner = [], sweep.winner
    if untimed := sum(row.entry.reason == OUT_OF_TIME for row in sweep.rows if row.listed):
        message = f"--total-budget ran out before {untimed} row(s) were timed, and one of them may be faster."
        notices.append(Notice("out-of-time", message, "The same command resumes."))
    if not winner:
        return notices
    assert winner.recording
    if not winner.is_checked:
        message = "No row's answer could be checked, so neither was the best's."
        notices.append(Notice("unchecked-best", message, "Give the right outputs with --input and --expect."))
    if winner.recording.job.artifact.hash != winner.result.model.artifact_sha256:
        message = "The artifact has been made again since it was timed, and is not the same."
        notices.append(Notice("unconfirmed", message, "Sweep again with --fresh."))
    latest = winner.entry.alone or winner.result
    return notices + sweep.terms.limits.doubts(latest, winner.entry.accuracy) + latest.warnings
