"""`report` on a terminal: a table for each kind of figure, with the rows under their model and machine."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from armbench.reporting import marking
from armbench.reporting.figures import Figures, by_kind, metric_columns
from armbench.reporting.run_lines import threads
from armbench.reporting.summary import UNDATED, Stored, Summary, moment
from armbench.reporting.table import Block, Cell, Table, printable
from armbench.support.units import UNKNOWN
from armbench.views.tables import notes_on
from armbench.views.terminal.layout import span

SPARE = ("p90", "first", "p99", "when", "setup", "memory")  # left out in this order, where the screen is too narrow
ROOM_FOR_A_LABEL = 34
ROOM_FOR_MARKS = 17  # the longest mark, and a comma
INDENT = "  "


class _Labelled(NamedTuple):
    """A row, with the settings and the marks that no heading has given."""

    label: str
    marks: list[str]
    entry: Stored


SETTINGS: dict[str, Callable[[Stored], object]] = {
    "scenario": lambda entry: entry.row.scenario,
    "runtime": lambda entry: entry.row.runtime,
    "target": lambda entry: entry.row.target,
    "type": lambda entry: entry.row.type,
    "batch": lambda entry: entry.row.batch and f"batch {entry.row.batch}",
    "threads": lambda entry: entry.row.threads and threads(entry.row.threads),
}


def blocks(summary: Summary, width: int) -> Iterator[Block]:
    entries = summary.entries
    if not entries:
        return
    words = _words(entries)
    shared, period = _in_all([words[id(entry)] for entry in entries]), _period_of(entries)
    machine = _only({entry.row.machine for entry in entries})
    if common := [*([f"on {machine}"] if machine else []), *shared, *([f"{period} (UTC)"] if period else [])]:
        yield printable(f"All: {', '.join(common)}")
    if everywhere := marking.in_all([entry.row.marks for entry in entries]):
        yield Text.assemble("Every result is marked ", marking.listed(everywhere), ".")

    def own(entry: Stored) -> list[str]:
        return [word for word in words[id(entry)] if word not in shared]

    left_out: list[str] = []
    for figures in _tables(entries):
        rows = list(_labelled(figures.entries, own, everywhere, with_machine=not machine))
        table, dropped = _fitted(figures, rows, period, width)
        left_out += dropped
        yield ""
        yield table
    notes = [*_devices(entries), *notes_on(summary.rows)]
    if left_out:
        titles = ", ".join(dict.fromkeys(left_out))
        notes.insert(0, f"Left out where there was no room: {titles}. --format wide has them.")
    yield ""
    yield from (Text(printable(note), "dim") for note in notes)


def _tables(entries: Sequence[Stored]) -> Iterator[Figures]:
    """Timings of models that are scored by different metrics go apart, or each would leave the other's column empty."""
    for figures in by_kind(entries):
        if figures.title not in ("timings", "counts") or len(metric_columns([e.row for e in figures.entries])) < 2:
            yield figures
            continue
        metrics, alike = defaultdict(set), defaultdict(list)
        for entry in figures.entries:
            metrics[entry.row.model].add(entry.row.metric)
        for entry in figures.entries:
            alike[frozenset(metrics[entry.row.model] - {None})].append(entry)
        for group in alike.values():
            yield from by_kind(group)


def _fitted(figures: Figures, rows: list[Text | _Labelled], period: str, width: int) -> tuple[Table, list[str]]:
    """The table, and the spare columns that there was no room for."""
    columns = dict(figures.columns)
    if any(entry.row.date for entry in figures.entries):
        columns = {"when": [_when(entry, period) for entry in figures.entries]} | columns
    dropped = _without_room(columns, [row for row in rows if isinstance(row, _Labelled)], width)
    columns = {title: cells for title, cells in columns.items() if title not in dropped}
    places = {id(entry): place for place, entry in enumerate(figures.entries)}

    def cells(row: _Labelled) -> list[Cell]:
        marks = marking.listed(row.marks) if row.marks else ""
        return [row.label, *(column[places[id(row.entry)]] for column in columns.values()), marks]

    headers = [figures.title, *columns, ""]
    words = [0, *(index for index, title in enumerate(headers) if title in ("dataset", "metric"))]
    names = [index for index, title in enumerate(headers) if title == "slowest"]
    return Table(headers, [r if isinstance(r, Text) else cells(r) for r in rows], words, names, True), dropped


def _without_room(columns: dict[str, list[str]], rows: Sequence[_Labelled], width: int) -> list[str]:
    """The spare columns that make way for the labels, and for the marks if those can then stand beside their rows."""
    sizes = {title: max(map(len, (title, *cells))) for title, cells in columns.items()}
    label = min(max(len(row.label) for row in rows), ROOM_FOR_A_LABEL)
    marks = min(max(len(", ".join(row.marks)) for row in rows), ROOM_FOR_MARKS)
    has_repeats = len({(row.entry.row.model, row.entry.row.machine, row.label) for row in rows}) < len(rows)
    spare = [title for title in SPARE if title in sizes and not (title == "when" and has_repeats)]
    for room, most in ((marks, len(spare) - ("memory" in spare)), (0, len(spare))):  # memory gives way only to labels
        for count in range(most + 1):
            if span([label, *(size for title, size in sizes.items() if title not in spare[:count]), room]) <= width:
                return spare[:count]
    return spare


