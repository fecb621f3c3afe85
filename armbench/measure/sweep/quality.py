"""Scores a sweep's rows: once for each artifact, and only where that can change the choice or the front."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from armbench.measure.samples import Samples
from armbench.measure.sweep.bench import Bench
from armbench.measure.sweep.row import Row
from armbench.options import Options
from armbench.results.record import Result
from armbench.support.errors import UsageError


class Quality:
    def __init__(self, bench: Bench, samples: Samples | None) -> None:
        self._bench, self._samples = bench, samples
        self._scores: dict[str, Result | None] = {}

    def score(self, row: Row) -> None:
        if self._samples and row.is_sound and _key(row) not in self._scores:
            self._scores[_key(row)] = self._measure(row)
        self.share([row])

    def share(self, rows: Sequence[Row]) -> None:
        """Give each row its artifact's scores, where those are known."""
        for row in rows:
            if row.is_sound and (scored := self._scores.get(_key(row))):
                row.entry.accuracy, row.entry.scoring_warnings = scored.accuracy, scored.warnings

    def score_for_front(self, fastest_first: Sequence[Row], has_time: Callable[[], bool]) -> None:
        """A checked f32 row gives the model's own answers, so a slower row of that model has nothing more to offer."""
        settled = set()
        for row in fastest_first:
            model = row.model, row.result.model.sha256
            if model not in settled and has_time():
                self.score(row)
            if is_exact(row) and row.entry.accuracy:
                settled.add(model)

    def _measure(self, row: Row) -> Result | None:
        try:
            result = self._bench.alone(row, _for_scoring(row), self._samples)
        except UsageError as error:
            self._bench.note_trouble(str(error))
            return None
        if result.status != "ok":
            self._bench.note_trouble(f"scoring '{row.entry.command}' failed: {result.error or 'the answer is wrong'}")
            return None
        return result


def is_exact(row: Row) -> bool:
    return row.is_checked and row.result.model.type == "f32" and not row.result.config.fast_math


def _for_scoring(row: Row) -> Options:
    return replace(row.options.untimed(), threads=None, cpus=None)


def _key(row: Row) -> str:
    return _for_scoring(row).command("eval", row.model)
