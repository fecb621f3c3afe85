"""ONNX's convolutions, pools and resampling, as graph ops. One-dimensional ones get a height of 1."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from armbench.formats.onnx.importing.call import Call, Converter
from armbench.graph import ops
from armbench.graph.building import LENGTH_LIMIT, supported
from armbench.graph.graph import Node
from armbench.graph.ops import Pads, Pair

_GRIDS = ("half_pixel", "asymmetric", "align_corners")


def _planar(c: Call, x: Node) -> Node:
    supported(len(x.shape) in (3, 4), f"a window over {len(x.shape) - 2} dimensions")
    return c.reshape(x, (*x.shape[:2], *_pair(x.shape[2:], 1)))


def _restored(c: Call, y: Node) -> Node:
    return y if len(c.x.shape) == 4 else c.reshape(y, (*y.shape[:2], y.shape[3]))


def _pair(values: Sequence[int], filler: int) -> Pair:
    height, width = [filler] * (2 - len(values)) + list(values)
    return height, width


def _per_axis(c: Call, name: str, default: int) -> Pair:
    values = c.attribute(name, [])
    ops.expect(len(values) in (0, len(c.x.shape) - 2), f"{name}={values} does not fit an input of {c.x.shape}")
    return _pair(values, default)


def _padding(c: Call, same_totals: Sequence[int]) -> tuple[Pads, str]:
    """The padding and the auto_pad mode. `same_totals` is what SAME adds to each axis."""
    mode, given = c.choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"), c.attribute("pads", [])
    if mode in ("NOTSET", ""):
        half = len(c.x.shape) - 2
        ops.expect(len(given) in (0, 2 * half), f"pads={given} does not fit an input of {c.x.shape}")
        return tuple(zip(_pair(given[:half], 0), _pair(given[half:], 0), strict=True)), "NOTSET"
    supported(not any(given), "pads together with auto_pad")
    if mode == "VALID":
        return ops.NO_PADS, mode
    # The standard does not say what a total below zero means, and at -2 onnxruntime starts to skip pixels.
    supported(min(same_totals) >= -1, f"{mode} with strides that skip the edge")
    return _halved([max(total, 0) for total in same_totals], mode), mode


def _halved(totals: Sequence[int], mode: str) -> Pads:
    return tuple((n // 2, n - n // 2) if mode == "SAME_UPPER" else (n - n // 2, n // 2) for n in totals)


def _same_totals(x: Node, spans: Sequence[int], strides: Pair) -> list[int]:
    axes = zip(x.shape[2:], spans, strides, strict=True)
    return [(-(-length // stride) - 1) * stride + span - length for length, span, stride in axes]


def _kernel(c: Call) -> Node:
    weights = c.weight(1)
    c.choice("kernel_shape", list(weights.shape[2:]))
    return _planar(c, weights)


def _conv(c: Call) -> Node:
    x, weights = _planar(c, c.x), _kernel(c)
    strides, dilations = _per_axis(c, "strides", 1), _per_axis(c, "dilations", 1)
    spans = [dilation * (length - 1) + 1 for dilation, length in zip(dilations, weights.shape[2:], strict=True)]
    pads, _ = _padding(c, _same_totals(x, spans, strides))
    bias = [c.weight(2)] if c.has(2) else []
    return _restored(c, c.op(ops.Conv(strides, pads, c.attribute("group", 1), dilations), x, weights, *bias))


def _conv_transpose(c: Call) -> Node:
    groups = c.attribute("group", 1)
    x, weights = _planar(c, c.x), c.swap_channels(_kernel(c), groups)
    strides, extra, kernel = _per_axis(c, "strides", 1), _per_axis(c, "output_padding", 0), weights.shape[2:]
    supported(_per_axis(c, "dilations", 1) == (1, 1), "dilation")
    totals = [kernel[i] + extra[i] - strides[i] for i in (0, 1)]
    crops, mode = _padding(c, totals)
    if "output_shape" in c.unread:
        wanted = _per_axis(c, "output_shape", 1)
        totals = [totals[i] + x.shape[2 + i] * strides[i] - wanted[i] for i in (0, 1)]
        supported(min(totals) >= 0, "an output_shape beyond the kernel's reach")
        crops = _halved(totals, mode)
    kept = tuple((before, after - more) for (before, after), more in zip(crops, extra, strict=True))
    bias = [c.weight(2)] if c.has(2) else []
    return _restored(c, c.deconv(x, weights, bias, ops.Deconv(strides, kept, groups)))


def _pool(kind: Any, c: Call) -> Node:
    c.ignore("storage_order")  # of the indices, which are not imported
    x, kernel, strides = _planar(c, c.x), _per_axis(c, "kernel_shape", 1), _per_axis(c, "strides", 1)
    supported(_per_axis(c, "dilations", 1) == (1, 1), "dilation")
    declared, mode = _padding(c, _same_totals(x, kernel, strides))
    pads = ops.pads_rounding_up(x.shape[2:], kernel, strides, declared) if c.attribute("ceil_mode", 0) else declared
    counts = [ops.window_counts(x.shape, kernel, strides, p) for p in (pads, declared)] if mode != "NOTSET" else []
    supported(len(set(counts)) < 2, "ceil_mode together with auto_pad")
    counted = declared if c.attribute("count_include_pad", 0) else ops.NO_PADS
    return _restored(c, c.op(ops.Pool(kind, kernel, strides, pads, counted), x))


def _global_pool(kind: Any, c: Call) -> Node:
    shape = c.x.shape
    whole = ops.Pool(kind, (shape[2], shape[3])) if len(shape) == 4 else ops.Reduce(kind, tuple(range(2, len(shape))))
    return c.op(whole, c.x)


def _resize(c: Call) -> Node:
    """Works out where ONNX samples each axis, then finds the graph's Resize that samples the same places."""
    x, old_style = c.x, c.opset < 11
    mode = c.choice("mode", "nearest", "linear", "bilinear").removeprefix("bi")
    grid = "asymmetric" if old_style else c.choice("coordinate_transformation_mode", *_GRIDS, "pytorch_half_pixel")
    rounding = c.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    c.ignore("cubic_coeff_a", "extrapolation_value")  # of modes that are refused above
    for name, default in (("antialias", 0), ("exclude_outside", 0), ("keep_aspect_ratio_policy", "stretch")):
        c.choice(name, default)
    samples = {}
    for axis, (new, scale) in _new_lengths(c).items():
        positions = _positions(grid, x.shape[axis], new, scale)
        if mode == "nearest":
            positions = _rounded(positions, ("floor" if scale >= 1 else "ceil") if old_style else rounding)
        samples[axis] = positions.clip(0, x.shape[axis] - 1)
    # onnxruntime copies a tensor that keeps its shape, even where its scales are not quite 1.
    changed = {axis for axis, found in samples.items() if not np.array_equal(found, np.arange(x.shape[axis]))}
    supported(not changed or any(len(samples[a]) != x.shape[a] for a in changed), "a scale that changes no size")
    if not changed:
        return x
    for order, back in (((0, 1, 2, 3), (0, 1, 2, 3)), (ops.TO_NCHW, ops.TO_NHWC)):
        if len(x.shape) == 4 and changed <= set(order[2:]):
            wanted = [(x.shape[axis], samples.get(axis, np.arange(x.shape[axis]))) for axis in order[2:]]
            if resize := _matching_resize(mode, wanted):
                return c.transpose(c.op(resize, c.transpose(x, order)), back)
    supported(mode == "nearest", "linear resampling of these axes by these scales")
    for axis in sorted(changed):
        x = c.take(x, samples[axis], axis)
    return x