def _labelled(
    entries: Sequence[Stored], own: Callable[[Stored], list[str]], everywhere: list[str], with_machine: bool
) -> Iterator[Text | _Labelled]:
    """A heading for each model on each machine, with what its rows share, and then each row with the rest."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.row.model, entry.row.machine].append(entry)
    for (model, machine), group in groups.items():
        settings = [own(entry) for entry in group]
        shared = _in_all(settings) if len(group) > 1 else []
        labels = _told_apart(group, [" ".join(word for word in each if word not in shared) for each in settings])
        marks = [[mark for mark in entry.row.marks if mark not in everywhere] for entry in group]
        place = printable(f" on {machine}") if with_machine and machine else ""
        if labels == [""]:
            yield _Labelled(printable(model) + place, marks[0], group[0])
            continue
        heading = Text.assemble((printable(model), "bold"), place, *(printable(f", {word}") for word in shared))
        in_all = marking.in_all(marks)
        yield Text.assemble(heading, "; all marked ", marking.listed(in_all)) if in_all else heading
        for label, own_marks, entry in zip(labels, marks, group, strict=True):
            yield _Labelled(INDENT + printable(label), [mark for mark in own_marks if mark not in in_all], entry)


def _told_apart(group: Sequence[Stored], labels: Sequence[str]) -> list[str]:
    """Rows that read alike may still be of two files that have one name."""
    contents = defaultdict(set)
    for entry, label in zip(group, labels, strict=True):
        contents[label].add(entry.content)
    pairs = zip(group, labels, strict=True)
    return [f"{label} #{entry.content}".lstrip() if len(contents[label]) > 1 else label for entry, label in pairs]


def _words(entries: Sequence[Stored]) -> dict[int, list[str]]:
    """Each entry's settings, by its id. The rarer ones are there only where some like row has another value."""
    versions = _varying(entries, lambda e: e.row.runtime, lambda e: e.row.runtime_version)
    inputs = _varying(entries, lambda e: e.row.model, lambda e: e.row.inputs)
    cpus = _varying(entries, lambda e: (e.row.machine, e.row.threads), lambda e: e.row.cpus)
    devices = _varying(entries, _place, lambda e: e.device)
    words = {}
    for entry in entries:
        row = entry.row
        settings = {name: setting(entry) for name, setting in SETTINGS.items()}
        if versions(entry):
            settings["runtime"] = f"{row.runtime} {row.runtime_version}"
        options = [option.removesuffix(" True") for option in _without_device(entry).split(", ")]
        rare = inputs(entry) and row.inputs, cpus(entry) and f"cpus {row.cpus}", devices(entry) and entry.device
        words[id(entry)] = [str(word) for word in (*settings.values(), *rare, *options) if word]
    return words


def _without_device(entry: Stored) -> str:
    return (entry.row.options or "").replace(entry.device or "", "", 1)


def _varying(
    entries: Sequence[Stored], within: Callable[[Stored], object], value: Callable[[Stored], object]
) -> Callable[[Stored], bool]:
    values = defaultdict(set)
    for entry in entries:
        if value(entry):
            values[within(entry)].add(value(entry))
    return lambda entry: bool(value(entry)) and len(values[within(entry)]) > 1


def _place(entry: Stored) -> tuple[str | None, ...]:
    return entry.row.runtime, entry.row.target, entry.row.machine


def _devices(entries: Sequence[Stored]) -> list[str]:
    """A device's long name is given once, where it is the only one."""
    varies = _varying(entries, _place, lambda entry: entry.device)
    only = {_place(entry): entry.device for entry in entries if entry.device and not varies(entry)}
    return [f"{runtime} {target} on {machine} is {device}." for (runtime, target, machine), device in only.items()]


def _in_all(settings: Sequence[Sequence[str]]) -> list[str]:
    return [word for word in settings[0] if all(word in each for each in settings)]


def _only(values: set[str | None]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None


def _period_of(entries: Sequence[Stored]) -> str:
    """The day that they all share, else the year, else nothing."""
    dates = [_when(entry, "") for entry in entries]
    period = _only({date[:10] for date in dates}) or _only({date[:4] for date in dates})
    return period if period and period != UNKNOWN else ""


def _when(entry: Stored, period: str) -> str:
    when = moment(entry.row.date)
    return UNKNOWN if when == UNDATED else when.isoformat(" ")[:16].removeprefix(period).lstrip("- ")
