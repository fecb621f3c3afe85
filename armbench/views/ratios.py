"""What stored results show of the ratio of two latencies, and when they show nothing."""

from __future__ import annotations

from typing import NamedTuple

from armbench.measure import statistics
from armbench.measure.sweep.standings import Standings
from armbench.results.record import Interval
from armbench.results.reports import Verdict
from armbench.views.summary import Entry
from armbench.views.workloads import Workload, evidence

MARGIN = 0.02  # as `compare` has by default
# The state of the machine, which a result's own interval does not cover. Those that took turns shared it.
DISTURBANCES = ("throttled", "under-voltage", "shared", "busy", "swapping", "drift", "no-cooldown")


class Ratio(NamedTuple):
    """There is no `interval` where one of the two has none, or where they were timed apart and one was `disturbed`."""

    value: float
    interval: Interval | None
    took_turns: bool = False
    disturbed: bool = False

    @property
    def verdict(self) -> Verdict:
        return statistics.verdict(self.interval, MARGIN)


class Ratios:
    """Among a workload's ranked configurations."""

    def __init__(self, workload: Workload) -> None:
        # A sweep may go on to run its leader alone. That result is the newer, but only the earlier has the turns.
        sweeps: dict[str | None, dict[int, dict[str, float]]] = {}
        for entry in workload.entries:
            if evidence(entry).turns and entry.row.status == "ok":
                sweeps.setdefault(evidence(entry).sweep, {})[entry.series] = evidence(entry).turns
        sweep_of = {entry.series: evidence(entry).sweep for entry in workload.ranked}
        self._races: dict[int, Standings[int]] = {}
        for sweep, times in sweeps.items():
            current = [series for series in times if series in sweep_of and sweep_of[series] == sweep]
            if len(current) > 1:
                self._races |= dict.fromkeys(current, Standings(times))

    def seconds(self, entry: Entry) -> float:
        """To rank by: free of drift, where it took turns."""
        race = self._races.get(entry.series)
        return race.seconds(entry.series) if race else entry.row.test_s or 0

    def of(self, entry: Entry, other: Entry) -> Ratio:
        """Its latency over the other's."""
        race = self._races.get(entry.series)
        if race and race is self._races.get(other.series):
            return Ratio(*race.ratio(entry.series, other.series), took_turns=True)
        a, b = entry.row, other.row
        assert a.test_s and b.test_s
        value = a.test_s / b.test_s
        if {*a.marks, *b.marks} & {*DISTURBANCES}:
            return Ratio(value, None, disturbed=True)
        if a.test_low_s and a.test_high_s and b.test_low_s and b.test_high_s:
            return Ratio(value, (a.test_low_s / b.test_high_s, a.test_high_s / b.test_low_s))
        return Ratio(value, None)
