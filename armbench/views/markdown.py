"""Blocks as Markdown, for a pull request."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator

from rich.text import Text

from armbench.reporting.table import Block, Cell, Note, Table


def as_markdown(blocks: Iterable[Block]) -> str:
    """Notes that follow each other make one list, and so do the rows of a table that has no headers."""
    paragraphs: list[str] = []
    for is_item, alike in itertools.groupby(_parts(blocks), lambda part: part.startswith("- ")):
        parts = list(alike)
        paragraphs += ["\n".join(parts)] if is_item else parts
    return "".join(f"{paragraph}\n\n" for paragraph in paragraphs).removesuffix("\n")


def _parts(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Note):
            yield f"- {_text(block)}"
        elif not isinstance(block, Table):
            is_bold = isinstance(block, Text) and "bold" in str(block.style)
            yield from [f"**{_text(block)}**" if is_bold else _text(block)] if str(block) else []
        elif any(block.headers):
            yield _table(block)
        else:
            yield from (f"- {': '.join(map(_text, row))}" for row in block.cells)


def _table(table: Table) -> str:
    rule = ["---" if table.is_left_aligned(column) else "--:" for column in range(len(table.headers))]
    lines = [list(map(_text, table.headers)), rule, *(list(map(_text, row)) for row in table.cells)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _text(cell: Cell) -> str:
    """Users' text stays text, and on one line."""
    text = re.sub(r"[\\`*|\[\]~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(cell).split()))
    return text.replace("&", "&amp;").replace("<", "&lt;")
