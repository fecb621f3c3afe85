"""The course of a sweep. Nothing is converted or scored while anything is being timed."""

from __future__ import annotations

import functools
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from armbench.measure.bundle.writing import write_bundle
from armbench.measure.limits import Limits
from armbench.measure.minimums import goals_among
from armbench.measure.samples import Samples
from armbench.measure.sweep.bench import Bench
from armbench.measure.sweep.field import Field
from armbench.measure.sweep.quality import Quality
from armbench.measure.sweep.race import Race
from armbench.measure.sweep.row import Row
from armbench.results.identity import HISTORY
from armbench.results.manifest import Manifest
from armbench.results.record import Result
from armbench.support import progress
from armbench.support.errors import ArmbenchError, UnsupportedError
from armbench.support.threads import in_parallel

OPENING_LAPS = 2
FINALISTS = 3  # that --sustain runs hot
HOT_SHARE = 1 / 3  # the end of a sustained run that counts
PREPARING_SHARE = 0.5  # of --total-budget
OUT_OF_TIME = "--total-budget ran out before it was timed"


@dataclass(frozen=True)
class Terms:
    """What a sweep is asked, beyond its rows."""

    limits: Limits
    margin: float
    samples: Samples | None = None
    sustain_s: float | None = None
    total_budget_s: float = math.inf
    output: Path | None = None


