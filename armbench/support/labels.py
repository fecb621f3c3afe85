"""The classes' names, from a list or from a table that a spreadsheet or pandas saved."""

from __future__ import annotations

import os
import re

from armbench.support.delimited import Cells, delimiter_of, rows_of, unquoted
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, read_text

SUFFIXES = (".csv", ".tsv")
_HEADING = re.compile(r"(label|class|category|name)(e?s)?|\w+[ _-]?name", re.IGNORECASE)


def read_labels(path: PathLike) -> list[str]:
    """One label a line, or a table. A blank line could be a nameless class or a slip, so it is refused."""
    labels = [line.strip() for line in read_text(path).strip().splitlines()]
    if os.fspath(path).lower().endswith(SUFFIXES):
        labels = names_in_table(labels, path)
    if not labels:
        raise UsageError(f"{path} holds no labels")
    if "" in labels:
        raise UsageError(f"{path}: there is a blank line after '{labels[labels.index('') - 1]}'; each line is a class")
    return labels


def names_in_table(lines: list[str], path: object) -> list[str]:
    """Either one column, in which a name may hold commas, or rows with a class's number and its name."""
    last_line = [line for line in lines if line.strip("\t;, ")][-1:]
    if delimiter := delimiter_of(last_line, _is_numbered):
        rows = [cells for _, cells in rows_of(lines, delimiter, path)]
        if _is_numbered(rows[-1]):  # or else the number was within a quoted name
            return _by_number(rows, path)
    names = [unquoted(line).replace('""', '"') if line.startswith('"') else line for line in lines]
    return names[1:] if names and _HEADING.fullmatch(names[0]) else names


def _is_numbered(row: Cells) -> bool:
    return len(row) > 1 and any(map(_is_number, row))


def _is_number(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 10


def _by_number(rows: list[Cells], path: object) -> list[str]:
    start = next(place for place, row in enumerate(rows) if _is_numbered(row))  # below any title and header
    numbers, texts = _columns(rows[start - 1] if start else [], rows[start])
    names: dict[int, str] = {}
    for row in rows[start:]:
        if len(row) <= max(numbers, texts) or not (row[texts] and _is_number(row[numbers])):
            raise UsageError(f"{path}: the row {' '.join(row)[:80]!r} needs a class's number and its name")
        if int(row[numbers]) in names:
            raise UsageError(f"{path} has two rows for class {row[numbers]}")
        names[int(row[numbers])] = row[texts]
    wanted = range(min(*names, 1), max(names) + 1)
    if len(names) < len(wanted):
        raise UsageError(f"{path} has no row for class {next(number for number in wanted if number not in names)}")
    return [names[number] for number in wanted]


def _columns(header: Cells, first: Cells) -> tuple[int, int]:
    """Those of the numbers and of the names. Without a heading to go by, the names are the last column of text."""
    numbers = next(i for i, cell in enumerate(first) if _is_number(cell))
    others = [i for i in range(len(first)) if i != numbers]
    texts = [i for i in others if first[i] and not _is_number(first[i])] or others
    headed = [i for i in texts if i < len(header) and _HEADING.fullmatch(header[i])]
    return numbers, (headed or texts)[-1]
