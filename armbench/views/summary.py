"""Reduce a store to what a report shows, one file at a time, so that no raw samples pile up."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
import numpy as np

from armbench.commands.stored import read_results
from armbench.results.record import Accuracy, Result
from armbench.support.files import PathLike
from armbench.views.rows import Row, to_row

PERCENTILES = (1, 25, 50, 75, 99)
MAX_MOMENTS = 100
MAX_LAYERS = 20
UNDATED = datetime.min.replace(tzinfo=timezone.utc)


@dataclass(frozen=True)
class Filters:
    """`patterns` maps a Row's field, or "host", to shell patterns of which one must match, in any letter case."""

    patterns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    since: datetime | None = None

    def admit(self, row: Row) -> bool:
        for name, patterns in self.patterns.items():
            values = (row.host, row.board, row.arch) if name == "host" else (getattr(row, name),)
            texts = [str(value).lower() for value in values if value is not None]
            if patterns and not any(t == p.lower() or fnmatchcase(t, p.lower()) for t in texts for p in patterns):
                return False
        return self.since is None or moment(row.date) >= self.since


class Detail(msgspec.Struct):
    """What the page draws of one result, beyond its row."""

    percentiles: list[float]
    timeline: list[tuple[float, float, float | None]]
    layers: list[tuple[str, str, float, float]]
    profile_method: str | None


@dataclass
class Entry:
    """Results that repeat one measurement share a `series`. Only the newest that has figures keeps its `detail`."""

    row: Row
    series: int
    detail: Detail | None = None


@dataclass
class Summary:
    entries: list[Entry] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    filtered_out: int = 0

    @property
    def rows(self) -> list[Row]:
        return [entry.row for entry in self.entries]


def summarise(paths: Iterable[PathLike], filters: Filters | None = None, details: bool = False) -> Summary:
    """The results that pass the filters, oldest first, each with the accuracy that `eval` found for its model."""
    summary = Summary()
    series: dict[tuple, int] = {}
    newest: dict[int, Entry] = {}
    accuracies: dict[tuple, tuple[int, datetime, Accuracy]] = {}
    unscored: list[tuple[tuple, Row]] = []
    for path, result in read_results(paths, summary.skipped.append):
        row, key = to_row(result, path), _accuracy_key(result)
        if key and result.accuracy and result.status == "ok":
            found = (result.accuracy.count, moment(row.date), result.accuracy)
            accuracies[key] = max(accuracies.get(key, found), found, key=lambda candidate: candidate[:2])
        if filters and not filters.admit(row):
            summary.filtered_out += 1
            continue
        if result.accuracy:
            _set_accuracy(row, result.accuracy)
        elif key and result.kind == "run" and result.status == "ok":
            unscored.append((key, row))
        entry = Entry(row, series.setdefault(_series_key(result, row, path), len(series)))
        summary.entries.append(entry)
        if details and (result.test_s or result.profile):
            rival = newest.setdefault(entry.series, entry)
            if moment(row.date) >= moment(rival.row.date):
                rival.detail = None
                entry.detail, newest[entry.series] = _detail(result), entry
    for key, row in unscored:
        if key in accuracies:
            _set_accuracy(row, accuracies[key][2])
    summary.entries.sort(key=lambda entry: moment(entry.row.date))
    summary.skipped = [message.encode(errors="replace").decode() for message in summary.skipped]
    return summary


def moment(date: str | None) -> datetime:
    """A result's date. One that is unknown comes before all others."""
    try:
        parsed = msgspec.convert(date, datetime)
    except msgspec.ValidationError:
        return UNDATED
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=timezone.utc)


def _accuracy_key(result: Result) -> tuple | None:
    model, config, system = result.model, result.config, result.system
    if not model.sha256:
        return None
    calibrated = model.artifact_sha256 if model.type == "int8" else None  # other calibration, other answers
    network = (model.sha256, model.weights_sha256, model.type, calibrated)
    return (*network, config.runtime, config.target, system.host, system.board, system.arch)


def _series_key(result: Result, row: Row, path: Path) -> tuple:
    network = (row.model, result.model.sha256, result.model.weights_sha256, row.type, row.batch, row.inputs)
    settings = (row.runtime, row.runtime_version, row.target, row.threads, row.cpus, row.options)
    origin = (row.host, row.board, row.arch, result.system.emulated, "imported" in row.marks and path)
    return (row.kind, row.procedure, *network, *settings, *origin)


def _set_accuracy(row: Row, accuracy: Accuracy) -> None:
    row.top1, row.top5, (row.top1_low, row.top1_high) = accuracy.top1, accuracy.top5, accuracy.top1_ci95
    row.dataset, row.dataset_count = accuracy.dataset, accuracy.count


def _detail(result: Result) -> Detail:
    samples = [sample for process in result.processes for sample in process.samples_s]
    # Of each stretch keep the slowest block, which is the one that a reader looks for.
    step = -(-len(result.timeline) // MAX_MOMENTS) or 1
    stretches = (result.timeline[start : start + step] for start in range(0, len(result.timeline), step))
    slowest = (max(stretch, key=lambda block: block.latency_s) for stretch in stretches)
    layers = sorted(result.profile.layers, key=lambda layer: -layer.time_s) if result.profile else []
    drawn = [(layer.name, layer.op, layer.time_s, layer.share) for layer in layers[:MAX_LAYERS]]
    if rest := layers[MAX_LAYERS:]:
        drawn.append((f"{len(rest)} more", "", sum(one.time_s for one in rest), sum(one.share for one in rest)))
    return Detail(
        percentiles=np.percentile(samples, PERCENTILES).tolist() if len(samples) > 1 else [],
        timeline=[(block.time_s, block.latency_s, block.celsius) for block in slowest],
        layers=drawn,
        profile_method=result.profile.method if result.profile else None,
    )
