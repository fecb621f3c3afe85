"""A finished sweep as its report."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from armbench.measure.bundle.writing import notes
from armbench.measure.job import Job
from armbench.measure.sweep.likely import Likely
from armbench.measure.sweep.position import Position
from armbench.measure.sweep.row import OUT_OF_TIME, Reason, Row, State
from armbench.ranking.comparing import Question
from armbench.ranking.gates import objections
from armbench.ranking.limits import first_miss, undecided
from armbench.results.marks import ailments
from armbench.results.quantities import HOT, MISSED, STREAMS
from armbench.results.record import Gate, Loss, Notice, Status
from armbench.results.reports import Choice, ComparisonReport, Entry, SweepReport
from armbench.results.warnings import distinct, warning
from armbench.tasks.intervals import losses
from armbench.tasks.registry import metric_named

_BAD: dict[str | None, Status] = {"failed": "failed", "wrong": "wrong"}


def report_of(
    position: Position, job: Job | None, troubles: Sequence[str], ran_out_of_time: bool = False
) -> SweepReport:
    """`job` is that of the row that is `chosen`."""
    terms, winner, likely = position.terms, position.winner, Likely(position)
    entries = {row: _entry(row, position, likely) for row in position.rows if row.listed}
    ranked = [row for row in position.timed if row.listed and row.is_real]
    _mark_front([entries[row] for row in position.ranking.in_order if row in ranked])
    ranked.sort(key=lambda row: (position.first_cost(row), position.cost_alone(row)))
    if winner and position.tie_break:  # it goes ahead of the fastest of those that it tied with
        ranked.insert(ranked.index(position.tied[0]), ranked.pop(ranked.index(winner)))
    for place, row in enumerate(ranked, 1):
        entries[row].place = place
        _enter_ratio(entries[row], row, winner or ranked[0], position)
    for place, row in enumerate(likely.ranked, len(ranked) + 1):
        entries[row].place = place
    for row in [] if winner else likely.tied():
        entries[row].tied = True
    doubts, choice = _undecided(position) + ([] if winner else likely.undecided()), chosen(position)
    status, error = _outcome(entries, troubles, bool(doubts), ran_out_of_time and not winner)
    gate: Gate = "inconclusive" if doubts else "passed" if choice else "failed"
    return SweepReport(
        status=status,
        error=error,
        by=terms.first[0] if terms.first else STREAMS if terms.seeks_capacity else terms.raced,
        raced=terms.raced,
        entries=list(entries.values()),
        best=_choice(position, winner, job) if winner and job else None,
        likely_best=_likely_choice(choice, job) if choice and job and not winner else None,
        boards=likely.boards(),
        gate=gate if (terms.limits or doubts) and (choice or doubts or status != "ok") else None,
        warnings=[*_notices(position, list(entries.values()), job, ran_out_of_time), *doubts],
    )


def chosen(position: Position) -> Row | None:
    """A row that was timed goes before any that was estimated."""
    return position.winner or Likely(position).best


def _entry(row: Row, position: Position, likely: Likely) -> Entry:
    out, reason = position.reasons.get(row) or likely.reasons.get(row) or _last_reason(row, position) or (None, None)
    hot, probe = row.alone and row.alone.measurements.get(HOT), position.probes.get(row)
    return Entry(
        command=row.command,
        result=row.result,
        accuracy=row.scored.accuracy if row.scored else None,
        quality=row.quality,
        out=out,
        reason=reason,
        resumed=row.resumed,
        alone=row.alone,
        hot_s=hot.value if hot else None,
        at_best=position.value_of(probe) if probe and probe in position.timed else None,
        scoring_warnings=row.scored.warnings if row.scored else [],
    )


def _last_reason(row: Row, position: Position) -> Reason | None:
    """A row that never had to run alone is held to the limits by its turns in the race."""
    if not row.result:
        return OUT_OF_TIME
    unknown = {HOT, STREAMS, MISSED} - row.result.measurements.keys()  # which only its run alone would give
    tested = [limit for limit in position.terms.timing_limits if limit.name not in unknown]
    miss = None if row.alone or row is position.winner else first_miss(tested, row.result)
    return Reason("limit", miss) if miss else None


def _enter_ratio(entry: Entry, row: Row, best: Row, position: Position) -> None:
    entry.value = position.value_of(row)
    if not position.is_decidable:
        return
    if row is best:
        entry.ratio = 1
        return
    ratio = position.ranking.ratio(row, best)
    entry.ratio, entry.ci95, entry.doubt = ratio.value, ratio.interval, ratio.doubt
    if not entry.out and position.winner and position.first_cost(row) == position.first_cost(best):
        is_decided_alone = position.terms.chooses_alone and row.alone and best.alone
        is_level = not is_decided_alone and ratio.standing(position.terms.margin) in ("tied", "ahead")
        entry.tied = is_level or row in position.tied


def _undecided(position: Position) -> list[Notice]:
    """Why the limits were neither met nor missed: by the best row, or with none, by those that seemed to miss them."""
    terms, winner = position.terms, position.winner
    missed = [row for row, reason in position.reasons.items() if reason.kind == "limit"]
    deciding = [result for row in ([winner] if winner else missed) if (result := row.alone or row.result)]
    notices = [one for result in deciding if terms.limits for one in objections(result, bool(terms.timing_limits))]
    if winner and deciding:
        notices += undecided(terms.timing_limits, deciding[0])
    if (choice := chosen(position)) and choice.scored:
        notices += undecided([limit for limit in terms.limits if limit.is_metric], choice.scored)
    if winner and (terms.timing_limits or terms.seeks_capacity) and not winner.alone:
        message = "The gate is not decided, since --total-budget ran out before the best row could run alone."
        notices.append(warning("undecided", message, "Allow more time."))
    return distinct(notices)


def _mark_front(fastest_first: Sequence[Entry]) -> None:
    """By each row's first metric."""
    best_so_far: dict[str, float] = {}
    for entry in fastest_first:
        if entry.accuracy and entry.accuracy.metrics:
            name, value = next(iter(entry.accuracy.metrics.items()))
            if (cost := metric_named(name).cost(value)) < best_so_far.get(name, math.inf):
                entry.front, best_so_far[name] = True, cost


