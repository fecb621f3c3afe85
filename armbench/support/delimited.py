"""The rows of a list that a spreadsheet, pandas or a text editor saved."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator

from armbench.support.errors import UsageError

Cells = list[str]
_DELIMITERS = "\t;,"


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
    reader, number = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True), 1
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
