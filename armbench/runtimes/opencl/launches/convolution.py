"""The launches of each method of convolution, and of deconvolution."""

from __future__ import annotations

import math

import numpy as np

from armbench.graph import ops
from armbench.runtimes.opencl.launches.movement import packed, pixels_of
from armbench.runtimes.opencl.launches.operators import corner, window
from armbench.runtimes.opencl.launches.tiling import Output, Tiler
from armbench.runtimes.opencl.launches.weights import Piece, Weights, arranged, in_panels
from armbench.runtimes.opencl.plan import matrix
from armbench.runtimes.opencl.tensor import Tensor, plain


def direct(tiler: Tiler, op: ops.Conv, x: Tensor, w: Weights, out: Output) -> None:
    plan, (_, channels, _, kernel_w) = tiler.plan, w.shape
    # A picture's few planes are read as they are. A GPU does better from a copy, with a pixel's numbers together.
    if plan.device.is_cpu and op.groups == 1 and channels <= 4 and x.is_packed(plain(x.shape)):
        x, planes, depth = packed(plan, x, plain(x.shape)), channels, 1
        pieces = in_panels(plan, arranged(plan, w, (1, *w.shape), (0, 1, 2, 3, 4)), tiler.choice.columns)
    else:
        x, planes, depth = x if x.strides[1] == 1 and x.dtype == plan.device.real else packed(plan, x), 1, channels
        pieces = _window_panels(tiler, w, op.groups)
    in_runs = x.strides[3] * op.dilations[1] == depth
    sizes = window(x, out.shape, w.shape[2:], op.strides, op.pads)
    sizes |= zip(("image_pitch", "plane_pitch", "row_pitch", "pixel_pitch"), x.strides, strict=True)
    sizes |= {"dilation_y": op.dilations[0], "dilation_x": op.dilations[1], "pixels": out.pixels}
    sizes |= {"planes": planes, "run": kernel_w if in_runs else 1, "depth": depth, "zeros": plan.zeros(depth)}
    sizes |= {"is_padded": int(op.pads != ops.NO_PADS)}
    tiler.multiply("direct", x, pieces, out, out.pixels, sizes, depth)


def gemm(tiler: Tiler, op: ops.Conv, x: Tensor, w: Weights, out: Output) -> None:
    plan, pieces, depth = tiler.plan, _window_panels(tiler, w, op.groups), math.prod(w.shape[1:])
    source = window(x, out.shape, w.shape[2:], op.strides, op.pads) | {"groups": op.groups, "depth": w.shape[1]}
    source |= {"x": packed(plan, x), "dilation_y": op.dilations[0], "dilation_x": op.dilations[1]}
    for band in tiler.bands(out.pixels, op.groups * depth):
        windows = plan.empty((op.groups, len(band), depth), (1, 0, 2))
        arguments = source | {"y": windows, "first_pixel": band.start, "pixels": len(band)}
        plan.launch("im2col", (w.shape[2], len(band), op.groups), arguments)
        tiler.product(windows, pieces, out, band.start)


def winograd(tiler: Tiler, op: ops.Conv, x: Tensor, w: Weights, out: Output) -> None:
    assert isinstance(w, np.ndarray)
    plan, width = tiler.plan, tiler.plan.device.width
    images, outputs, out_h, out_w = out.shape
    channels, tiles_y, tiles_x = x.shape[1], math.ceil(out_h / 4), math.ceil(out_w / 4)
    pieces = in_panels(plan, _winograd_weights(w), tiler.choice.columns, dtype=ops.FLOAT)
    source = matrix("x", pixels_of(plan, x)) | corner(op.pads)
    source |= {"in_h": x.shape[2], "in_w": x.shape[3], "channels": channels}
    in_pitch, out_pitch = (math.ceil(count / width) * width for count in (channels, outputs))
    for band in tiler.bands(images * tiles_y * tiles_x, 36 * (in_pitch + out_pitch + 32)):
        tiles = {"first_tile": band.start, "tiles": len(band), "tiles_y": tiles_y, "tiles_x": tiles_x}
        # A cache line between the 36 matrices keeps them from all falling in one cache set.
        in_step, out_step = (len(band) * pitch + 16 for pitch in (in_pitch, out_pitch))
        buffers = [Tensor.empty((36, step), None, ops.FLOAT).buffer for step in (in_step, out_step)]
        before = Tensor(buffers[0], (36, len(band), channels), (in_step, in_pitch, 1))
        after = Tensor(buffers[1], (len(band), outputs), (out_pitch, 1))

        arguments = source | tiles | {"y": before, "pitch": in_pitch, "step": in_step}
        plan.launch("winograd_input", (in_pitch // width, len(band)), arguments)

        tiler.product(before, pieces, Output(after.shape, after), y_step=out_step)

        arguments = {"x": after, "pitch": out_pitch, "step": out_step, "out_h": out_h, "out_w": out_w}
        arguments |= tiles | out.arguments | {"channels": outputs}
        plan.launch("winograd_output", (out_pitch // width, len(band)), arguments, {"ACTIVATION": out.activation.macro})


def deconvolution(tiler: Tiler, op: ops.Deconv, x: Tensor, w: Weights, out: Output) -> None:
    depth, pieces = w.shape[1], _window_panels(tiler, w, op.groups)
    sizes = {"pixels": out.pixels, "depth": depth, "x_pitch": x.shape[1]}
    sizes |= window(x, out.shape, w.shape[2:], op.strides, op.crops)
    tiler.multiply("deconvolution", packed(tiler.plan, x), pieces, out, out.pixels, sizes, depth)


def _window_panels(tiler: Tiler, w: Weights, groups: int) -> list[Piece]:
    by_group = (groups, w.shape[0] // groups, *w.shape[1:])
    return in_panels(tiler.plan, arranged(tiler.plan, w, by_group, (0, 1, 3, 4, 2)), tiler.choice.columns)


def _winograd_weights(w: np.ndarray) -> np.ndarray:
    """(out, in, 3, 3) to (36, out, in): each filter as a polynomial, evaluated at winograd.cl's points."""
    points = np.array([0, 1, -1, 2, -2]) / math.sqrt(2)
    scales = np.prod(points[:, None] - points + np.eye(5), axis=1)
    transform = np.vstack([np.vander(points, 3, increasing=True) / scales[:, None], [0, 0, 1]])
    return (np.kron(transform, transform).astype(np.float32) @ w.reshape(-1, 9).T).reshape(36, *w.shape[:2])
