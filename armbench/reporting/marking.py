"""Marks and warnings, as they stand in and under a table."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from rich.text import Text

from armbench.reporting.table import Block, Table
from armbench.results.record import Notice
from armbench.results.warnings import FACT, GRAVE, MARKS, mark_named, mark_of

_STYLES = {GRAVE: "bold red", FACT: "dim"}


def styled(marks: Iterable[str]) -> list[Text]:
    return [Text(mark, _STYLES.get(mark_named(mark).severity, "yellow")) for mark in marks]


def listed(marks: Iterable[str]) -> Text:
    return Text(", ").join(styled(marks))


def in_all(marks_of_rows: Sequence[Sequence[str]]) -> list[str]:
    """Those to say once, above the rows or below them. A grave one stays beside its figures."""
    if len(marks_of_rows) < 2:
        return []
    shared = [mark for mark in marks_of_rows[0] if all(mark in row for row in marks_of_rows)]
    return [mark for mark in shared if mark_named(mark).severity is not GRAVE]


def legend(used: Collection[str], shown: Iterable[Notice] = ()) -> list[str]:
    """What each mark means, but for those that one of the warnings which are `shown` explains."""
    explained = {mark_of(notice.code) for notice in shown}
    return [f"{name}: {mark.meaning}." for name, mark in MARKS.items() if name in used and name not in explained]


def label_of(notice: Notice) -> str:
    """To go before its message: the mark that it puts on a result."""
    mark = mark_of(notice.code)
    return f"[{mark}] " if mark in MARKS else ""


def warnings(notices: Iterable[Notice]) -> list[Block]:
    rows = [
        (Text("warning", "yellow"), Text.assemble((label_of(n), "yellow"), n.message, " ", (n.remedy, "dim")))
        for n in notices
    ]
    return ["", Table(("", ""), rows, words=(1,))] if rows else []