class Sweep:
    """`rows` grows, as the sweep finds more that is worth trying."""

    def __init__(self, rows: Sequence[Row], bench: Bench, terms: Terms, start: float) -> None:
        self.rows, self.terms, self._bench = list(rows), terms, bench
        self._end = start + terms.total_budget_s
        self._end_of_preparing = start + PREPARING_SHARE * terms.total_budget_s
        self._race = Race(bench, terms.limits, terms.margin, self._end - FINALISTS * (terms.sustain_s or 0))
        self._quality = Quality(bench, terms.samples)
        self._defaults: dict[str, Row] = {}
        self.winner: Row | None = None
        self.bundled: Manifest | None = None

    @property
    def default(self) -> Row | None:
        return self._race.default

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self._end

    def run(self) -> None:
        self._prepare_all()
        self._run_race(OPENING_LAPS)
        for row in list(self.rows):
            self._try_cleaned(row)
            if row.entry.result and row.result.check and row.result.check.passed is False:
                self._try_mixed(row)
        self.winner = self._choose()
        self._race.finish(self.rows)
        self._score_the_rest()
        for row in self.rows:
            self._give_last_reason(row)
        if self.terms.output:
            self._bundle(self.terms.output)

    def _bundle(self, folder: Path) -> None:
        """Any other lack of a winner fails the sweep already, with its own cause."""
        try:
            if self.winner and self.winner.recording:
                self.bundled = write_bundle(folder, self.winner.recording.job, self.winner.entry)
            elif any(row.is_sound and row.result.system.emulated for row in self.rows):
                raise UnsupportedError("it is for the fastest row, and an emulated one has no speed")
        except ArmbenchError as error:
            self._bench.note_trouble(f"the bundle was not written: {error}")

    def _prepare_all(self) -> None:
        with progress.task("Preparing", len(self.rows)) as update:
            for done, row in enumerate(self.rows):
                update(done)
                if time.monotonic() > self._end_of_preparing and any(other.is_sound for other in self.rows):
                    row.entry.reason = OUT_OF_TIME
                else:
                    self._bench.prepare(row)

    def _run_race(self, laps: float = math.inf) -> None:
        """Boards race side by side. This machine waits, since it works for them. Last, their leaders meet."""
        by_host = defaultdict(list)
        for row in self.rows:
            by_host[row.options.host].append(row)
        if len(by_host) > 1:
            here = by_host.pop(None, [])
            in_parallel([functools.partial(self._race.run, rows, laps) for rows in by_host.values()])
            self._race.run(here, laps)
            if laps == OPENING_LAPS:
                self._race.screen(self.rows)
                return
        self._race.run(self.rows, laps)

    def _choose(self) -> Row | None:
        """A leader's quality is known before much time goes on it, and its limits are tested only when it has won."""
        self._run_race(1)
        while finalists := self._finalists():
            if not all(map(self._is_good_enough, finalists)):
                self._run_race(1)
                continue
            self._race.default = self._default_for(finalists[0])
            self._run_race()
            self._race.finish(self.rows)
            if self._finalists() == finalists and (winner := self._tested(finalists)):
                return winner
        return None

    def _finalists(self) -> list[Row]:
        return Field(self.rows).contenders[: FINALISTS if self.terms.sustain_s else 1]

    def _is_good_enough(self, row: Row) -> bool:
        if self.terms.limits.minimums:
            self._quality.score(row)
            if miss := self.terms.limits.quality_miss(row.entry.accuracy):
                row.entry.reason = miss
                self._try_mixed(row)
        return row.can_win

    def _tested(self, finalists: list[Row]) -> Row | None:
        """A race measures bursts, so limits are tested alone, and with --sustain the finalists are compared hot."""
        for row in finalists:
            with self._bench.guarding(row):
                if self.terms.sustain_s:
                    self._run_hot(row)
                elif self._needs_a_run_alone(row):
                    row.entry.alone = self._bench.alone(row, row.options, reuse=False)
                    self._rule_on(row, "alone", self.terms.limits.timing_miss(row.entry.alone))
        return min((row for row in finalists if row.can_win), key=Row.hot_for_each_sample, default=None)

    def _needs_a_run_alone(self, row: Row) -> bool:
        """Power is read too seldom for a race's short blocks."""
        limits = self.terms.limits
        return bool(limits.latency_s or limits.memory_bytes or (row.series and row.series.measures_power))

    def _run_hot(self, row: Row) -> None:
        options = replace(row.options, sustain=self.terms.sustain_s, processes=None, runs=None)
        row.entry.alone = alone = self._bench.alone(row, options)
        row.entry.hot_s = _hot_s(alone)
        self._rule_on(row, "when hot", self.terms.limits.timing_miss(alone, row.entry.hot_s))

    def _rule_on(self, row: Row, how: str, miss: str | None) -> None:
        if miss:
            row.entry.reason = f"{how}, {miss}"

    def _default_for(self, leader: Row) -> Row:
        """A row of the sweep's own, if one comes to the same."""
        plain = leader.plain_default()
        if plain.entry.command not in self._defaults:
            self._bench.prepare(plain)
            twins = [row for row in self.rows if row.is_sound and plain.is_sound and _history(row) == _history(plain)]
            self._defaults[plain.entry.command] = twins[0] if twins else plain
            self.rows += [] if twins else [plain]
        return self._defaults[plain.entry.command]

    def _try_cleaned(self, row: Row) -> None:
        """What a runtime warns of in a user's own file, such as weights that are listed as inputs, slows it."""
        if row.is_sound and row.recording and row.recording.subject.model.graph:
            was_warned = any(warning.code == "runtime-warning" for warning in row.result.warnings)
            if was_warned and row.result.model.artifact == "original":
                self._add(row.changed(clean=True))

    def _try_mixed(self, row: Row) -> None:
        if self.terms.limits.minimums and row.recording and row.recording.subject.calibration:
            self._add(row.changed(keep_float=("auto",), min=goals_among(self.terms.limits.minimums, "auto")))

    def _add(self, row: Row) -> None:
        if self.has_time and all(other.entry.command != row.entry.command for other in self.rows):
            self.rows.append(row)
            self._bench.prepare(row)

    def _score_the_rest(self) -> None:
        field = Field(self.rows)
        counted = [row for row in self.rows if row.is_sound and not row.times and row.result.counters]
        for row in [*filter(None, [self.winner]), *counted]:
            self._quality.score(row)
        # The first f32 row to be scored ends its model's scoring, so it should be one that the table shows.
        listed_first = sorted(field.timed, key=lambda row: not row.listed)
        self._quality.score_for_front(listed_first, lambda: self.has_time)
        for row in field.close if self.terms.limits.minimums and self.has_time else ():
            self._quality.score(row)
        self._quality.share(self.rows)

    def _give_last_reason(self, row: Row) -> None:
        entry, limits = row.entry, self.terms.limits
        if entry.result and not entry.result.check and row.is_sound:
            entry.result, entry.reason = None, OUT_OF_TIME
        if entry.result and not entry.reason and not entry.alone:
            entry.reason = limits.timing_miss(entry.result)
        if entry.accuracy and not entry.reason:
            entry.reason = limits.quality_miss(entry.accuracy)


def _history(row: Row) -> str:
    assert row.result.identity
    return row.result.identity.key(HISTORY)


def _hot_s(result: Result) -> float | None:
    moments = result.timeline
    end = [moment.latency_s for moment in moments if moment.time_s >= (1 - HOT_SHARE) * moments[-1].time_s]
    return median(end) if end else None
