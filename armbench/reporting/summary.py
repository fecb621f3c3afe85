"""Reduce a store to what a report shows, one file at a time, so that no raw samples pile up."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from armbench.reporting.details import Detail, Particulars, detail_of, particulars_of
from armbench.reporting.layer_costs import is_counted, total_of
from armbench.reporting.rows import FlatRow, to_row
from armbench.results.identity import ANSWERS, CONFIGURATION, HISTORY, Identity
from armbench.results.migration import identity_of
from armbench.results.record import Accuracy, Profile, Result
from armbench.support.units import duration
from armbench.tasks.fidelity import is_fidelity

DOUBTFUL = "doubtful"
UNDATED = datetime.min.replace(tzinfo=timezone.utc)


@dataclass(frozen=True)
class Filters:
    """`patterns` maps a FlatRow's field, or "host", to shell patterns of which one must match, in any letter case.

    One of a row's marks must match a pattern of "mark", and none may match one of "no_mark". For those two, "doubtful"
    stands for any mark that weakens a result.
    """

    patterns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    since: datetime | None = None

    def admit(self, row: FlatRow) -> bool:
        for name, patterns in self.patterns.items():
            texts = [str(value).lower() for value in _values(row, name) if value is not None]
            matches = any(t == p.lower() or fnmatchcase(t, p.lower()) for t in texts for p in patterns)
            if patterns and matches == (name == "no_mark"):
                return False
        return self.since is None or moment(row.date) >= self.since


def _values(row: FlatRow, name: str) -> Sequence[object]:
    if name in ("mark", "no_mark"):
        return [*row.marks, DOUBTFUL] if row.doubtful else row.marks
    return (row.host, row.board, row.arch) if name == "host" else (getattr(row, name),)


class Layers(msgspec.Struct):
    """A profile in brief. `total` is a time or a count, as text, and `share` is the slowest layer's."""

    count: int
    total: str
    slowest: str
    share: float


@dataclass
class Stored:
    """Results that repeat one measurement share a `series`. Only the newest that has figures keeps its `detail`.

    A `history` joins the series that differ only in the runtime's version. `detail` and `particulars` are kept only
    for the HTML report. `accuracy` is its own, or the one that a timing was given. `content` is a hash of the model.
    """

    row: FlatRow
    series: int
    history: int
    detail: Detail | None = None
    device: str | None = None
    content: str = ""
    layers: Layers | None = None
    particulars: Particulars | None = None
    accuracy: Accuracy | None = None


@dataclass
class Summary:
    entries: list[Stored] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    filtered_out: int = 0

    @property
    def rows(self) -> list[FlatRow]:
        return [entry.row for entry in self.entries]


def summarise(results: Iterable[tuple[Path, Result]], filters: Filters | None = None, details: bool = False) -> Summary:
    """The results that pass the filters, oldest first, each with the accuracy that `eval` found for its model."""
    summary, accuracies = Summary(), _Accuracies()
    numbers: dict[Hashable, int] = {}
    newest: dict[int, Stored] = {}
    for path, result in results:
        identity = identity_of(result)
        row = to_row(result, identity, path)
        accuracies.add(result, identity, row)
        if filters and not filters.admit(row):
            summary.filtered_out += 1
            continue
        series = numbers.setdefault(_group(row, identity, CONFIGURATION), len(numbers))
        history = numbers.setdefault(_group(row, identity, HISTORY), len(numbers))
        entry = Stored(row, series, history, device=result.config.device, layers=_layers(result.profile))
        entry.content = identity.key(["network"])[:6]
        summary.entries.append(entry)
        accuracies.want(result, identity, entry)
        if details:
            entry.particulars = particulars_of(result, identity)
        if details and (result.test_s or result.profile):
            rival = newest.setdefault(series, entry)
            if moment(row.date) >= moment(rival.row.date):
                rival.detail = None
                entry.detail, newest[series] = detail_of(result), entry
    accuracies.share()
    summary.entries.sort(key=lambda entry: moment(entry.row.date))
    return summary


def _group(row: FlatRow, identity: Identity, subset: Sequence[str]) -> Hashable:
    """`options` adds what only the runtime could say, such as TF32. Another tool's file says too little to group."""
    own_file = row.file if "imported" in row.marks else None
    return identity.key(subset), row.kind, row.scenario, row.procedure, row.model, row.options, own_file


class _Accuracies:
    """Gives each timing the accuracy of an `eval` of the same answers: with labels, the most samples, the newest."""

    def __init__(self) -> None:
        self._best: dict[Hashable, tuple[tuple[bool, int, datetime], Accuracy, FlatRow]] = {}
        self._unscored: list[tuple[Hashable, Stored]] = []

    def add(self, result: Result, identity: Identity, row: FlatRow) -> None:
        if not (accuracy := result.accuracy):
            return
        row.set_accuracy(accuracy)
        rank = not all(map(is_fidelity, accuracy.metrics)), accuracy.count, moment(row.date)
        if (key := _answers(result, identity)) and (key not in self._best or rank > self._best[key][0]):
            self._best[key] = rank, accuracy, row

    def want(self, result: Result, identity: Identity, entry: Stored) -> None:
        entry.accuracy = result.accuracy
        if result.kind == "run" and not result.accuracy and (key := _answers(result, identity)):
            self._unscored.append((key, entry))

    def share(self) -> None:
        for key, entry in self._unscored:
            if key in self._best:
                _, entry.accuracy, scored = self._best[key]
                entry.row.set_accuracy(entry.accuracy)
                entry.row.take_doubt_of_quality(scored)


def _answers(result: Result, identity: Identity) -> Hashable:
    """The same for results that give the same answers, and None where that cannot be known."""
    model = result.model
    if not model.sha256 or result.status != "ok":
        return None
    calibrated = model.artifact_sha256 if model.type == "int8" else None  # other calibration, other answers
    return identity.key(ANSWERS), calibrated


def moment(date: str | None) -> datetime:
    """A result's date. One that is unknown comes before all others."""
    try:
        parsed = msgspec.convert(date, datetime)
    except msgspec.ValidationError:
        return UNDATED
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=timezone.utc)


def _layers(profile: Profile | None) -> Layers | None:
    if not (profile and profile.layers):
        return None
    slowest = max(profile.layers, key=lambda layer: layer.share)
    cost = total_of("", profile.layers).cost
    total = f"{cost:,} instr." if is_counted(profile) else duration(cost)
    return Layers(len(profile.layers), total, slowest.name, slowest.share)
