"""The outline of an .mnn file, read without MNN. The numbers are places and codes in its FlatBuffers schema."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from armbench.formats.own_files import Declared
from armbench.support.errors import UsageError
from armbench.support.files import reading
from armbench.worker.flatbuffer import DAMAGE, Table

BINARY, CONSTANT, CONVOLUTION, DEPTHWISE, ELTWISE, INPUT, POOLING, UNARY = 7, 11, 12, 13, 22, 34, 47, 101
_OLDER_INT8_CONVOLUTIONS = (513, 515)
_NET_NOTE, _NET_OPS, _NET_TENSOR_NAMES = 0, 3, 7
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
    return read_outline(path)[0]


def read_outline(path: Path) -> tuple[list[Op], str]:
    """With the text that its converter was given as `--bizCode`."""
    with reading(path):
        content = path.read_bytes()
    try:
        net = Table(content)
        names = net.texts(_NET_TENSOR_NAMES)
        return [_op(table, names, content) for table in net.tables(_NET_OPS)], net.text(_NET_NOTE)
    except DAMAGE:
        raise UsageError(f"cannot read {path}: it is truncated, damaged, or not an MNN model") from None


def _op(table: Table, names: list[str], content: bytes) -> Op:
    inputs, outputs = (tuple(names[i] for i in table.numbers(at) if i >= 0) for at in (_OP_INPUTS, _OP_OUTPUTS))
    op = Op(table.text(_OP_NAME) or outputs[0], table.number(_OP_TYPE), inputs, outputs)
    if op.type == INPUT:
        return replace(op, name=outputs[0], declared=_declared(table.table(_OP_SETTINGS)))
    if op.type in (CONVOLUTION, DEPTHWISE):
        return _with_weights(op, table.table(_OP_SETTINGS), content)
    if op.type == BINARY:
        return replace(op, ends_in_relu=bool(table.table(_OP_SETTINGS).number(_BINARY_ACTIVATION)))
    if op.type == POOLING:
        return replace(op, is_max_pool=table.table(_OP_SETTINGS).number(_POOLING_KIND, "b") == _MAXIMUM)
    return replace(op, is_int8=op.type in _OLDER_INT8_CONVOLUTIONS)


def _declared(settings: Table) -> Declared:
    dims = [n if n > 0 else None for n in settings.numbers(_INPUT_DIMS)] if settings.has(_INPUT_DIMS) else None
    return Declared(dims, _DTYPES.get(settings.number(_INPUT_TYPE) or _FLOAT))


def _with_weights(op: Op, settings: Table, content: bytes) -> Op:
    weights, channels = settings.places(_CONVOLUTION_WEIGHTS, 4), len(settings.places(_CONVOLUTION_BIASES, 4))
    values = np.frombuffer(content, "<f4", len(weights), weights.start)
    packing = settings.has(_CONVOLUTION_PACKED) and settings.table(_CONVOLUTION_PACKED).number(_PACKING_KIND)
    return replace(
        op,
        largest_weights=np.abs(values.reshape(channels, -1)).max(1) if weights else None,
        is_int8=settings.has(_CONVOLUTION_INT8),
        has_half_weights=packing == _HALVES,
    )
