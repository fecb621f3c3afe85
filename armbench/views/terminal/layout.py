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

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from armbench.reporting.table import Block, Cell, Table, Whole, printable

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


class _Fitted:
    """A table on a screen. Its natural widths are without the remarks."""

    def __init__(self, table: Table) -> None:
        self._table, self._cells = table, table.cells
        columns = enumerate(table.headers)
        self._titles = [title if i == 0 or any(str(row[i]) for row in self._cells) else "" for i, title in columns]
        texts = list(zip(self._titles, *self._cells, strict=True))[: -1 if table.remarks else None]
        self._natural_widths = [max(map(_widest_line, set(map(str, column)))) for column in texts]

    def lines(self, width: int) -> Iterator[Line]:
        widths = self._widths(width)
        short = {i: shortened([str(cells[i]) for cells in self._cells], widths[i]) for i in self._table.names}
        if any(self._table.headers):
            yield from self._row([Text(header, "dim") for header in self._titles], widths, width)
        for row in self._table.rows:
            if isinstance(row, Text):
                yield from ([line] for line in wrapped(row, width))
            else:
                cells = [_renamed(cell, short[i]) if i in short else cell for i, cell in enumerate(row)]
                yield from self._row(cells, widths, width)

    def _widths(self, width: int) -> list[int]:
        """The widest column of text gives way, until the table fits. A word is broken only as a last resort."""
        widths, flexible = list(self._natural_widths), [*self._table.words, *self._table.names]
        widths = [min(one, width) if i in flexible else one for i, one in enumerate(widths)]
        for floors in ({i: self._longest_word(i) for i in self._table.words}, {}):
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
        widths = [*widths, max(min(room, cell_len(str(remark))), 1)] if is_beside else widths
        label, *others = zip(cells, widths, strict=False)
        columns = [_hanging(*label), *itertools.starmap(wrapped, others)]
        for pieces in itertools.zip_longest(*columns, fillvalue=""):
            line: Line = []
            for index, (piece, size) in enumerate(zip(pieces, widths, strict=False)):
                padding = " " * (size - cell_len(str(piece)))
                if size:
                    line += (piece, padding, GAP) if self._table.is_left_aligned(index) else (padding, piece, GAP)
            yield line
        if remark and not is_beside:
            for index, piece in enumerate(wrapped(remark, width - len(UNDER_ITS_ROW))):
                yield [" " * len(UNDER_ITS_ROW) if index else Text(UNDER_ITS_ROW, "dim"), piece]


def _widest_line(text: str) -> int:
    return max(map(cell_len, text.split("\n")))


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


def plain(blocks: Iterable[Block], width: int = sys.maxsize) -> str:
    """With no width, lines are never wrapped or cut, so that `grep` and `less -S` work."""
    return "".join("".join(map(str, line)).rstrip() + "\n" for line in _lines(blocks, width))


def _lines(blocks: Iterable[Block], width: int) -> Iterator[Line]:
    for block in blocks:
        if isinstance(block, Table):
            yield from _Fitted(block).lines(width)
        else:
            yield from ([line] for line in wrapped(block, sys.maxsize if isinstance(block, Whole) else width))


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
