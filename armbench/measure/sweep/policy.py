"""Chooses a sweep's next step from its rows. It touches no machine, file or clock, and remembers nothing."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from armbench.measure.sweep.position import Position
from armbench.measure.sweep.row import Row, State
from armbench.measure.sweep.terms import Terms
from armbench.ranking.stopping import MAX_SETS, MIN_SETS, default_budget_s

PREPARING_SHARE = 0.5  # of --total-budget
SETS_TO_LEAD = 2  # one process gives no interval, and so shows no leader that is worth scoring


@dataclass(frozen=True)
class Prepare:
    """A row that is NEW. It may be one to add."""

    row: Row


@dataclass(frozen=True)
class Race:
    """One set for each group, all at the same time. A group's first row is its best so far."""

    groups: list[list[Row]]


@dataclass(frozen=True)
class Score:
    row: Row


@dataclass(frozen=True)
class RunAlone:
    """A race measures bursts, so limits are tested alone, and with --sustain the finalists are compared hot."""

    row: Row


Step = Prepare | Race | Score | RunAlone


def next_step(rows: Sequence[Row], terms: Terms, elapsed_s: float) -> Step | None:
    """None when the sweep is over. Nothing is converted or scored while anything is being timed."""
    waiting = [row for row in rows if row.state is State.NEW]
    has_one_to_time = any(row.state not in (State.NEW, State.OUT) for row in rows)
    if waiting and (elapsed_s <= PREPARING_SHARE * terms.total_budget_s or not has_one_to_time):
        return Prepare(waiting[0])
    return next(_Policy(Position(rows, terms), elapsed_s).wanted(), None)