def _outcome(
    entries: Mapping[Row, Entry], troubles: Sequence[str], is_undecided: bool, is_too_late: bool
) -> tuple[Status, str | None]:
    """A row that the sweep added may fail, so long as its model runs somehow."""
    tried = {row: entry for row, entry in entries.items() if entry.result}
    working = {row.combination.model for row, entry in tried.items() if entry.out not in _BAD}
    bad = [
        _BAD[entry.out]
        for row, entry in tried.items()
        if entry.out in _BAD and not (row.is_added and row.combination.model in working)
    ]
    problems = [f"{len(bad)} of {len(tried)} runs failed or were wrong"] if bad else []
    problems += troubles
    if is_too_late and not any(row.state is State.COUNTED for row in entries):
        problems.append("--total-budget ran out before there was an answer")
    if not (problems or is_undecided) and all(entry.out for entry in entries.values()):
        is_about_limits = any(entry.out == "limit" for entry in entries.values())
        first, *_ = [*tried.values(), *entries.values()]
        problems.append("nothing meets the limits" if is_about_limits else f"no row can win: {first.reason}")
    if not problems:
        return "ok", None
    return bad[0] if bad else "failed", "; ".join(problems)


def _choice(position: Position, winner: Row, job: Job) -> Choice:
    assert winner.result
    return Choice(
        command=winner.command,
        artifact=str(job.artifact.path),
        default=_against_default(position, winner),
        loss=_loss(position, winner),
        tie_break=position.tie_break,
        notes=list(notes(job, winner.result)),
    )


def _likely_choice(row: Row, job: Job) -> Choice:
    assert row.result
    return Choice(command=row.command, artifact=str(job.artifact.path), notes=list(notes(job, row.result)))


def _against_default(position: Position, winner: Row) -> ComparisonReport | None:
    default, terms = position.default_for(winner), position.terms
    if not (default and default.result and winner.result) or default is winner or default not in position.timed:
        return None
    question, names = Question(terms.raced, terms.quantity, terms.margin), [winner.command, default.command]
    comparison = question.comparison(default.command, position.ranking.ratio(default, winner))
    values = [position.value_of(winner), position.value_of(default)]
    return question.report(names, [winner.result, default.result], [*values], [comparison])


def _loss(position: Position, winner: Row) -> dict[str, Loss]:
    exact = (row for row in position.timed if row.combination.model == winner.combination.model and row.is_exact)
    baseline = next((row.scored.accuracy for row in exact if row.scored), None)
    if winner.is_exact or not (baseline and winner.scored and winner.scored.accuracy):
        return {}
    return losses(baseline, winner.scored.accuracy, metric_named)


def _notices(position: Position, entries: Sequence[Entry], job: Job | None, ran_out_of_time: bool) -> Iterator[Notice]:
    if untimed := sum(entry.out == "out-of-time" for entry in entries):
        message = f"--total-budget ran out before {untimed} row(s) were timed, and one of them may be faster."
        yield warning("out-of-time", message)
    elif ran_out_of_time:
        yield warning("out-of-time", "--total-budget ran out before all that bears on the choice was measured.")
    if not position.is_decidable:
        yield warning("one-process", "One process of each row gives no interval, so none is named the best.")
    if disturbed := sum(entry.doubt == "disturbed" and not entry.out for entry in entries):
        yield warning("too-disturbed", f"{disturbed} row(s) were too disturbed to compare, and one may be better.")
    winner = chosen(position)
    if not (winner and winner.result and job):
        ailing = [entry.result for entry in entries if entry.result and ailments(entry.result)]
        yield from distinct(one for result in ailing for one in result.warnings if one.code in ailments(result))
        return
    if not winner.is_checked:
        yield warning("unchecked-best", "No row's answer could be checked, so neither was the best's.")
    if job.artifact.hash != winner.result.model.artifact_sha256:
        yield warning("unconfirmed", "The artifact has been made again since it was timed, and is not the same.")
    latest = winner.alone or winner.result
    for limit in position.terms.limits:
        yield from limit.doubts(winner.scored if limit.is_metric and winner.scored else latest)
    yield from latest.warnings
