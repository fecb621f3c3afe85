"""Text and tables that fit the screen. No figure is ever cut, and no line ends in a space."""

from __future__ import annotations

import functools
import itertools
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

Cell = str | Text
Line = list[Cell]

WIDTH = 100  # for a pipe or a file
GAP = "  "
NARROWEST = 14  # a column of words is squeezed no further
LONGEST_WORD = 24  # a longer one, such as a path, is not worth the room
ROOM_FOR_REMARKS = 30  # with less, one that would have to wrap goes under its row
UNDER_ITS_ROW = "    ^ "
ELLIPSIS = "..."
_BEFORE_A_UNIT = re.compile(r"(?<=\d) (?=(threads?|[mµ]?s|[kMG]B)\b)")
_GLUE = "\ue000"  # a private character, one cell wide, at which no line breaks


def screen_width() -> int:
    """COLUMNS overrides both a terminal's width and a pipe's."""
    is_known = sys.stdout.isatty() or "COLUMNS" in os.environ
    return shutil.get_terminal_size((WIDTH, 24)).columns if is_known else WIDTH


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

    def lines(self, width: int) -> Iterator[Line]:
        widths = self._widths(width)
        short = {i: shortened([str(cells[i]) for cells in self._cells], widths[i]) for i in self.names}
        if any(self.headers):
            yield from self._row([Text(header, "dim") for header in self._titles], widths, width)
        for row in self.rows:
            if isinstance(row, Text):
                yield from ([line] for line in wrapped(row, width))
            else:
                cells = [_renamed(cell, short[i]) if i in short else cell for i, cell in enumerate(row)]
                yield from self._row(cells, widths, width)

    @functools.cached_property
    def _cells(self) -> list[list[Cell]]:
        count = len(self.headers)
        return [[*row, *[""] * (count - len(row))] for row in self.rows if not isinstance(row, Text)]

    @functools.cached_property
    def _titles(self) -> list[str]:
        columns = enumerate(self.headers)
        return [title if i == 0 or any(str(cells[i]) for cells in self._cells) else "" for i, title in columns]

    @functools.cached_property
    def natural_widths(self) -> list[int]:
        """Without the remarks."""
        columns = list(zip(self._titles, *self._cells, strict=True))[: -1 if self.remarks else None]
        return [max(cell_len(line) for cell in set(map(str, cells)) for line in cell.split("\n")) for cells in columns]

    def _widths(self, width: int) -> list[int]:
        """The widest column of text gives way, until the table fits. A word is broken only as a last resort."""
        widths, flexible = list(self.natural_widths), [*self.words, *self.names]
        widths = [min(one, width) if i in flexible else one for i, one in enumerate(widths)]
        for floors in ({i: self._longest_word(i) for i in self.words}, {}):
            while span(widths) > width:
                if not (roomy := [i for i in flexible if widths[i] > max(floors.get(i, 0), NARROWEST)]):
                    break
                widths[max(roomy, key=widths.__getitem__)] -= 1
        return widths

    def _longest_word(self, column: int) -> int:
        words = {word for cells in self._cells for word in str(cells[column]).split()}
        return min(max(map(cell_len, words), default=0), LONGEST_WORD)

    def _row(self, cells: Sequence[Cell], widths: list[int], width: int) -> Iterator[Line]:
        remark = cells[len(widths)] if len(cells) > len(widths) else ""
        room = width - span(widths) - len(GAP)
        is_beside = room >= min(cell_len(str(remark)), ROOM_FOR_REMARKS)
        widths = [*widths, max(room, 1)] if is_beside else widths
        left = {0, *self.words, *self.names, len(self.natural_widths)}
        label, *others = zip(cells, widths, strict=False)
        columns = [_hanging(*label), *itertools.starmap(wrapped, others)]
        for pieces in itertools.zip_longest(*columns, fillvalue=""):
            line: Line = []
            for index, (piece, size) in enumerate(zip(pieces, widths, strict=False)):
                padding = " " * (size - cell_len(str(piece)))
                if size:
                    line += (piece, padding, GAP) if index in left else (padding, piece, GAP)
            yield line
        if remark and not is_beside:
            for index, piece in enumerate(wrapped(remark, width - len(UNDER_ITS_ROW))):
                yield [" " * len(UNDER_ITS_ROW) if index else Text(UNDER_ITS_ROW, "dim"), piece]


