"""Results, comparisons and sweeps as tables, for Python's prompt and for a notebook. Importing this adds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from armbench.results.migration import identity_of
from armbench.results.record import Notice, Profile, Result
from armbench.results.reports import Comparison, ComparisonReport, SweepReport
from armbench.results.showing import table_of
from armbench.support.units import UNKNOWN
from armbench.views.rows import Row, to_row
from armbench.views.tables import LEFT_ALIGNED, aligned, columns_of, notes_on, printable

MAX_ROWS, MAX_NOTES, MAX_CHARACTERS = 12, 8, 200  # at the prompt
MAX_NAME = 60  # converters join the names of merged layers


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, list[str]]
    notes: list[str]

    def as_text(self) -> str:
        count = len(next(iter(self.columns.values()), []))
        shown = {name: cells[:MAX_ROWS] for name, cells in self.columns.items()}
        lines = ["  ".join(cells).rstrip() for cells in aligned(shown)] + _rest(count, MAX_ROWS, "rows")
        notes = [*self.notes[:MAX_NOTES], *_rest(len(self.notes), MAX_NOTES, "notes")]
        return "\n".join([_cut(self.title), *lines, *map(_cut, notes)])

    def as_html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            sides = ("left" if name in LEFT_ALIGNED else "right" for name in self.columns)
            pairs = zip(sides, cells, strict=True)
            return "".join(f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>' for side, cell in pairs)

        body = "".join(f"<tr>{line('td', cells)}</tr>" for cells in zip(*self.columns.values(), strict=True))
        table = f"<table><thead><tr>{line('th', list(self.columns))}</tr></thead><tbody>{body}</tbody></table>"
        notes = "<br>".join(map(escape, self.notes))
        # The classes keep MathJax from reading what lies between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>{table}<p>{notes}</p></div>'
        )


def table_of_rows(title: str, rows: Sequence[Row], notes: Sequence[str] = (), **more: list[str]) -> Table:
    shared, columns = columns_of(rows)
    return Table(f"{title}. {shared}" if shared else title, columns | more, [*notes, *notes_on(rows)])


@table_of.register
def _of_result(result: Result) -> Table:
    notes = [*_checked(result), *_warnings(result.warnings)]
    table = _undated(table_of_rows(f"Result: {result.status}", [_row(result)], notes))
    return Table(table.title, _slowest_first(result.profile), table.notes) if result.profile else table


@table_of.register
def _of_comparison(report: ComparisonReport) -> Table:
    ratios = ["1", *map(_ratio, report.comparisons)]
    verdicts = ["baseline", *(comparison.verdict or UNKNOWN for comparison in report.comparisons)]
    title = f"Comparison: {report.error or report.status}" + (f", gate {report.gate}" if report.gate else "")
    rows = [_row(result) for result in report.results]
    return _undated(table_of_rows(title, rows, _warnings(report.warnings), ratio=ratios, verdict=verdicts))


@table_of.register
def _of_sweep(report: SweepReport) -> Table:
    rows, choices = [], []
    notes = [f"Best: {report.best.command}"] if report.best else []
    for entry in report.entries:
        if entry.reason:
            notes.append(f"{entry.command}: {entry.reason}")
        if entry.result:
            rows.append(_row(entry.result))
            if entry.accuracy:
                rows[-1].set_accuracy(entry.accuracy)
            is_best = report.best and report.best.command == entry.command
            choices.append("best" if is_best else "ruled out" if entry.reason else "")
    title = f"Sweep: {report.error or report.status}"
    return _undated(table_of_rows(title, rows, [*notes, *_warnings(report.warnings)], choice=choices))


def _slowest_first(profile: Profile) -> dict[str, list[str]]:
    layers = sorted(profile.layers, key=lambda layer: -layer.share)
    return {
        "layer": [printable(layer.name[-MAX_NAME:]) for layer in layers],
        "op": [printable(layer.op) for layer in layers],
        "share": [f"{layer.share:.1%}" for layer in layers],
    }


def _row(result: Result) -> Row:
    return to_row(result, identity_of(result), Path())


def _undated(table: Table) -> Table:
    return Table(table.title, {name: cells for name, cells in table.columns.items() if name != "date"}, table.notes)


def _checked(result: Result) -> list[str]:
    check = result.check
    if check and check.passed:
        return [f"The answer matches {check.reference}."]
    return [f"Not checked: {check.detail}"] if check and check.passed is None and check.detail else []


def _ratio(comparison: Comparison) -> str:
    interval = " ({:.3g} to {:.3g})".format(*comparison.ci95) if comparison.ci95 else ""
    return UNKNOWN if comparison.ratio is None else f"{comparison.ratio:.3g}{interval}"


def _warnings(notices: Sequence[Notice]) -> list[str]:
    return [f"Warning: {notice.message} {notice.remedy}" for notice in notices]


def _rest(count: int, limit: int, what: str) -> list[str]:
    return [f"... and {count - limit} more {what}"] if count > limit else []


def _cut(text: str) -> str:
    return printable(text if len(text) <= MAX_CHARACTERS else f"{text[: MAX_CHARACTERS - 3]}...")
