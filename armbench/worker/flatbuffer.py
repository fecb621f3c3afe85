"""Reads a FlatBuffer's fields by their places in its schema, since a board need not have the library.

Nothing is verified: a damaged file raises one of DAMAGE.
"""

from __future__ import annotations

import struct
from typing import Any

DAMAGE = (struct.error, ValueError, LookupError, OverflowError)


class Table:
    """The one that the offset at `pointer` leads to. `content` is bytes, or a mapped file."""

    def __init__(self, content: Any, pointer: int = 0) -> None:
        self._content = content
        self._start = pointer + self._read("<I", pointer)
        self._layout = self._start - self._read("<i", self._start)

    def has(self, field: int) -> bool:
        return bool(self._place(field))

    def number(self, field: int, format: str = "<I") -> int:
        place = self._place(field)
        return self._read(format, place) if place else 0

    def numbers(self, field: int, format: str = "<i") -> list[int]:
        return [self._read(format, place) for place in self.places(field, struct.calcsize(format))]

    def table(self, field: int) -> Table:
        if not self._place(field):
            raise LookupError(field)
        return Table(self._content, self._place(field))

    def tables(self, field: int) -> list[Table]:
        return [Table(self._content, place) for place in self.places(field, 4)]

    def text(self, field: int) -> str:
        places = self.places(field, 1)
        return self._content[places.start : places.stop].decode()

    def texts(self, field: int) -> list[str]:
        starts = [place + self._read("<I", place) + 4 for place in self.places(field, 4)]
        return [self._content[start : start + self._read("<I", start - 4)].decode() for start in starts]

    def places(self, field: int, size: int) -> range:
        """Of a vector's items, each of `size` bytes."""
        if not self._place(field):
            return range(0)
        vector = self._place(field) + self.number(field)
        places = range(vector + 4, vector + 4 + size * self._read("<I", vector), size)
        if places.stop > len(self._content):
            raise LookupError(field)
        return places

    def _place(self, field: int) -> int:
        """0 for a field that is left out."""
        entry = 4 + 2 * field
        offset = self._read("<H", self._layout + entry) if entry < self._read("<H", self._layout) else 0
        return offset and self._start + offset

    def _read(self, format: str, place: int) -> int:
        return struct.unpack_from(format, self._content, place)[0]
