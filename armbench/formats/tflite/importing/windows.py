"""TFLite's operators on feature maps, as graph ops."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from armbench.formats.tflite.file import schema
from armbench.formats.tflite.importing.call import Call, Converter
from armbench.graph import ops
from armbench.graph.building import LENGTH_LIMIT, supported
from armbench.graph.graph import Node
from armbench.graph.ops import Pads, Pair

PADDING_LIMIT = 1024  # beyond the input's own size

_CUSTOM_PADDINGS = {1: schema.Padding.SAME, 2: schema.Padding.VALID}  # the C API's numbers


def _strides(c: Call) -> Pair:
    return c.option("strideH"), c.option("strideW")


def _padding(mode: int, size: Sequence[int], spans: Sequence[int], strides: Pair) -> Pads:
    """SAME puts the odd pixel last."""
    supported(mode in (schema.Padding.SAME, schema.Padding.VALID), f"padding {mode}")
    ops.expect(min(strides) >= 1, f"strides {strides} must be at least 1")
    if mode == schema.Padding.VALID:
        return ops.NO_PADS
    axes = zip(size, spans, strides, strict=True)
    totals = [max((length - 1) // stride * stride + span - length, 0) for length, span, stride in axes]
    supported(max(totals) <= max(*size, PADDING_LIMIT), f"a window of {tuple(spans)} over {tuple(size)} pixels")
    return tuple((total // 2, total - total // 2) for total in totals)


def _bias(c: Call, index: int) -> list[Node]:
    return [c.weight(index)] if c.has(index) else []


def _conv(weight_axes: ops.Shape, c: Call) -> Node:
    x, weights = c.to_nchw(c.x), c.tensors.reordered(c.weight(1), weight_axes)
    strides, dilations = _strides(c), (c.option("dilationHFactor"), c.option("dilationWFactor"))
    spans = [dilation * (length - 1) + 1 for dilation, length in zip(dilations, weights.shape[2:], strict=True)]
    pads = _padding(c.option("padding"), x.shape[2:], spans, strides)
    groups = max(x.shape[1] // weights.shape[1], 1)
    return c.to_nhwc(c.op(ops.Conv(strides, pads, groups, dilations), x, weights, *_bias(c, 2)))


def _transpose_conv(c: Call) -> Node:
    _, height, width, _ = c.setting(0)
    return _scattered(c, c.input(2), _bias(c, 3), (height, width), _strides(c), c.option("padding"))


def _transpose_conv_with_bias(c: Call) -> Node:
    """MediaPipe's operator. Its options are a C structure, and XNNPACK takes its size from the file's own shapes."""
    padding, stride_w, stride_h = struct.unpack_from("<3i", c.operator.customOptions)
    supported(c.x.shape[1:] == tuple(c.declared(0).shape[1:]), "another size than the file's")
    _, height, width, _ = c.outputs[0].shape.tolist()
    return _scattered(c, c.x, _bias(c, 2), (height, width), (stride_h, stride_w), _CUSTOM_PADDINGS[padding])


def _scattered(c: Call, x: Node, bias: list[Node], size: Pair, strides: Pair, mode: int) -> Node:
    """The padding is that of the convolution from `size` back."""
    x, weights = c.to_nchw(x), c.to_nchw(c.weight(1))
    before = [pad[0] for pad in _padding(mode, size, weights.shape[2:], strides)]
    spare = [(x.shape[2 + i] - 1) * strides[i] + weights.shape[2 + i] - before[i] - size[i] for i in (0, 1)]
    return c.to_nhwc(c.deconv(x, weights, bias, ops.Deconv(strides, tuple(zip(before, spare, strict=True)))))


def _pool(kind: Any, c: Call) -> Node:
    x, kernel, strides = c.to_nchw(c.x), (c.option("filterHeight"), c.option("filterWidth")), _strides(c)
    pads = _padding(c.option("padding"), x.shape[2:], kernel, strides)
    if kind != "l2":
        return c.to_nhwc(c.op(ops.Pool(kind, kernel, strides, pads), x))
    return c.to_nhwc(c.unary("sqrt", c.op(ops.Pool("mean", kernel, strides, pads), c.binary("mul", x, x))))


def _local_response_norm(c: Call) -> Node:
    x, radius = c.to_nchw(c.x), c.option("radius")
    ops.expect(radius >= 0, f"a radius of {radius} must not be negative")
    norm = ops.LocalResponseNorm(min(radius, x.shape[1]), c.option("alpha"), c.option("beta"), c.option("bias"))
    return c.to_nhwc(c.op(norm, x))


def _new_size(c: Call) -> Pair:
    height, width = c.setting(1)
    supported(min(height, width) >= 1 and max(height, width) <= LENGTH_LIMIT, f"a size outside 1 to {LENGTH_LIMIT}")
    return height, width


def _resize_bilinear(c: Call) -> Node:
    corners, centres = c.option("alignCorners"), c.option("halfPixelCenters")
    supported(not (corners and centres), "aligning both corners and centres")
    grid: Any = "align_corners" if corners else "half_pixel" if centres else "asymmetric"
    return c.to_nhwc(c.op(ops.Resize(_new_size(c), "linear", grid), c.to_nchw(c.x)))


def _resize_nearest(c: Call) -> Node:
    """LiteRT picks pixels in float32, and so not always those that the graph's Resize picks."""
    x, size = c.to_nchw(c.x), _new_size(c)
    picked = [_nearest_pixels(c, old, new) for old, new in zip(x.shape[2:], size, strict=True)]
    grid: Any
    for grid in ("asymmetric", "half_pixel", "align_corners"):
        resize = ops.Resize(size, "nearest", grid)
        if all(np.array_equal(resize.nearest(x.shape[2 + i], size[i]), picked[i]) for i in (0, 1)):
            return c.to_nhwc(c.op(resize, x))
    return c.to_nhwc(c.take(c.take(x, picked[0], 2), picked[1], 3))


