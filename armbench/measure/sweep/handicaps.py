"""Why a row that works cannot win, however well it races."""

from __future__ import annotations

from armbench.measure.sweep.row import Reason, Row
from armbench.measure.sweep.terms import Terms
from armbench.options.values import MOST_STREAMS
from armbench.ranking.limits import LATENCIES, Limit, first_miss
from armbench.results.quantities import BYTES, FRAME, HOT, LATENCY, OF_A_FRAME, STREAMS, THROUGHPUT
from armbench.results.record import Result
from armbench.tasks.language import KL
from armbench.tasks.verdict import cost_in_words

CLEARLY_PAST = 1.25  # times a limit. Nearer to it, only a run alone can tell
TOO_SLOW = "not even one stream meets the deadline"


def of_answers(row: Row, terms: Terms, some_are_checked: bool) -> Reason | None:
    if row.is_probe:
        return None
    if row.quality and not row.quality.passed:
        in_its_column = row.quality.metric == KL and f"KL over {row.quality.limit:.3g}"
        return Reason("degraded", in_its_column or cost_in_words(row.quality))
    if row.scoring_was_tried and (miss := _quality_miss(terms, row)):
        return Reason("limit", miss)
    if not (row.is_real or (row.result and row.result.estimate)):
        return None
    if row.is_uncalibrated:
        return Reason("uncalibrated", "int8 needs --calibration PATH, or --calibration synthetic for timing alone")
    if some_are_checked and not row.is_checked:
        return Reason("unchecked", "its answer is not checked, and another's is")
    return None


def of_timings(row: Row, terms: Terms) -> Reason | None:
    if row.alone:
        return _when_alone(terms, row.alone)
    if not (row.result and row.is_real):
        return None
    if terms.seeks_capacity and (why := _of_capacity(row.result, terms)):
        return Reason("limit", why)
    past = (limit for limit in terms.timing_limits if _is_clearly_past(limit, row.result))
    return next((Reason("limit", limit.missed) for limit in past), None)


def most_streams(result: Result, terms: Terms) -> int:
    """A bound, from its turns: streams that rest cannot do more frames than those that run flat out."""
    return min(int(result.measurements[THROUGHPUT].value / _batch_of(result) * terms.period_s), MOST_STREAMS)


def _batch_of(result: Result) -> int:
    return 1 if result.frames else result.model.batch or 1


def _of_capacity(result: Result, terms: Terms) -> str | None:
    frame = result.measurements.get(FRAME) or result.measurements[LATENCY]
    if frame.value > CLEARLY_PAST * terms.period_s:
        return TOO_SLOW
    least = (limit for limit in terms.limits if limit.name == STREAMS and not limit.is_most)
    return next((limit.missed for limit in least if limit.is_past(most_streams(result, terms), CLEARLY_PAST)), None)


def _quality_miss(terms: Terms, row: Row) -> str | None:
    if row.scored:
        return first_miss(terms.metric_limits, row.scored)
    return "its quality could not be measured" if terms.metric_limits or row.has_quality else None


def _when_alone(terms: Terms, alone: Result) -> Reason | None:
    how = "when hot" if terms.sustain_s else "alone"
    if alone.status != "ok":
        return Reason(alone.status, f"{how}, {alone.error or 'the answer is wrong'}")
    if alone.capacity and not alone.capacity.streams:
        return Reason("limit", TOO_SLOW)
    miss = first_miss(terms.timing_limits, alone)
    return Reason("limit", f"{how}, {miss}") if miss else None


def _is_clearly_past(limit: Limit, result: Result) -> bool:
    """In every process. A race's bursts say little of the tail or of heat, but neither can be below the median."""
    name = LATENCY if limit.is_most and limit.name in (*LATENCIES.values(), HOT) else limit.name
    name = FRAME if limit.is_most and name in OF_A_FRAME.values() else name
    slack = 1 if limit.quantity.unit == BYTES else CLEARLY_PAST
    figures = [figure for process in result.processes if (figure := process.figure(name)) is not None]
    return bool(figures) and all(limit.is_past(figure, slack) for figure in figures)
