"""Lists of pictures and their classes: ACL's and CNTK's, and tables that a spreadsheet or pandas saved."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from armbench.datasets.dataset import MAX_CLASS
from armbench.support.delimited import Cells, delimiter_of, is_whole, lines_of, rows_of, unquoted, whole_number
from armbench.support.errors import UsageError
from armbench.support.files import read_text

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".mpo", ".jp2", ".j2k", ".png", ".apng", ".webp", ".avif"),
    *(".heic", ".heif", ".hif", ".bmp", ".dib", ".gif", ".tif", ".tiff", ".tga", ".ppm", ".pgm", ".pbm", ".pnm"),
)
_CLASS_HEADING = re.compile(r"(label|class|category|target|y)s?[ _-]?(id|index|idx|number)?", re.IGNORECASE)
_PICTURE_HEADING = re.compile(r"(file|path|image|img|picture)s?[ _-]?(name|path|file)?", re.IGNORECASE)


class ListedPicture(NamedTuple):
    line: int
    name: str
    label: int


def read_list(path: Path, labelled: bool) -> Iterator[ListedPicture]:
    """Lines above the first picture are a title and a header. The header may say which column holds the classes."""
    header: Cells = []
    column, begun = None, False
    for line, cells in _rows(path):
        where = f"{path}, line {line}"
        if not begun and _is_sample(cells):
            column, begun = _class_column(header, cells, where) if labelled else None, True
        if not begun:
            header = cells
        elif cells != header:  # lists that were joined repeat it
            name, label = _name_and_label(cells, column, labelled, where)
            yield ListedPicture(line, name.replace("\\", "/"), _class(label, where) if labelled else 0)
    if header and not begun:
        raise UsageError(f"{path} names no pictures: each line should have a picture and then its class")


def has_labels(path: Path) -> bool:
    """Whether any picture has something beside it, which must then be its class."""
    return any(_is_sample(cells) and sum(map(bool, cells)) > 1 for _, cells in _rows(path))


def _rows(path: Path) -> Iterator[tuple[int, Cells]]:
    """Where no delimiter cuts a line, its last word is the class."""
    lines = lines_of(read_text(path))
    delimiter = _delimiter(lines[:100])
    for number, row in rows_of(lines, delimiter or "\t", path, quoted=bool(delimiter)):
        cells = [unquoted(cell) for cell in row]
        filled = [cell for cell in cells if cell]
        if len(filled) == 1 and delimiter in (None, "\t") and not _is_picture(filled[0]):
            cells = [unquoted(cell) for cell in "".join(row).rsplit(maxsplit=1)]
        if filled:
            yield number, cells


def _delimiter(lines: list[str]) -> str | None:
    """A picture that ends its line may have commas in its name, so there it takes a class or a header to tell."""
    if found := delimiter_of(lines, _goes_on_after_a_picture) or delimiter_of(lines, _has_a_class):
        return found
    headed = delimiter_of(lines, lambda cells: _PICTURE_HEADING.fullmatch(cells[-1]))
    return headed if any(_is_picture(unquoted(line)) for line in lines) else None


def _goes_on_after_a_picture(cells: Cells) -> bool:
    return any(map(_is_picture, cells[:-1]))


def _has_a_class(cells: Cells) -> bool:
    return is_whole(cells[-1]) or (_is_picture(cells[-1]) and any(map(is_whole, cells)))


def _is_picture(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES)


def _is_sample(cells: Cells) -> bool:
    filled = [cell for cell in cells if cell]
    named = any(suffix in cell.lower() for cell in filled for suffix in (*SUFFIXES, "@/"))
    return named or (len(filled) > 1 and is_whole(filled[-1]))


def _class_column(header: Cells, first: Cells, where: str) -> int | None:
    headed = [i for i, heading in enumerate(header[: len(first)]) if _CLASS_HEADING.fullmatch(heading)]
    numbered = [i for i in headed if is_whole(first[i])]
    if len(numbered) > 1:
        names = " and ".join(repr(header[i]) for i in numbered)
        raise UsageError(f"{where}: both {names} could be its class; keep one of those headings")
    return next(iter(numbered or headed), None)


def _name_and_label(cells: Cells, column: int | None, labelled: bool, where: str) -> tuple[str, str]:
    pictures = [cell for cell in cells if _is_picture(cell)]
    if len(pictures) == 1 and not labelled:
        return pictures[0], ""
    if len(pictures) == 1 and column is not None:
        return pictures[0], "".join(cells[column : column + 1])
    filled = [cell for cell in cells if cell]
    if len(filled) not in (2, 3) or (pictures and filled[-2] not in pictures):
        raise UsageError(
            f"{where}: expected a picture and then its class, but found {' '.join(filled)[:80]!r}",
            "Where there are other columns, put 'label' in a header above the classes" if len(filled) > 1 else None,
        )
    return filled[-2], filled[-1]


def _class(label: str, where: str) -> int:
    number = whole_number(label)
    if number is None or number > MAX_CLASS:
        raise UsageError(f"{where}: the label {label[:80]!r} is not a class number from 0")
    return number