def _new_lengths(c: Call) -> dict[int, tuple[int, np.float32]]:
    """The new length and the scale of each axis, in float32 as runtimes work them out."""
    shape = c.x.shape
    axes = [c.axis(axis) for axis in c.attribute("axes", range(len(shape)))]
    if sizes := c.setting("sizes", 3):
        found = {axis: (n, np.float32(n) / np.float32(shape[axis])) for axis, n in zip(axes, sizes, strict=True)}
    else:
        scales = np.array(c.setting("scales", 1 if c.opset < 11 else 2, []), np.float32)
        found = {axis: (int(s * np.float32(shape[axis])), s) for axis, s in zip(axes, scales, strict=True)}
    supported(
        max(shape) <= LENGTH_LIMIT and all(1 <= n <= LENGTH_LIMIT for n, _ in found.values()),
        f"a size outside 1 to {LENGTH_LIMIT}",
    )
    return found


def _positions(grid: str, old: int, new: int, scale: np.float32) -> np.ndarray:
    index = np.arange(new, dtype=np.float32)
    if grid == "asymmetric" or (grid == "pytorch_half_pixel" and new == 1):
        return index / scale
    return index * (old - 1) / max(new - 1, 1) if grid == "align_corners" else (index + 0.5) / scale - 0.5


def _rounded(positions: np.ndarray, rounding: str) -> np.ndarray:
    half = 0.5 if rounding.startswith("round") else 0
    return np.floor(positions + half) if rounding in ("floor", "round_prefer_ceil") else np.ceil(positions - half)


def _matching_resize(mode: Any, wanted: list[tuple[int, np.ndarray]]) -> ops.Resize | None:
    """`wanted` is the old length and the places to sample, for the height and for the width."""
    grid: Any
    for grid in _GRIDS:
        resize = ops.Resize((len(wanted[0][1]), len(wanted[1][1])), mode, grid)
        places = resize.nearest if mode == "nearest" else resize.positions
        if all(np.allclose(places(old, len(at)).clip(0, old - 1), at, rtol=5e-7, atol=1e-6) for old, at in wanted):
            return resize
    return None


CONVERTERS: dict[str, Converter] = {
    "AveragePool": partial(_pool, "mean"),
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "GlobalAveragePool": partial(_global_pool, "mean"),
    "GlobalMaxPool": partial(_global_pool, "max"),
    "MaxPool": partial(_pool, "max"),
    "Resize": _resize,
    "Upsample": _resize,
}