def _nearest_pixels(c: Call, old: int, new: int) -> np.ndarray:
    corners, offset = c.option("alignCorners"), 0.5 if c.option("halfPixelCenters") else 0
    scale = np.float32(old - 1) / np.float32(new - 1) if corners and new > 1 else np.float32(old) / np.float32(new)
    places = (np.arange(new, dtype=np.float32) + offset) * scale
    return np.minimum(np.floor(places.astype(float) + 0.5 * corners), old - 1).astype(int)


def _space_to_batch(c: Call) -> Node:
    """With BATCH_TO_SPACE_ND after a convolution, this is how TensorFlow writes a dilated one."""
    blocks, pads = c.setting(1), np.reshape(c.setting(2), (-1, 2)).tolist()
    count = len(blocks)
    x = c.op(ops.Pad(((0, 0), *map(tuple, pads), (0, 0))), c.x) if np.any(pads) else c.x
    batch, *lengths, depth = x.shape
    cells = [length // block for length, block in zip(lengths, blocks, strict=True)]
    split = c.reshape(x, (batch, *(n for pair in zip(cells, blocks, strict=True) for n in pair), depth))
    moved = c.transpose(split, (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), 2 * count + 1))
    return c.reshape(moved, (batch * int(np.prod(blocks)), *cells, depth))


def _batch_to_space(c: Call) -> Node:
    blocks, crops = c.setting(1), np.reshape(c.setting(2), (-1, 2)).tolist()
    count, (batches, *cells, depth) = len(blocks), c.x.shape
    batch = batches // int(np.prod(blocks))
    pairs = (axis for i in range(count) for axis in (count + 1 + i, i))
    moved = c.transpose(c.reshape(c.x, (*blocks, batch, *cells, depth)), (count, *pairs, 2 * count + 1))
    y = c.reshape(moved, (batch, *(n * block for n, block in zip(cells, blocks, strict=True)), depth))
    for axis, (before, after) in enumerate(crops, 1):
        y = c.take(y, range(before, y.shape[axis] - after), axis)
    return y


CONVERTERS: dict[str, Converter] = {
    "AVERAGE_POOL_2D": partial(_pool, "mean"),
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "CONV_2D": partial(_conv, ops.TO_NCHW),
    "Convolution2DTransposeBias": _transpose_conv_with_bias,
    "DEPTH_TO_SPACE": lambda c: c.to_nhwc(c.depth_to_space(c.to_nchw(c.x), c.option("blockSize"))),
    "DEPTHWISE_CONV_2D": partial(_conv, (3, 0, 1, 2)),
    "L2_POOL_2D": partial(_pool, "l2"),
    "LOCAL_RESPONSE_NORMALIZATION": _local_response_norm,
    "MAX_POOL_2D": partial(_pool, "max"),
    "RESIZE_BILINEAR": _resize_bilinear,
    "RESIZE_NEAREST_NEIGHBOR": _resize_nearest,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "SPACE_TO_DEPTH": lambda c: c.to_nhwc(c.space_to_depth(c.to_nchw(c.x), c.option("blockSize"))),
    "TRANSPOSE_CONV": _transpose_conv,
}
