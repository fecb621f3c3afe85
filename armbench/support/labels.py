"""The classes' names, from a list, from numbered lines, or from a table that a spreadsheet or pandas saved."""

from __future__ import annotations

import os
import re

from armbench.support.delimited import (
    Cells,
    delimiter_of,
    has_markdown_table,
    is_whole,
    lines_of,
    rows_of,
    unquoted,
    whole_number,
)
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, read_text

SUFFIXES = (".csv", ".tsv")
NAMELESS = "-"
MOST_NAMELESS = 100_000
_HEADING = re.compile(r"(label|class|category|name)(e?s)?|\w+[ _-]?name", re.IGNORECASE)
_NUMBERS_HEADING = re.compile(r"((label|class|category)[ _-]?)?(id|index|idx|number)|pixel value", re.IGNORECASE)
_NUMBERED_LINE = re.compile(r"(?P<number>\d{1,9}(?:\.0)?)(?P<gap>\s*[:,;]\s*|[.)]?\s+)(?P<name>\S.*)")
_EMPTY = '\t;, "'


def read_labels(path: PathLike) -> list[str]:
    text = read_text(path)
    lines = [line.strip(" ") for line in lines_of(text)]
    if os.fspath(path).lower().endswith(SUFFIXES) or has_markdown_table(text) or _is_headed_table(lines):
        labels = [" ".join(name.split()) for name in _names_in_table(lines, path)]
    else:
        lines = [line.strip() for line in lines]
        labels = _names_on_numbered_lines(lines, path) or _without_blanks(lines, path)
    if not labels:
        raise UsageError(f"{path} holds no labels")
    return labels


def _without_blanks(lines: list[str], path: object) -> list[str]:
    """A blank line among the names could be a nameless class or a slip, so it is refused."""
    names = "\n".join(lines).strip().splitlines()
    if "" in names:
        raise UsageError(
            f"{path}: there is a blank line after '{names[names.index('') - 1]}'; each line is a class",
            f"Remove it, or put {NAMELESS} there for a class with no name",
        )
    return names


def _names_on_numbered_lines(lines: list[str], path: object) -> list[str]:
    """Such as '0 cat'. There are none if the numbers belong to the names, as in '30 km/h'."""
    filled = [line for line in lines if line]
    if filled and _NUMBERS_HEADING.fullmatch(filled[0].split()[0]):
        del filled[0]
    found = [match for line in filled if (match := _NUMBERED_LINE.fullmatch(line))]
    if len(found) <= len(filled) / 2 or not _count_classes(found, len(filled)):
        return []
    rows = [[m["number"], m["name"]] if (m := _NUMBERED_LINE.fullmatch(line)) else [line] for line in filled]
    return _by_number(rows, 0, 1, path, MOST_NAMELESS)


def _count_classes(found: list[re.Match[str]], lines: int) -> bool:
    """Whether these numbers do so: they start from 0 or 1 and skip few, and the names differ without them."""
    numbers = {float(match["number"]) for match in found}
    in_columns = all(match["gap"].startswith(("\t", "  ")) for match in found)
    starts_well = min(numbers) == 0 or (min(numbers) == 1 and len(numbers) == lines > 1)
    names_differ = len({match["name"] for match in found}) > 0.75 * len(found)
    return in_columns or (starts_well and max(numbers) < 2 * lines and names_differ)


def _is_headed_table(lines: list[str]) -> bool:
    filled = [line for line in lines if line.strip(_EMPTY)]
    delimiter = delimiter_of(filled[:1], _is_header)
    return bool(delimiter) and delimiter == delimiter_of(filled[-1:], _is_numbered)


