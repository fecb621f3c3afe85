"""The header of a GGUF file. The `gguf` package's own reader takes many seconds over a vocabulary."""

from __future__ import annotations

import math
import mmap
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from armbench.formats.language_files import READING
from armbench.support.errors import UnsupportedError, UsageError, require
from armbench.support.files import reading

_MAGIC, _VERSIONS = b"GGUF", (2, 3)
_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_CUT_SHORT = "it is cut short, as by a download that did not finish"


class Tensor(NamedTuple):
    """`rows` are its bytes, a row for each of its own."""

    type: Any
    shape: tuple[int, ...]
    rows: np.ndarray


class Header(NamedTuple):
    values: dict[str, Any]
    tensors: dict[str, Tensor]


def read_header(path: Path) -> Header:
    with reading(path), open(path, "rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise UsageError(f"cannot read {path}: it is not a GGUF file")
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        return _Reader(path, data).header()
    except struct.error:
        raise UsageError(f"cannot read {path}: {_CUT_SHORT}") from None
    except (ArithmeticError, LookupError, TypeError, RecursionError):
        raise UsageError(f"cannot read {path}: its header is damaged") from None


class _Reader:
    def __init__(self, path: Path, data: mmap.mmap) -> None:
        self._path, self._data, self._place = path, data, len(_MAGIC)

    def header(self) -> Header:
        version, tensor_count, value_count = self._take("IQQ")
        if version not in _VERSIONS:
            raise UnsupportedError(f"cannot read {self._path}: it is GGUF of version {version}, and not 2 or 3")
        values = {self._text(): self._value(*self._take("I")) for _ in range(value_count)}
        listed = {self._text(): self._listing() for _ in range(tensor_count)}
        start = self._place + -self._place % values.get("general.alignment", 32)
        tensors = {name: self._tensor(shape, type, start + at) for name, (shape, type, at) in listed.items()}
        return Header(values, tensors)

    def _listing(self) -> tuple[tuple[int, ...], int, int]:
        """A tensor's shape, its type, and its place among the data. The file gives the last axis first."""
        (axes,) = self._take("I")
        *sizes, type, place = self._take(f"{axes}QIQ")
        return tuple(reversed(sizes)), type, place

    def _tensor(self, shape: tuple[int, ...], number: int, start: int) -> Tensor:
        gguf = require("gguf", READING, f"Reading {self._path}")
        if number not in gguf.GGML_QUANT_SIZES:
            problem = f"cannot read {self._path}: the gguf package does not know its weights' type, number {number}"
            raise UnsupportedError(problem, "Try: pip install --upgrade gguf")
        block, block_bytes = gguf.GGML_QUANT_SIZES[number]
        rows, row_bytes = math.prod(shape[:-1]), shape[-1] // block * block_bytes
        if start + rows * row_bytes > len(self._data):
            raise UsageError(f"cannot read {self._path}: {_CUT_SHORT}")
        stored = np.frombuffer(self._data, np.uint8, rows * row_bytes, start).reshape(rows, row_bytes)
        return Tensor(gguf.GGMLQuantizationType(number), shape, stored)

    def _value(self, type: int) -> Any:
        if type == _STRING:
            return self._text()
        if type != _ARRAY:
            return self._take(_NUMBERS[type])[0]
        type, count = self._take("IQ")
        return self._take(f"{count}{_NUMBERS[type]}") if type in _NUMBERS else [self._value(type) for _ in range(count)]

    def _text(self) -> str:
        (length,) = self._take("Q")
        self._place += length
        return self._data[self._place - length : self._place].decode(errors="replace")

    def _take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self._data, self._place)
        self._place += struct.calcsize(f"<{layout}")
        return values
