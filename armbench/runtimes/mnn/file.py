"""The outline of an .mnn file, read without MNN. The numbers are places and codes in its FlatBuffers schema."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.own_files import Declared
from armbench.support.errors import UsageError, require
from armbench.support.files import reading

BINARY, CONSTANT, CONVOLUTION, DEPTHWISE, ELTWISE, INPUT, POOLING, UNARY = 7, 11, 12, 13, 22, 34, 47, 101
_OLDER_INT8_CONVOLUTIONS = (513, 515)
_NET_OPS, _NET_TENSOR_NAMES = 3, 7
_OP_INPUTS, _OP_SETTINGS, _OP_NAME, _OP_OUTPUTS, _OP_TYPE = 0, 2, 3, 4, 5
_INPUT_DIMS, _INPUT_TYPE = 0, 1
_CONVOLUTION_WEIGHTS, _CONVOLUTION_BIASES, _CONVOLUTION_PACKED, _CONVOLUTION_INT8 = 1, 2, 3, 4
_PACKING_KIND, _HALVES = 2, 3
_POOLING_KIND, _MAXIMUM = 7, 0
_BINARY_ACTIVATION = 2
_FLOAT = 1
_DTYPES = {_FLOAT: "float32", 3: "int32", 4: "uint8", 9: "int32", 10: "bool"}


@dataclass(frozen=True)
class Op:
    """`largest_weights` has the magnitude of each output channel's, for a convolution in floats."""

    name: str
    type: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    declared: Declared | None = None
    largest_weights: np.ndarray | None = None
    is_int8: bool = False
    has_half_weights: bool = False
    is_max_pool: bool = False
    ends_in_relu: bool = False


def read_ops(path: Path) -> list[Op]:
    flatbuffers = require("flatbuffers", "flatbuffers", "Reading an .mnn file")
    with reading(path):
        content = path.read_bytes()
    try:
        net = _Table(flatbuffers.Table(content, struct.unpack_from("<I", content)[0]))
        names = net.texts(_NET_TENSOR_NAMES)
        return [_op(table, names) for table in net.tables(_NET_OPS)]
    # The flatbuffers library has no verifier: a bad offset shows as any of these.
    except (struct.error, ValueError, TypeError, LookupError, OverflowError):
        raise UsageError(f"cannot read {path}: it is truncated, damaged, or not an MNN model") from None


def _op(table: _Table, names: list[str]) -> Op:
    type = table.number(_OP_TYPE, "<i")
    inputs, outputs = (tuple(names[i] for i in table.array(at, "<i4") if i >= 0) for at in (_OP_INPUTS, _OP_OUTPUTS))
    name = table.text(_OP_NAME) or outputs[0]
    if type == INPUT:
        settings = table.table(_OP_SETTINGS)
        dims = [int(n) if n > 0 else None for n in settings.array(_INPUT_DIMS, "<i4")]
        dtype = _DTYPES.get(settings.number(_INPUT_TYPE, "<i", _FLOAT))
        return Op(name, type, inputs, outputs, declared=Declared(dims if settings.has(_INPUT_DIMS) else None, dtype))
    if type in (CONVOLUTION, DEPTHWISE):
        settings = table.table(_OP_SETTINGS)
        weights, biases = (settings.array(at, "<f4") for at in (_CONVOLUTION_WEIGHTS, _CONVOLUTION_BIASES))
        largest = np.abs(weights.reshape(len(biases), -1)).max(1) if weights.size else None
        packing = settings.has(_CONVOLUTION_PACKED) and settings.table(_CONVOLUTION_PACKED).number(_PACKING_KIND, "<i")
        return Op(name, type, inputs, outputs, None, largest, settings.has(_CONVOLUTION_INT8), packing == _HALVES)
    if type == BINARY:
        return Op(
            name, type, inputs, outputs, ends_in_relu=bool(table.table(_OP_SETTINGS).number(_BINARY_ACTIVATION, "<i"))
        )
    is_max_pool = type == POOLING and table.table(_OP_SETTINGS).number(_POOLING_KIND, "<b") == _MAXIMUM
    return Op(name, type, inputs, outputs, is_int8=type in _OLDER_INT8_CONVOLUTIONS, is_max_pool=is_max_pool)


class _Table:
    """Fields by their places."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def has(self, field: int) -> bool:
        return bool(self._offset(field))

    def number(self, field: int, layout: str, default: int = 0) -> int:
        return struct.unpack_from(layout, self._table.Bytes, self._place(field))[0] if self.has(field) else default

    def array(self, field: int, dtype: str) -> np.ndarray:
        places = self._places(field)
        return np.frombuffer(self._table.Bytes, dtype, len(places), places.start)

    def text(self, field: int) -> str:
        return self._table.String(self._place(field)).decode() if self.has(field) else ""

    def texts(self, field: int) -> list[str]:
        return [self._table.String(place).decode() for place in self._places(field)]

    def table(self, field: int) -> _Table:
        if not self.has(field):
            raise LookupError(field)
        return self._table_at(self._place(field))

    def tables(self, field: int) -> list[_Table]:
        return [self._table_at(place) for place in self._places(field)]

    def _table_at(self, place: int) -> _Table:
        return _Table(type(self._table)(self._table.Bytes, self._table.Indirect(place)))

    def _offset(self, field: int) -> int:
        return self._table.Offset(4 + 2 * field)

    def _place(self, field: int) -> int:
        return self._table.Pos + self._offset(field)

    def _places(self, field: int) -> range:
        """Of a vector's items, which all have four bytes here."""
        if not (offset := self._offset(field)):
            return range(0)
        start = self._table.Vector(offset)
        return range(start, start + 4 * self._table.VectorLen(offset), 4)
