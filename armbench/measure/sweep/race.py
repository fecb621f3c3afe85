"""Times rows in sets, and stores each one's result when it drops out."""

from __future__ import annotations

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from armbench.measure.limits import Limits
from armbench.measure.sampling import default_budget_s
from armbench.measure.series import Series
from armbench.measure.sweep.bench import Bench
from armbench.measure.sweep.field import MIN_SETS, Field
from armbench.measure.sweep.row import Row
from armbench.measure.turns import Turns, memory_needed
from armbench.support import progress

SET_S = 0.1  # for each row
FINISH_S = 11  # beyond each row's share, for the last two
LARGEST_HEAT = 16  # a longer round would let the machine drift within it
LARGEST_OVER_SSH = 6  # sshd allows ten sessions on a connection, and monitors take some
CLEARLY_PAST = 1.25  # times a latency limit. Nearer to it, only a run alone can tell


class Race:
    """`deadline` is on the monotonic clock. `default` is the row that the winner will be compared with."""

    def __init__(self, bench: Bench, limits: Limits, margin: float, deadline: float) -> None:
        self._bench, self._limits, self._margin, self._deadline = bench, limits, margin, deadline
        self._unstored: set[Row] = set()
        self._lasting_warnings: dict[Row, int] = {}
        self.default: Row | None = None

    def run(self, rows: Sequence[Row], laps: float = math.inf) -> None:
        """In a lap, every row that is still in has one set. Rows that are in after the last of `laps` stay open."""
        self.screen(rows)
        runners = self._runners(rows)
        with progress.task("Racing") as update:
            while runners and laps and not self._is_late(rows):
                laps -= 1
                done = 0
                for heat in self._heats(runners, rows):
                    update(done, len(runners), f"Racing {len(runners)} of {len(rows)} rows")
                    self._run_heat(heat)
                    done += len(heat)
                self.screen(rows)
                runners = self._runners(rows)
                self.finish([row for row in rows if row not in runners])

    def finish(self, rows: Sequence[Row]) -> None:
        """Conclude and store each that has had a set since it was last stored."""
        for row in rows:
            if row in self._unstored and row.series and not row.series.recording.failure and row.entry.result:
                with self._bench.guarding(row):
                    self._conclude(row, row.series)
            self._unstored.discard(row)

    def screen(self, rows: Sequence[Row]) -> None:
        """Give a reason to each row that can no longer win, however fast it is."""
        some_are_checked = any(row.is_checked for row in rows if row.listed)
        for row in rows:
            if row.entry.result and row.result.check and not row.entry.reason:
                row.entry.reason = self._handicap(row, some_are_checked)

    def _handicap(self, row: Row, some_are_checked: bool) -> str | None:
        limits, processes = self._limits, row.result.processes
        if not row.is_sound:
            return "the answer is wrong"
        if row.result.system.emulated:
            return None
        if some_are_checked and not row.is_checked:
            return "its answer is not checked, and another's is"
        if limits.memory_bytes and max(process.peak_rss_bytes or 0 for process in processes) > limits.memory_bytes:
            return limits.too_large
        if limits.latency_s and min(process.median_s or 0 for process in processes) > CLEARLY_PAST * limits.latency_s:
            return limits.too_slow
        return None

    def _runners(self, rows: Sequence[Row]) -> list[Row]:
        field = Field(rows)
        has_time = sum(row.spent_s for row in rows) < _budget_s(field)
        return field.runners(self._margin, self.default, has_time)

    def _is_late(self, rows: Sequence[Row]) -> bool:
        """Some row must be timed, however late it is."""
        return time.monotonic() > self._deadline and any(row.times for row in rows)

    def _heats(self, runners: list[Row], rows: Sequence[Row]) -> Iterator[list[Row]]:
        """Each has the fastest row so far as its anchor, and as many others as fit beside it."""
        waiting = [row for row in runners if self._enter(row)]
        fits = self._fitting(waiting)
        while waiting and not self._is_late(rows):
            field = Field(rows)
            anchor = field.leader or next(iter(field.timed), waiting[0])
            heat = [anchor] if self._enter(anchor) else []
            for row in waiting:
                if row is not anchor and (len(heat) < 2 or fits([*heat, row])):
                    heat.append(row)
            waiting = [row for row in waiting if row is not anchor and row not in heat]
            yield heat

    def _enter(self, row: Row) -> bool:
        """Make it ready for a set, and say whether it is."""
        if row.recording and row.is_sound and not row.series:
            with self._bench.guarding(row):
                row.series = Series(row.recording)
        return row.is_sound

    def _fitting(self, rows: Sequence[Row]) -> Callable[[Sequence[Row]], bool]:
        """A test of whether some of these rows can have a worker each at once."""
        free: dict[str | None, float] = {}
        for row in rows:
            if row.series and row.options.host not in free:
                with self._bench.guarding(row):
                    free[row.options.host] = row.series.machine.available_bytes() or math.inf

        def fits(heat: Sequence[Row]) -> bool:
            needed = memory_needed(row.recording.job for row in heat if row.recording)
            over_ssh = Counter(row.options.host for row in heat if row.options.host)
            is_few = len(heat) <= LARGEST_HEAT and max(over_ssh.values(), default=0) <= LARGEST_OVER_SSH
            return is_few and all(needed[host] <= free.get(host, math.inf) for host in needed)

        return fits

    def _run_heat(self, heat: list[Row]) -> None:
        together = self._fitting(heat)(heat)
        by_series = {row.series: row for row in heat if row.series and row.is_sound}
        start, turns = time.monotonic(), Turns(SET_S, pace=min)
        if together:
            turns.side_by_side(list(by_series))
        else:
            turns.one_by_one(list(by_series))
        share_s, name = (time.monotonic() - start) / max(len(by_series), 1), os.urandom(4).hex()
        for series, error in turns.failures.items():
            self._bench.give_up(by_series[series], error)
        for series, seconds in _levelled(turns.times).items():
            row, process = by_series[series], series.recording.result.processes[-1]
            process.set, process.levelled_s = name, seconds
            row.times[name] = seconds / row.batch
            row.spent_s += share_s
            self._unstored.add(row)
            if not row.result.check:
                with self._bench.guarding(row):
                    series.recording.judge()

    def _conclude(self, row: Row, series: Series) -> None:
        """A row can come back in, when those that beat it turn out to miss a limit."""
        recording, warnings = series.recording, series.recording.result.warnings
        del warnings[self._lasting_warnings.setdefault(row, len(warnings)) :]
        recording.reopen()
        series.conclude()
        if len(series.medians) >= MIN_SETS:
            series.warn_of_noise()
        recording.finish()
        if recording.result.status != "ok":
            row.entry.result, row.entry.resumed = recording.result, False
        self._bench.keep(row)


def _budget_s(field: Field) -> float:
    """Each row's share is set by the leader's best time, so that neither slow rows nor slow spells prolong the race."""
    leader = field.leader
    best_latency_s = leader.batch * min(leader.times.values()) if leader else 0
    return FINISH_S + len(field.timed) * default_budget_s(best_latency_s)


def _levelled(times: dict[Series, list[float]]) -> dict[Series, float]:
    """Each one's typical time, after taking out of every round what the machine did to all in it."""
    if not times:
        return {}
    logs = np.log(np.maximum(list(times.values()), 1e-9))
    swings = np.median(logs - np.median(logs, axis=1, keepdims=True), axis=0)
    return dict(zip(times, np.exp(np.median(logs - swings, axis=1)).tolist(), strict=True))
