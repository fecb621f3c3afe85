"""Marks and warnings, as the terminal and Markdown show them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from rich.text import Text

from armbench.results.record import Notice
from armbench.views.doubts import HARMLESS, LABELS, MEANINGS
from armbench.views.layout import Block, Table
from armbench.views.rows import MARKS

_GRAVE = ("wrong", "failed", "invalid")


def styled(marks: Iterable[str]) -> list[Text]:
    return [Text(mark, _style(mark)) for mark in marks]


def listed(marks: Iterable[str]) -> Text:
    return Text(", ").join(styled(marks))


def in_all(marks_of_rows: Sequence[Sequence[str]]) -> list[str]:
    """Those to say once, above the rows or below them. A grave one stays beside its figures."""
    if len(marks_of_rows) < 2:
        return []
    return [mark for mark in marks_of_rows[0] if mark not in _GRAVE and all(mark in row for row in marks_of_rows)]


def legend(used: Collection[str], shown: Iterable[Notice] = ()) -> list[str]:
    """What each mark means, but for those that one of the warnings which are `shown` explains."""
    explained = {label_of(notice) for notice in shown}
    return [f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in used and f"[{mark}] " not in explained]


def label_of(notice: Notice) -> str:
    """To go before its message: the mark that it puts on a result."""
    label = LABELS.get(notice.code, notice.code)
    return f"[{label}] " if label in MEANINGS and notice.code not in HARMLESS else ""


def warnings(notices: Iterable[Notice]) -> list[Block]:
    rows = [
        (Text("warning", "yellow"), Text.assemble((label_of(n), "yellow"), n.message, " ", (n.remedy, "dim")))
        for n in notices
    ]
    return ["", Table(("", ""), rows, words=(1,))] if rows else []


def _style(mark: str) -> str:
    is_only_a_fact = mark in MARKS and mark not in MEANINGS
    return "bold red" if mark in _GRAVE else "dim" if is_only_a_fact else "yellow"
