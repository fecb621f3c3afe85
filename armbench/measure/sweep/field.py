"""The rows as they stand: which leads, which are still close, and so which are worth another set."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from armbench.measure import statistics
from armbench.measure.sweep.row import Row
from armbench.measure.sweep.standings import Standings
from armbench.results.record import Interval

MIN_SETS, MAX_SETS = 5, 100


class Field:
    """A snapshot: make another after a set. `timed` and `contenders`, which can win, have the fastest first."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        times = {row: row.times for row in rows if row.is_sound and row.times}
        self._standings = Standings(times) if times else None
        self.timed = sorted(times, key=self._standings.seconds) if self._standings else []
        self.contenders = [row for row in self.timed if row.can_win]
        self.leader = next(iter(self.contenders), None)

    def ratio(self, row: Row, other: Row) -> tuple[float, Interval]:
        assert self._standings
        return self._standings.ratio(row, other)

    @cached_property
    def close(self) -> list[Row]:
        """The contenders, apart from the leader, that are not clearly slower than another."""
        followers = enumerate(self.contenders[1:], 1)
        return [row for at, row in followers if not any(self.is_slower(row, other) for other in self.contenders[:at])]

    def is_slower(self, row: Row, other: Row) -> bool:
        _, (low, _) = self.ratio(row, other)
        return low > 1

    def runners(self, margin: float, default: Row | None, has_time: bool) -> list[Row]:
        """Those for the next set. `has_time` says whether the race's default budget allows more than the least."""
        sound = [row for row in self._rows if row.is_sound and not row.result.counters]
        if lacking := [row for row in sound if len(row.times) < (row.options.processes or 1)]:
            return lacking
        leader = self.leader
        if not leader or leader.options.processes or leader.options.once:
            return []
        undecided = [row for row in self.close if statistics.verdict(self.ratio(row, leader)[1], margin) != "same"]
        named = [*self.contenders[:2], *(row for row in self.timed if row is default)]  # the answer gives their ratios
        wanted = [row for row in (*named, *undecided) if len(row.times) < MIN_SETS]
        wanted += [row for row in undecided if _may_go_on(row, leader, has_time)]
        return list(dict.fromkeys([leader, *wanted])) if wanted else []


def _may_go_on(row: Row, leader: Row, has_time: bool) -> bool:
    if len(row.times) >= MAX_SETS or (row.entry.resumed and leader.entry.resumed):
        return False
    budget = row.options.budget
    return has_time if budget is None else max(row.spent_s, leader.spent_s) < budget
