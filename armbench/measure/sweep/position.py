"""The rows as they stand: which are out and why, which leads, and which are still close to it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

from armbench.measure.sweep.row import Reason, Row, State
from armbench.measure.sweep.terms import Terms
from armbench.ranking.limits import LATENCIES, Limit, first_miss
from armbench.ranking.ratios import Ranking
from armbench.results.quantities import BYTES, HOT, LATENCY, measurement_of
from armbench.results.record import Result
from armbench.tasks.verdict import cost_in_words

CLEARLY_PAST = 1.25  # times a limit. Nearer to it, only a run alone can tell


class Position:
    """Nothing here is remembered from one step to the next, so a row comes back in if those that beat it go out.

    `timed` and `contenders`, which can still win, have the best first.
    """

    def __init__(self, rows: Sequence[Row], terms: Terms) -> None:
        self.rows, self.terms = rows, terms
        some_are_checked = any(row.is_checked for row in rows if row.listed)
        self.reasons = {row: why for row in rows if (why := row.reason or self._handicap(row, some_are_checked))}
        evidence = {row: row.evidence for row in rows if row.state is State.TIMED and row.evidence}
        self.ranking = Ranking(evidence, terms.quantity)
        self.timed = sorted(self.ranking.in_order, key=self.first_cost)
        self.contenders = [row for row in self.timed if row.listed and row not in self.reasons and _is_real(row)]

    def value_of(self, row: Row) -> float:
        """The figure that it raced on, for a whole batch, with drift taken out."""
        return self.ranking.values[row] * self._samples_in(row.result)

    def _samples_in(self, result: Result | None) -> int:
        return (result and self.terms.quantity.per_batch and result.model.batch) or 1

    def first_cost(self, row: Row) -> float:
        """By the figure that ranks rows before their race does, where there is one."""
        if not self.terms.first:
            return 0
        name, quantity = self.terms.first
        known = (measurement_of(result, name) for result in (row.scored, row.result) if result)
        return next((quantity.cost(measurement.value) for measurement in known if measurement), math.inf)

    @cached_property
    def rivals(self) -> list[Row]:
        """The contenders that only the race can tell from the leader."""
        return [row for row in self.contenders[1:] if self.first_cost(row) == self.first_cost(self.contenders[0])]

    @cached_property
    def close(self) -> list[Row]:
        """The rivals that are not clearly beaten by any contender."""
        ahead, close = self.contenders[:1], []
        for row in self.rivals:
            if not any(self.ranking.is_beaten_by(row, other) for other in ahead):
                close.append(row)
            ahead.append(row)
        return close

    @property
    def is_decidable(self) -> bool:
        """One process gives no interval, and so no winner over a rival."""
        return not self.rivals or min(self.contenders[0].sets, self.rivals[0].sets) > 1

    @property
    def winner(self) -> Row | None:
        if not (self.contenders and self.is_decidable):
            return None
        hot = [row for row in self.contenders if row.alone and self.terms.sustain_s]
        return min(hot, key=lambda row: (self.first_cost(row), self.hot_cost(row)), default=self.contenders[0])

    def hot_cost(self, row: Row) -> float:
        """For each sample. A row that has not run hot comes last."""
        measurement = row.alone and self.terms.sustain_s and row.alone.measurements.get(self.terms.when_hot)
        return self.terms.quantity.cost(measurement.value / self._samples_in(row.alone)) if measurement else math.inf

    def default_for(self, row: Row) -> Row | None:
        """The row of its plain default. That is a listed one, if any comes to the same."""
        wanted = row.combination.plain_default
        plain = next((other for other in self.rows if other.combination == wanted), None)
        twins = (other for other in self.rows if plain and other.listed and other.configuration == plain.configuration)
        return next((twin for twin in twins if twin.state is not State.OUT and twin.configuration), plain)

    def _handicap(self, row: Row, some_are_checked: bool) -> Reason | None:
        """Why a row that works cannot win, however well it races."""
        if not row.result:
            return None
        if (quality := (row.scored or row.result).quality) and not quality.passed:
            return Reason("degraded", cost_in_words(quality))
        if row.scoring_was_tried and (miss := _quality_miss(self.terms, row)):
            return Reason("limit", miss)
        if not _is_real(row):
            return None
        if row.is_uncalibrated:
            return Reason("uncalibrated", "int8 needs --calibration PATH, or --calibration synthetic for timing alone")
        if some_are_checked and not row.is_checked:
            return Reason("unchecked", "its answer is not checked, and another's is")
        if row.alone:
            return _reason_alone(self.terms, row.alone)
        past = (limit for limit in self.terms.timing_limits if _is_clearly_past(limit, row.result))
        return next((Reason("limit", limit.missed) for limit in past), None)


def _is_real(row: Row) -> bool:
    return bool(row.result and row.result.system.meter.is_real)


def _quality_miss(terms: Terms, row: Row) -> str | None:
    if row.scored:
        return first_miss(terms.metric_limits, row.scored)
    return "its quality could not be measured" if terms.metric_limits or row.has_quality else None


def _reason_alone(terms: Terms, alone: Result) -> Reason | None:
    how = "when hot" if terms.sustain_s else "alone"
    if alone.status != "ok":
        return Reason(alone.status, f"{how}, {alone.error or 'the answer is wrong'}")
    miss = first_miss(terms.timing_limits, alone)
    return Reason("limit", f"{how}, {miss}") if miss else None


def _is_clearly_past(limit: Limit, result: Result) -> bool:
    """In every process. A race's bursts say little of the tail or of heat, but neither can be below the median."""
    name = LATENCY if limit.is_most and limit.name in (*LATENCIES.values(), HOT) else limit.name
    slack = 1 if limit.quantity.unit == BYTES else CLEARLY_PAST
    figures = [figure for process in result.processes if (figure := process.figure(name)) is not None]
    return bool(figures) and all(limit.is_past(figure, slack) for figure in figures)
