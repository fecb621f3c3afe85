"""A summary as text: for the terminal, Markdown, CSV or JSON."""

from __future__ import annotations

import csv
import functools
import io
import re
from collections.abc import Callable, Sequence

import msgspec
from rich.cells import cell_len

from armbench.support.units import UNKNOWN, duration, size
from armbench.tasks.registry import headline_metrics, metric_named
from armbench.views.rows import MARKS, NOT_A_TIME, Row
from armbench.views.summary import UNDATED, Summary, moment

NOTED_WARNINGS = ("unverified", "timers-disagree")


def _date(row: Row) -> str | None:
    when = moment(row.date)
    return None if when == UNDATED else when.isoformat(" ")[:16]


def _interval(row: Row) -> str | None:
    if row.test_low_s is None or row.test_high_s is None:
        return None
    low, high = duration(row.test_low_s), duration(row.test_high_s)
    return f"{low.removesuffix(' ' + high.split()[-1])} to {high}"


SETTINGS: dict[str, Callable[[Row], object]] = {
    "date": _date,
    "model": lambda row: row.model,
    "kind": lambda row: row.kind,
    "scenario": lambda row: row.scenario,
    "machine": lambda row: row.machine,
    "runtime": lambda row: row.runtime,
    "target": lambda row: row.target,
    "type": lambda row: row.type,
    "batch": lambda row: row.batch,
    "threads": lambda row: row.threads,
    "cpus": lambda row: row.cpus,
    "options": lambda row: row.options,
}
FIGURES: dict[str, Callable[[Row], object]] = {
    "instructions": lambda row: row.instructions and f"{row.instructions:,}",
    "setup": lambda row: duration(row.setup_s),
    "first": lambda row: duration(row.first_s),
    "test": lambda row: duration(row.test_s),
    "95% interval": _interval,
    "p90": lambda row: duration(row.p90_s),
    "p99": lambda row: duration(row.p99_s),
    "memory": lambda row: size(row.peak_rss_bytes),
}
LEFT_ALIGNED = {*SETTINGS, "marks"} - {"batch", "threads"}


def terminal(summary: Summary) -> str:
    """Lines are never wrapped or cut, so that `grep` and `less -S` work."""
    shared, columns = columns_of(summary.rows)
    lines = ["  ".join(cells).rstrip() for cells in aligned(columns)]
    return _paragraphs([shared], lines, notes_on(summary.rows))


def markdown(summary: Summary) -> str:
    shared, columns = columns_of(summary.rows)
    escaped = {name: [markdown_text(cell) for cell in cells] for name, cells in columns.items()}
    table = aligned(escaped)
    if table:
        titles = zip(columns, table[0], strict=True)
        table.insert(1, ["-" * (len(title) - 1) + ("-" if name in LEFT_ALIGNED else ":") for name, title in titles])
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    return _paragraphs([markdown_text(shared)], lines, [f"- {markdown_text(note)}" for note in notes_on(summary.rows)])


def as_csv(summary: Summary) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, Row.__struct_fields__)
    writer.writeheader()
    for row in summary.rows:
        lists = {"marks": " ".join(row.marks), "warnings": " ".join(warning.code for warning in row.warnings)}
        lists["metrics"] = " ".join(f"{name}={value}" for name, value in row.metrics.items())
        writer.writerow({name: _inert(value) for name, value in (msgspec.structs.asdict(row) | lists).items()})
    return text.getvalue()


def as_json(summary: Summary) -> str:
    document = msgspec.json.encode({"results": summary.rows, "skipped": summary.skipped})
    return msgspec.json.format(document, indent=2).decode() + "\n"


def printable(text: str) -> str:
    """On one line, and with no terminal control codes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def columns_of(rows: Sequence[Row]) -> tuple[str, dict[str, list[str]]]:
    """The settings that all rows share, as a line, and the other columns that say anything."""
    shared, columns = [], {}
    for name, cell in (SETTINGS | FIGURES | _metric_columns(rows)).items():
        cells = [UNKNOWN if value is None else printable(str(value)) for value in map(cell, rows)]
        distinct = set(cells)
        if distinct <= {UNKNOWN} or (name == "kind" and distinct == {"run"}):
            continue
        if len(distinct) == 1 and name in SETTINGS and name not in ("date", "model"):
            shared.append(f"{name} {cells[0]}")
        else:
            columns[name] = cells
    if any(row.marks for row in rows):
        columns["marks"] = [", ".join(row.marks) for row in rows]
    return f"All: {', '.join(shared)}" if shared else "", columns


def _metric_columns(rows: Sequence[Row]) -> dict[str, Callable[[Row], object]]:
    names = headline_metrics(row.metrics for row in rows)
    return {metric_named(name).label: functools.partial(_metric, name) for name in names}


def _metric(name: str, row: Row) -> str | None:
    return metric_named(name).shown(row.metrics[name]) if name in row.metrics else None


def aligned(columns: dict[str, list[str]]) -> list[list[str]]:
    padded = []
    for name, cells in columns.items():
        width = max(map(cell_len, (name, *cells)))
        gaps = ((cell, " " * (width - cell_len(cell))) for cell in (name, *cells))
        padded.append([cell + gap if name in LEFT_ALIGNED else gap + cell for cell, gap in gaps])
    return [list(line) for line in zip(*padded, strict=True)]


def notes_on(rows: Sequence[Row]) -> list[str]:
    used = {mark for row in rows for mark in row.marks}
    notes = [f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in used]
    if any(row.instructions for row in rows):
        notes.append(f"instructions: of one warm inference on one thread. {NOT_A_TIME}")
    for row in rows:
        messages = [row.error, *(warning.message for warning in row.warnings if warning.code in NOTED_WARNINGS)]
        notes += [printable(f"{row.model}: {message}") for message in messages if message]
    return [f"Times are medians. '{UNKNOWN}' is unknown.", *dict.fromkeys(notes)] if rows else []


def _paragraphs(*paragraphs: list[str]) -> str:
    return "\n".join("\n".join(lines) + "\n" for lines in paragraphs if any(lines))


def markdown_text(text: str) -> str:
    text = re.sub(r"[\\`*|\[\]~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;")


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
