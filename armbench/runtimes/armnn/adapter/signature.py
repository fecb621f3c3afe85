"""Arm NN knows a TFLite file's tensors by their own names, and armbench by its signature's. This reads both.

The numbers are those of the fields in TFLite's schema. A board need not have the flatbuffers library.
"""

from __future__ import annotations

import mmap
import struct


def tensor_names(path: str, signature: str | None) -> tuple[dict[str, str], dict[str, str]]:
    """The tensor's own name for each input, and for each output."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        model = _Table(content, 0)
        subgraph = model.tables(2)[0]
        names = [tensor.text(3) for tensor in subgraph.tables(0)]
        if signature is None:
            inputs, outputs = ({names[index]: names[index] for index in subgraph.numbers(end)} for end in (1, 2))
        else:
            entry = next(entry for entry in model.tables(7) if entry.text(2) == signature)
            inputs, outputs = ({item.text(0): names[item.number(1)] for item in entry.tables(end)} for end in (0, 1))
    return inputs, outputs


class _Table:
    def __init__(self, content: mmap.mmap, pointer: int) -> None:
        self._content = content
        self._start = pointer + self._read("<I", pointer)
        self._layout = self._start - self._read("<i", self._start)

    def number(self, field: int) -> int:
        place = self._place(field)
        return self._read("<I", place) if place else 0

    def numbers(self, field: int) -> list[int]:
        return [self._read("<i", place) for place in self._items(field, 4)]

    def tables(self, field: int) -> list[_Table]:
        return [_Table(self._content, place) for place in self._items(field, 4)]

    def text(self, field: int) -> str:
        places = self._items(field, 1)
        return self._content[places.start : places.stop].decode()

    def _items(self, field: int, size: int) -> range:
        if not self._place(field):
            return range(0)
        vector = self._place(field) + self.number(field)
        return range(vector + 4, vector + 4 + size * self._read("<I", vector), size)

    def _place(self, field: int) -> int:
        """0 for a field that is left out."""
        entry = 4 + 2 * field
        offset = self._read("<H", self._layout + entry) if entry < self._read("<H", self._layout) else 0
        return offset and self._start + offset

    def _read(self, format: str, place: int) -> int:
        return struct.unpack_from(format, self._content, place)[0]
