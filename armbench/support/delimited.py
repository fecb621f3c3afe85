"""The rows of a list that a spreadsheet, pandas or a text editor saved."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterable, Iterator

from armbench.support.errors import UsageError

Cells = list[str]
_DELIMITERS = "\t;,"
_FENCE = re.compile(r"\s*```[\w-]*\s*")
_RULE = re.compile(r"(?=.*\|)(?=.*--)[-:|\s]+")  # below a Markdown table's header
_NUMBER = re.compile(r"\d{1,10}([.,]\d+)?([eE]\+\d\d?)?")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]000")


def lines_of(text: str) -> list[str]:
    """Each keeps its number. Of Markdown, only what is within a fence is left, and a table's cells get tabs between."""
    lines = text.split("\n")
    fences = [place for place, line in enumerate(lines) if _FENCE.fullmatch(line)]
    if len(fences) == 2:
        lines = [""] * (fences[0] + 1) + lines[fences[0] + 1 : fences[1]]
    if rule := _rule_in(lines):
        rows = [lines[rule - 1], *lines[rule + 1 :]]
        return [""] * rule + ["\t".join(cell.strip(" `") for cell in row.strip().strip("|").split("|")) for row in rows]
    return lines


def has_markdown_table(text: str) -> bool:
    return bool(_rule_in(text.split("\n")))


def _rule_in(lines: list[str]) -> int | None:
    return next((place for place, line in enumerate(lines[:100]) if _RULE.fullmatch(line)), None)


def whole_number(cell: str) -> int | None:
    """A table may keep one as a float, such as 3.0 or 3E+00. But 1,000 could be either of two."""
    if not _NUMBER.fullmatch(cell) or _MAYBE_THOUSANDS.fullmatch(cell):
        return None
    number = float(cell.replace(",", "."))
    return int(number) if number.is_integer() else None


def is_whole(cell: str) -> bool:
    return whole_number(cell) is not None


def delimiter_of(lines: Iterable[str], fits: Callable[[Cells], object]) -> str | None:
    """The first that cuts one of these lines into cells that fit. A cell may hold any of the others."""
    for line in lines:
        for delimiter in _DELIMITERS:
            cells = [unquoted(cell) for cell in line.split(delimiter)]
            if len(cells) > 1 and fits(cells):
                return delimiter
    return None


def rows_of(lines: list[str], delimiter: str, path: object, quoted: bool = True) -> Iterator[tuple[int, Cells]]:
    """Each row that is not empty, with the number of its first line."""
    quote = '"' if quoted else None
    ended = (line + "\n" for line in lines)  # a quoted cell may span several
    reader, number = csv.reader(ended, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{path}, line {number}: cannot read it as a row of a table ({error})") from None


def unquoted(cell: str) -> str:
    cell = cell.strip().strip('"')
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == "'" else cell