def _names_in_table(lines: list[str], path: object) -> list[str]:
    """Rows with a class's number and its name, or a headed column among others, or one column alone."""
    start = _start_of_table(lines)
    lines = [""] * start + lines[start:]
    filled = [line for line in lines if line.strip(_EMPTY)]
    if delimiter := delimiter_of(filled[:1], _is_header) or delimiter_of(filled[-1:], _is_numbered):
        rows = [cells for _, cells in rows_of(lines, delimiter, path)]
        if any(map(_is_numbered, rows)):  # or else the number was within a quoted name
            return _in_numbered_rows(rows, path)
        if _is_header(rows[0]):
            return _in_headed_column(rows, path)
    _without_blanks([line.strip(_EMPTY) for line in lines], path)
    # In one column, a name may hold commas without quotes.
    names = [cells[0] for _, cells in rows_of([line.rstrip("\t;,") for line in lines], "\x1f", path)]
    if names and _NUMBERS_HEADING.fullmatch(names[0]):
        raise UsageError(f"{path} has a column '{names[0]}', but none of names")
    return names[1:] if names and _HEADING.fullmatch(names[0]) else names


def _start_of_table(lines: list[str]) -> int:
    """Below any comments and Excel's 'sep=' line, and below a title that a blank line parts from a header."""
    for place, line in enumerate(lines[:10]):
        is_header = _HEADING.fullmatch(unquoted(line)) or delimiter_of([line], _is_header)
        comments_above = all(above.startswith(("#", "sep=")) for above in lines[:place])
        if is_header and (comments_above or not lines[place - 1].strip(_EMPTY)):
            return place
    return int(lines[0].startswith("sep="))


def _is_header(row: Cells) -> bool:
    return any(map(_HEADING.fullmatch, row)) and not _is_numbered(row)


def _is_numbered(row: Cells) -> bool:
    return len(row) > 1 and any(map(is_whole, row))


def _in_headed_column(rows: list[Cells], path: object) -> list[str]:
    header, *rows = rows
    column = max(place for place, heading in enumerate(header) if _HEADING.fullmatch(heading))
    for row in rows:
        if not "".join(row[column : column + 1]) or any(row[len(header) :]):
            raise UsageError(f"{path}: the row {' '.join(row)[:80]!r} needs one name under '{header[column]}'")
    return [row[column] for row in rows]


def _in_numbered_rows(rows: list[Cells], path: object) -> list[str]:
    first = next(place for place, row in enumerate(rows) if _is_numbered(row))
    start = 1 if _is_header(rows[0]) else first  # below any title and header
    return _by_number(rows[start:], *_columns(rows[start - 1] if start else [], rows[first]), path)


def _columns(header: Cells, first: Cells) -> tuple[int, int]:
    """Those of the numbers and of the names. Without headings, they are the first of numbers and the last of text."""

    def headed(columns: list[int], heading: re.Pattern[str]) -> list[int]:
        return [i for i in columns if i < len(header) and heading.fullmatch(header[i])]

    wholes = [i for i, cell in enumerate(first) if is_whole(cell)]
    numbers = (headed(wholes, _NUMBERS_HEADING) or wholes)[0]
    others = [i for i in range(len(first)) if i != numbers]
    texts = [i for i in others if first[i] and i not in wholes] or others
    return numbers, (headed(texts, _HEADING) or texts)[-1]


def _by_number(rows: list[Cells], numbers: int, texts: int, path: object, most_nameless: int = 0) -> list[str]:
    names: dict[int, str] = {}
    for row in rows:
        if len(row) <= max(numbers, texts) or not row[texts] or (number := whole_number(row[numbers])) is None:
            raise UsageError(f"{path}: the row {' '.join(row)[:80]!r} needs a class's number and its name")
        if number in names:
            raise UsageError(f"{path} has two rows for class {number}")
        names[number] = row[texts]
    wanted = range(min(*names, 1), max(names) + 1)
    if len(names) + most_nameless < wanted.stop - wanted.start:
        raise UsageError(f"{path} has no row for class {next(number for number in wanted if number not in names)}")
    return [names.get(number, NAMELESS) for number in wanted]
