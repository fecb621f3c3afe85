"""QuantizeLinear and DequantizeLinear, as Quantize ops that keep the file's own scales, and packed weights."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from armbench.formats.onnx.importing.call import DTYPES, Call, Converter, Value
from armbench.formats.onnx.importing.folding import fold
from armbench.graph import ops
from armbench.graph.building import supported
from armbench.graph.graph import Node, constant

_STORAGE = ("int8", "uint8", "int16", "uint16", "int32")


def _grid(c: Call, storage: Any) -> ops.Quantize:
    c.choice("block_size", 0)
    supported(storage in _STORAGE, f"quantising to {storage}")
    scales, axis = c.array(1).ravel(), c.attribute("axis", 1)
    zeros = c.array(2).ravel() if c.has(2) else np.zeros(len(scales), int)
    axis = c.axis(axis, len(c.shape(0))) if len(scales) > 1 else 0
    return ops.Quantize(storage, tuple(scales.tolist()), tuple(zeros.tolist()), axis)


def _scale_and_zero(grid: ops.Quantize, x: Node) -> list[Node]:
    return [constant(numbers) for numbers in grid.along_axis(len(x.shape), np.float32)]


def _quantize(c: Call) -> Node:
    """The integers drop out of the graph when all that reads them is a DequantizeLinear."""
    c.ignore("saturate")  # for 8-bit floats
    c.choice("precision", 0, TensorProto.FLOAT)
    declared = c.attribute("output_dtype", 0) or TensorProto.UINT8
    grid = _grid(c, c.array(2).dtype.name if c.has(2) else DTYPES.get(declared, TensorProto.DataType.Name(declared)))
    real = c.op(grid, c.cast(c.x, ops.FLOAT))
    scale, zero = _scale_and_zero(grid, real)
    steps = c.cast(c.binary("add", c.unary("round", c.binary("div", real, scale)), zero), grid.storage)
    c.tensors.real_values[steps] = real
    return steps


def _dequantize(c: Call) -> Value:
    c.choice("output_dtype", 0, TensorProto.FLOAT, TensorProto.FLOAT16)
    if not c.is_computed(0):
        return _stored(c)
    grid, real = _grid(c, c.x.dtype), c.tensors.real_values.get(c.x)
    if real and real.op == grid:
        return real
    scale, zero = _scale_and_zero(grid, c.x)
    return c.op(grid, c.binary("mul", c.binary("sub", c.cast(c.x, ops.FLOAT), zero), scale))


def _stored(c: Call) -> Value:
    """Weights in blocks, or in a type that no writer has, become plain floats."""
    steps, scales = c.array(0), c.array(1)
    if steps.dtype.name not in _STORAGE or c.unread.get("block_size") or not (scales > 0).all():
        c.ignore("axis", "block_size")
        return fold(c)[0]
    grid = _grid(c, steps.dtype.name)
    return c.op(grid, c.tensors.weight(c.proto.input[0], steps.shape, lambda: grid.values(steps.astype(np.float32))))


def _matmul_n_bits(c: Call) -> Node:
    """Each row of weights is in blocks, which have a scale and a zero point each. They become plain floats."""
    c.ignore("accuracy_level")  # the least precision that the kernel may compute in
    rows, columns, block, bits = (
        c.attribute("N"),
        c.attribute("K"),
        c.attribute("block_size"),
        c.choice("bits", 4, 2, 8),
    )
    supported(not c.has(4), "a list of each weight's block")
    blocks = -(-columns // block)
    packed, scales = c.array(1).reshape(rows, blocks, block * bits // 8), c.array(2).reshape(rows, blocks, 1)
    zeros = c.array(3).reshape(rows, -1) if c.has(3) else np.full((rows, blocks), 1 << bits - 1, np.float32)
    zeros = (_unpacked(zeros, bits)[:, :blocks] if zeros.dtype == np.uint8 else zeros).reshape(scales.shape)

    def load() -> np.ndarray:
        return ((_unpacked(packed, bits) - zeros) * scales).reshape(rows, -1)[:, :columns]

    weights = c.tensors.weight(c.proto.input[1], (rows, columns), load)
    product = c.matmul(c.x, c.transpose(weights, (1, 0)))
    return c.binary("add", product, c.input(5)) if c.has(5) else product


def _unpacked(packed: np.ndarray, bits: int) -> np.ndarray:
    """Along the last axis. A byte has its first value in its lowest bits."""
    values = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
    return values.reshape(*packed.shape[:-1], -1).astype(np.float32)


# Operators from outside the standard, by their domains and names.
EXTENSIONS: dict[tuple[str, str], Converter] = {("com.microsoft", "MatMulNBits"): _matmul_n_bits}
CONVERTERS: dict[str, Converter] = {"DequantizeLinear": _dequantize, "QuantizeLinear": _quantize}
