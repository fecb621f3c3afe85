"""The tensors whose values a TFLite file stores: plain, FP16, quantised or sparse."""

from __future__ import annotations

import hashlib
import math
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from armbench.formats.tflite.file import schema
from armbench.formats.tflite.importing.source import TfliteFile, dtype_of, is_quantised, listed, name_of
from armbench.graph import ops
from armbench.graph.building import file_weight, supported
from armbench.graph.graph import Node, constant
from armbench.graph.ops import Shape

NUMBERS = {"bool", "float16", "float32", "float64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))}
SPARSE_LIMIT = 1 << 28  # values in a sparse tensor, which a few bytes can claim

_GRID_TYPES = {"int4": "int8", **{name: name for name in ("int8", "uint8", "int16", "uint16", "int32")}}


def grid_of(tensor: Any) -> ops.Quantize | None:
    """The rounding that a tensor's type and scales make. An int64 bias has steps too fine to matter."""
    storage: Any = _GRID_TYPES.get(dtype_of(tensor))
    return ops.Quantize(storage, *_scales(tensor)) if storage and is_quantised(tensor) else None


def _scales(tensor: Any) -> tuple[tuple[float, ...], tuple[int, ...], int]:
    """The scales, their zero points and their axis. Early converters gave a bias the axis of its weights."""
    parameters = tensor.quantization
    scales, zero_points = listed(parameters.scale), listed(parameters.zeroPoint) or [0]
    axis = parameters.quantizedDimension if len(scales) > 1 and len(listed(tensor.shape)) > 1 else 0
    return tuple(scales), tuple(zero_points * len(scales) if len(zero_points) == 1 else zero_points), axis


def stored_node(source: TfliteFile, tensor: Any, number: int) -> Node:
    """A node for a stored tensor. Weights of every type give float32 values, when they are asked for."""
    data, dtype, shape = source.stored_bytes(tensor), dtype_of(tensor), tuple(listed(tensor.shape))
    quantised = is_quantised(tensor)
    supported(not (tensor.quantization and tensor.quantization.detailsType), "quantisation by blocks")
    supported(dtype in NUMBERS or (dtype == "int4" and quantised), f"the {dtype} tensor '{name_of(tensor)}'")
    size, bits = math.prod(shape), 4 if dtype == "int4" else 8 * np.dtype(dtype).itemsize
    if tensor.sparsity:
        supported(size <= SPARSE_LIMIT, f"a sparse tensor of shape {shape}")
    else:
        ops.expect(0 <= size * bits <= 8 * len(data), f"{len(data)} bytes cannot hold the tensor {shape} of {dtype}")
    if not quantised and "float" not in dtype:
        return constant(_values(data, tensor), dtype)
    # The scales are checked as the steps of any type would be.
    grid = ops.Quantize("int32", *_scales(tensor)) if quantised else None
    if grid:
        grid.output_shape(shape)

    def load() -> np.ndarray:
        with source.reporting_damage(), np.errstate(all="ignore"):
            values = np.asarray(_values(data, tensor), np.float32)
            return grid.values(values) if grid else values

    @cache
    def fingerprint() -> str:
        """Of the bytes as they are stored, which spares every run the work of widening them."""
        with source.reporting_damage():
            digest = hashlib.sha256(load().tobytes() if tensor.sparsity else data.data)
        digest.update(repr((dtype, grid)).encode())
        return digest.hexdigest()

    weight: Any = file_weight(source.path.stem, f"{name_of(tensor)}_{number}", shape, load).op
    return Node(replace(weight, fingerprint=fingerprint))


def _values(data: np.ndarray, tensor: Any) -> np.ndarray:
    dtype, shape = dtype_of(tensor), tuple(listed(tensor.shape))
    if dtype == "int4":  # two to a byte, the first in its low half
        flat = (np.stack([data << 4, data], axis=-1).view(np.int8) >> 4).ravel()
    else:
        flat = np.frombuffer(data, dtype, len(data) // np.dtype(dtype).itemsize)
    return _dense(flat, shape, tensor.sparsity) if tensor.sparsity else flat[: math.prod(shape)].reshape(shape)


def _dense(values: np.ndarray, shape: Shape, sparsity: Any) -> np.ndarray:
    """A sparse tensor is a tree, with a level for each axis and then one for each axis of a block.

    A level lists the children of each entry of the level above, or else all of them are there.
    """
    order, blocked = listed(sparsity.traversalOrder), listed(sparsity.blockMap)
    indices: list[np.ndarray] = []  # for each level so far, the index of every entry
    count = 1
    for level in sparsity.dimMetadata:
        if level.format == schema.DimensionType.DENSE:
            if not 0 < count * level.denseSize <= math.prod(shape):
                raise ValueError
            children, own = np.full(count, level.denseSize), np.tile(np.arange(level.denseSize), count)
        else:
            children, own = np.diff(level.arraySegments.values.astype(np.int64)), level.arrayIndices.values
            if children.min() < 0 or children.sum() != len(own):
                raise ValueError
        indices, count = [*(np.repeat(above, children) for above in indices), own.astype(np.int64)], len(own)

    position = [indices[order.index(axis)] for axis in range(len(shape))]
    for number, axis in enumerate(blocked, len(shape)):
        within = order.index(number)
        position[axis] = position[axis] * sparsity.dimMetadata[within].denseSize + indices[within]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(position)] = values[:count]
    return dense
