"""A summary with one line for each result: as a wide table, Markdown, CSV or JSON."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Sequence

import msgspec
from rich.cells import cell_len

from armbench.support.units import UNKNOWN
from armbench.views.figures import SPEED, Figures, by_kind, filled, metric_columns
from armbench.views.layout import printable
from armbench.views.marking import legend
from armbench.views.rows import NOT_A_TIME, Row
from armbench.views.summary import UNDATED, Summary, moment

NOTED_WARNINGS = ("unverified", "timers-disagree")


def _date(row: Row) -> str | None:
    when = moment(row.date)
    return None if when == UNDATED else when.isoformat(" ")[:16]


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
LEFT_ALIGNED = {*SETTINGS, "marks", "dataset", "metric", "slowest"} - {"batch", "threads"}


def wide(summary: Summary) -> str:
    """Lines are never wrapped or cut, so that `grep` and `less -S` work."""
    shared, tables = _tables(summary)
    lines = (["  ".join(cells).rstrip() for cells in aligned(columns)] for columns in tables)
    return _paragraphs([shared], *lines, notes_on(summary.rows))


def markdown(summary: Summary) -> str:
    shared, tables = _tables(summary)
    notes = [f"- {markdown_text(note)}" for note in notes_on(summary.rows)]
    return _paragraphs([markdown_text(shared)], *map(_markdown_table, tables), notes)


def _markdown_table(columns: dict[str, list[str]]) -> list[str]:
    table = aligned({name: [markdown_text(cell) for cell in cells] for name, cells in columns.items()})
    titles = zip(columns, table[0], strict=True)
    table.insert(1, ["-" * (len(title) - 1) + ("-" if name in LEFT_ALIGNED else ":") for name, title in titles])
    return [f"| {' | '.join(cells)} |" for cells in table]


def _tables(summary: Summary) -> tuple[str, list[dict[str, list[str]]]]:
    """What all rows share, and the columns for each kind of figure."""
    shared = _shared(summary.rows)

    def columns(figures: Figures) -> dict[str, list[str]]:
        rows = [entry.row for entry in figures.entries]
        return _settings(rows, shared) | figures.columns | _marks(rows)

    return _as_line(shared), [columns(figures) for figures in by_kind(summary.entries)]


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


def columns_of(rows: Sequence[Row]) -> tuple[str, dict[str, list[str]]]:
    """The settings that all rows share, as a line, and the other columns that say anything."""
    shared = _shared(rows)
    return _as_line(shared), _settings(rows, shared) | filled(SPEED | metric_columns(rows), rows) | _marks(rows)


def _shared(rows: Sequence[Row]) -> dict[str, str]:
    columns = _settings(rows, {}).items()
    return {name: cells[0] for name, cells in columns if len(set(cells)) == 1 and name not in ("date", "model")}


def _as_line(shared: dict[str, str]) -> str:
    return f"All: {', '.join(f'{name} {value}' for name, value in shared.items())}" if shared else ""


def _settings(rows: Sequence[Row], shared: dict[str, str]) -> dict[str, list[str]]:
    columns = filled(SETTINGS, rows).items()
    return {name: cells for name, cells in columns if name not in shared and (name, {*cells}) != ("kind", {"run"})}


def _marks(rows: Sequence[Row]) -> dict[str, list[str]]:
    return {"marks": [printable(", ".join(row.marks)) for row in rows]} if any(row.marks for row in rows) else {}


def aligned(columns: dict[str, list[str]]) -> list[list[str]]:
    padded = []
    for name, cells in columns.items():
        width = max(map(cell_len, (name, *cells)))
        gaps = ((cell, " " * (width - cell_len(cell))) for cell in (name, *cells))
        padded.append([cell + gap if name in LEFT_ALIGNED else gap + cell for cell, gap in gaps])
    return [list(line) for line in zip(*padded, strict=True)]


def notes_on(rows: Sequence[Row]) -> list[str]:
    notes = legend({mark for row in rows for mark in row.marks})
    if any(row.instructions for row in rows):
        notes.append(f"instructions: of one warm inference on one thread. {NOT_A_TIME}")
    for row in rows:
        messages = [row.error, *(warning.message for warning in row.warnings if warning.code in NOTED_WARNINGS)]
        notes += [printable(f"{row.model}: {message}") for message in messages if message]
    if any(row.test_s for row in rows):
        notes.insert(0, f"Times are medians, and latency is the time of one inference. '{UNKNOWN}' is unknown.")
    return list(dict.fromkeys(notes))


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
