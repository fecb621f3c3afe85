"""Records at Python's prompt and in a notebook. Importing this gives them their tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

from armbench.reporting import comparison, marking, sweep
from armbench.reporting.rows import FlatRow, to_row
from armbench.reporting.table import Block, Cell, Note, Table, printable
from armbench.results.migration import identity_of
from armbench.results.record import Profile, Result
from armbench.results.reports import ComparisonReport, SweepReport
from armbench.results.showing import display_of
from armbench.views.tables import notes_on, table_of_rows
from armbench.views.terminal.layout import plain

MAX_ROWS, MAX_BLOCKS, MAX_CHARACTERS = 12, 16, 200  # at the prompt
MAX_NAME = 60  # converters join the names of merged layers


@dataclass(frozen=True)
class Page:
    blocks: Sequence[Block]

    def as_text(self) -> str:
        filled = [block for block in self.blocks if block != ""]
        shown = [part for block in filled[:MAX_BLOCKS] for part in _brief(block)]
        return plain([*shown, *_rest(len(filled), MAX_BLOCKS, "notes")]).rstrip()

    def as_html(self) -> str:
        parts = (_html(b) if isinstance(b, Table) else f"<div>{escape(str(b))}</div>" for b in self.blocks)
        # The classes keep MathJax from reading what lies between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _brief(block: Block) -> Iterator[Block]:
    if isinstance(block, Table):
        yield replace(block, rows=block.rows[:MAX_ROWS])
        yield from _rest(len(block.rows), MAX_ROWS, "rows")
    else:
        yield printable(str(block) if len(block) <= MAX_CHARACTERS else f"{str(block)[: MAX_CHARACTERS - 3]}...")


def _rest(count: int, limit: int, what: str) -> list[str]:
    return [f"... and {count - limit} more {what}"] if count > limit else []


def _html(table: Table) -> str:
    def line(tag: str, cells: Sequence[Cell]) -> str:
        sides = ("left" if table.is_left_aligned(column) else "right" for column in range(len(cells)))
        pairs = zip(sides, cells, strict=True)
        return "".join(f'<{tag} style="text-align: {side}">{escape(str(cell))}</{tag}>' for side, cell in pairs)

    head = f"<thead><tr>{line('th', table.headers)}</tr></thead>" if any(table.headers) else ""
    body = "".join(f"<tr>{line('td', cells)}</tr>" for cells in table.cells)
    return f"<table>{head}<tbody>{body}</tbody></table>"


def page_of_rows(title: str, rows: Sequence[FlatRow], notes: Sequence[str] = ()) -> Page:
    shared, table = table_of_rows(rows)
    return Page([f"{title}. {shared}" if shared else title, table, *map(Note, [*notes, *notes_on(rows)])])


@display_of.register
def _of_result(result: Result) -> Page:
    rows = [to_row(result, identity_of(result), Path())]
    shared, figures = table_of_rows(rows, dated=False)
    table = _slowest_first(result.profile) if result.profile else figures
    notes = map(Note, [*_checked(result), *notes_on(rows)])
    return Page([f"Result: {result.status}. {shared}", table, *notes, *marking.warnings(result.warnings)])


@display_of.register
def _of_comparison(report: ComparisonReport) -> Page:
    return Page(list(comparison.blocks(report)))


@display_of.register
def _of_sweep(report: SweepReport) -> Page:
    return Page(list(sweep.blocks(report)))


def _slowest_first(profile: Profile) -> Table:
    layers = sorted(profile.layers, key=lambda layer: -layer.share)
    rows = [(printable(one.name[-MAX_NAME:]), printable(one.op), f"{one.share:.1%}") for one in layers]
    return Table(("layer", "op", "share"), rows, words=(0, 1))


def _checked(result: Result) -> list[str]:
    check = result.check
    if check and check.passed:
        return [f"The answer matches {check.reference}."]
    return [f"Not checked: {check.detail}"] if check and check.passed is None and check.detail else []