class _Policy:
    def __init__(self, position: Position, elapsed_s: float) -> None:
        self.position, self.rows, self.terms = position, position.rows, position.terms
        self.has_time = elapsed_s < self.terms.total_budget_s
        self.may_race = elapsed_s + self.terms.finalists * (self.terms.sustain_s or 0) < self.terms.total_budget_s

    def wanted(self) -> Iterator[Step]:
        """All that is left to do, the most pressing first."""
        if any(row.state is State.READY and row.listed for row in self.rows):
            yield from self._race()
        yield from self._added_rows()
        if any(leader.sets < SETS_TO_LEAD for leader in self.position.contenders[:1]):
            yield from self._race()
        yield from map(Score, self._unscored(self._whose_quality_decides()))
        yield from self._race()
        yield from map(RunAlone, self._untested_finalists())
        yield from map(Score, self._unscored(self._whose_quality_is_shown()))

    def _added_rows(self) -> Iterator[Prepare]:
        """What the rows so far show to be worth trying, and the leader's plain default to compare with."""
        if not self.has_time:
            return
        warned = (row for row in self.rows if row.can_be_cleaned and row.listed and row.state is not State.OUT)
        for combination in (row.combination.changed(clean=True) for row in warned):
            if all(row.combination != combination for row in self.rows):
                yield Prepare(Row(len(self.rows), combination))
        for leader in self.position.contenders[:1]:
            if not (leader.options.once or leader.options.processes == 1 or self.position.default_for(leader)):
                yield Prepare(Row(len(self.rows), leader.combination.plain_default, listed=False))

    def _race(self) -> Iterator[Race]:
        """Boards race side by side. This machine then has its turn, since it works for them. Last, the leaders meet."""
        by_host = defaultdict(list)
        for row in self.rows:
            by_host[row.options.host].append(row)
        if len(by_host) > 1:
            groups = {host: self._runners(Position(rows, self.terms)) for host, rows in by_host.items()}
            here = groups.pop(None, [])
            if boards := [runners for runners in groups.values() if runners]:
                yield Race(boards)
            if here:
                yield Race([here])
        if runners := self._runners(self.position):
            yield Race([runners])

    def _runners(self, position: Position) -> list[Row]:
        """The best so far, which links the heats, and then those that need a set, the neediest first."""
        wanted = self._lacking(position) or self._worth_another_set(position)
        if not self.may_race:  # so late, only what it takes to have an answer at all
            deciding = [*position.contenders[:1], *position.rivals[:1]] if not position.is_decidable else []
            wanted = [row for row in wanted if row in deciding] if position.timed else wanted[:1]
        if not wanted:
            return []
        anchor = next(iter([*position.contenders, *position.timed, *wanted]))
        return list(dict.fromkeys([anchor, *sorted(wanted, key=lambda row: row.sets)]))

    def _lacking(self, position: Position) -> list[Row]:
        """Every row gets one set, or as many as --processes says."""
        if not self.may_race and position.timed:
            return []
        rows = [row for row in position.rows if row.state in (State.READY, State.TIMED)]
        wanted = [row for row in rows if row.listed or row is self._default]
        return [row for row in wanted if row.sets < (row.options.processes or 1)]

    @cached_property
    def _default(self) -> Row | None:
        return self.position.default_for(self.position.contenders[0]) if self.position.contenders else None

    def _worth_another_set(self, position: Position) -> list[Row]:
        if not position.contenders:
            return []
        leader, margin = position.contenders[0], self.terms.margin
        if leader.options.processes or leader.options.once:
            return []
        undecided = [row for row in position.close if position.ranking.ratio(row, leader).verdict(margin) != "same"]
        # The answer gives the ratios of the runner-up and the default.
        named = [leader, *position.rivals[:1], *(row for row in position.timed if row is self._default)]
        wanted = [row for row in (*named, *undecided) if row.sets < MIN_SETS]
        return wanted + [row for row in undecided if self._may_go_on(row, leader, position)]

    def _may_go_on(self, row: Row, leader: Row, position: Position) -> bool:
        if row.sets >= MAX_SETS or (row.resumed and leader.resumed):
            return False
        if row.options.budget is not None:
            return max(row.spent_s, leader.spent_s) < row.options.budget
        assert leader.result
        fastest_s = min(process.median_s or 0 for process in leader.result.processes)  # so a slow spell adds nothing
        return sum(other.spent_s for other in position.rows) < default_budget_s(fastest_s, len(position.timed))

    def _untested_finalists(self) -> list[Row]:
        finalists = self.position.contenders[: self.terms.finalists] if self.position.is_decidable else []
        has_a_hot_one = any(row.alone for row in self.position.contenders)
        if has_a_hot_one and self.terms.sustain_s and sum(bool(row.alone) for row in self.rows) >= self.terms.finalists:
            return []
        # Power is read too seldom for a race's short blocks.
        needs_it = self.terms.sustain_s or self.terms.timing_limits
        return [row for row in finalists if not row.alone and (needs_it or row.measures_power)]

    def _unscored(self, rows: Iterator[Row]) -> Iterator[Row]:
        return (row for row in rows if not row.scoring_was_tried) if self.terms.has_samples else iter(())

    def _whose_quality_decides(self) -> Iterator[Row]:
        """A leader's quality is known before much time goes on it. To rank by a metric, every row's must be."""
        contenders = self.position.contenders
        if self.terms.first and any(self.position.first_cost(row) == math.inf for row in contenders):
            yield from contenders if self.has_time else contenders[:1]
        yield from (row for row in contenders[: self.terms.finalists] if self.terms.metric_limits or row.has_quality)

    def _whose_quality_is_shown(self) -> Iterator[Row]:
        """The winner, and then the front. A row that is slower than an exact one of its model has nothing to offer."""
        position, settled = self.position, set()
        yield from filter(None, [position.winner])
        yield from (row for row in self.rows if row.state is State.COUNTED)
        if not self.has_time:
            return
        for row in sorted(position.ranking.in_order, key=lambda row: not row.listed):  # the table shows only those
            assert row.result
            model = row.combination.model, row.result.model.sha256
            if model not in settled:
                yield row
            if row.is_exact and row.scored:
                settled.add(model)
        yield from position.close if self.terms.metric_limits else ()