class Whole(Text):
    """A command or a path. It stays on one line however long it is, so that it can be copied."""


Block = Cell | Table


def facts(pairs: Iterable[tuple[str, Cell]]) -> Table:
    return Table(("", ""), [(Text(key, "dim"), value) for key, value in pairs], words=(1,))


def span(widths: Sequence[int]) -> int:
    return sum(size + len(GAP) for size in widths if size) - len(GAP)


def put(*blocks: Block) -> None:
    """Print these, one under another. Users' text is printed as it is, never read as markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    lines = [Text.assemble(*line) for line in _lines(blocks, screen_width())]
    for line in lines:
        line.rstrip()
    if lines:
        console.print(Text("\n").join(lines), soft_wrap=True)


def plain(blocks: Iterable[Block], width: int) -> str:
    return "".join("".join(map(str, line)).rstrip() + "\n" for line in _lines(blocks, width))


def _lines(blocks: Iterable[Block], width: int) -> Iterator[Line]:
    for block in blocks:
        if isinstance(block, Table):
            yield from block.lines(width)
        else:
            yield from ([line] for line in wrapped(block, sys.maxsize if isinstance(block, Whole) else width))


def printable(text: str) -> str:
    """On one line, and with no terminal control codes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def wrapped(cell: Cell, width: int) -> Sequence[Cell]:
    if str(cell).isprintable() and cell_len(str(cell)) <= width:
        return [cell]
    text = Text(cell) if isinstance(cell, str) else cell.copy()
    text.plain = _BEFORE_A_UNIT.sub(_GLUE, "\n".join(map(printable, text.plain.split("\n"))))
    lines = list(text.wrap(_measuring_console(), max(width, 1), overflow="fold"))
    for line in lines:
        line.plain = line.plain.replace(_GLUE, " ").rstrip()
    return lines


def _hanging(label: Cell, width: int) -> Sequence[Cell]:
    """A row's label goes on further in than it began, so that its second line does not read as another row."""
    if cell_len(str(label)) <= width or "\n" in str(label):
        return wrapped(label, width)
    indent = " " * (len(str(label)) - len(str(label).lstrip())) + GAP
    first = wrapped(label, width)[0]
    rest = label[len(str(label)) - len(str(label)[len(first) :].lstrip()) :]
    return [first, *(Text.assemble(indent, line) for line in wrapped(rest, width - len(indent)))]


@functools.cache
def _measuring_console() -> Console:
    return Console()


def shortened(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name within the width, cut in the way that keeps most of them apart. Those that it does not, stay whole."""
    distinct, kept = set(names), max(width - len(ELLIPSIS), 2)
    cuts: list[Callable[[str], str]] = [
        lambda name: _first_part(name, kept),
        lambda name: ELLIPSIS + name.partition(";")[0][-kept:],
        lambda name: _without_middle(name, kept),
        lambda name: ELLIPSIS + name[-kept:],
        lambda name: name[:kept] + ELLIPSIS,
    ]
    ways = [{name: cut(name) if len(name) > width else name for name in distinct} for cut in cuts]
    best = max(ways, key=lambda way: len(set(way.values())))
    uses = Counter(best.values())
    return {name: short if uses[short] == 1 else name for name, short in best.items()}


def _first_part(name: str, kept: int) -> str:
    """TensorFlow's converter joins the names of the layers that it merges with semicolons."""
    first = name.partition(";")[0]
    if len(first) < kept:
        return f"{first};{ELLIPSIS}"
    _, slash, last_steps = first[-kept:].partition("/")
    return ELLIPSIS + slash + last_steps if len(last_steps) > kept // 3 else _without_middle(first, kept)


def _without_middle(name: str, kept: int) -> str:
    """A name's end tells more than its start, which is often the whole model's."""
    start = kept // 3
    return name if len(name) <= kept + len(ELLIPSIS) else name[:start] + ELLIPSIS + name[start - kept :]


def _renamed(cell: Cell, short: dict[str, str]) -> Cell:
    name = short[str(cell)]
    return cell if name == str(cell) else Text(name, cell.style if isinstance(cell, Text) else "")
