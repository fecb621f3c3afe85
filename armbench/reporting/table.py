"""The one table, and the text around it. A terminal, Markdown and a notebook each draw a list of these blocks."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text

Cell = str | Text


@dataclass(frozen=True)
class Table:
    """Columns after the first hold figures, but for the `words`, which wrap, and the `names`, which lose their middle.

    With `remarks`, the last column takes what room is left, and goes under its row if that is too little.
    A row that is one cell, and no sequence of them, is a heading across the table. An empty column is left out.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[Cell] | Text]
    words: Sequence[int] = (0,)
    names: Sequence[int] = ()
    remarks: bool = False

    @classmethod
    def of_columns(cls, columns: Mapping[str, Sequence[Cell]], words: Collection[str]) -> Table:
        places = [place for place, title in enumerate(columns) if title in words]
        return cls(list(columns), list(zip(*columns.values(), strict=True)), places)

    @property
    def cells(self) -> list[list[Cell]]:
        """The rows that are no headings, each with a cell for every column."""
        count = len(self.headers)
        return [[*row, *[""] * (count - len(row))] for row in self.rows if not isinstance(row, Text)]

    def is_left_aligned(self, column: int) -> bool:
        return column in (0, *self.words, *self.names) or (self.remarks and column == len(self.headers) - 1)


class Whole(Text):
    """A command or a path. It stays on one line however long it is, so that it can be copied."""


class Note(Text):
    """A line of small print."""

    def __init__(self, text: str) -> None:
        super().__init__(printable(text), "dim")


Block = Cell | Table


def facts(pairs: Iterable[tuple[str, Cell]]) -> Table:
    return Table(("", ""), [(Text(key, "dim"), value) for key, value in pairs], words=(1,))


def printable(text: str) -> str:
    """On one line, and with no terminal control codes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
