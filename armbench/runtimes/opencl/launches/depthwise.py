"""The launches of depthwise convolutions, alone or with the 1x1 convolution that follows."""

from __future__ import annotations

import math
from dataclasses import dataclass

from armbench.graph import ops
from armbench.graph.ops import Shape
from armbench.runtimes.opencl.fusion import Activation
from armbench.runtimes.opencl.launches.movement import packed, pixels_of, reshaped
from armbench.runtimes.opencl.launches.operators import window
from armbench.runtimes.opencl.launches.tiling import Output, Tiler
from armbench.runtimes.opencl.launches.weights import Weights, arranged, in_panels, on_device
from armbench.runtimes.opencl.plan import Arguments, Plan, matrix
from armbench.runtimes.opencl.tensor import Tensor, natural


@dataclass(frozen=True)
class Taps:
    """A depthwise convolution of `x`."""

    op: ops.Conv
    x: Tensor
    w: Weights


def depthwise(tiler: Tiler, taps: Taps, out: Output) -> None:
    arguments, defines = _for_kernel(tiler.plan, taps, out.shape)
    items = _items(tiler, out.shape)
    tiler.launch("depthwise", items, out, arguments | {"span": tiler.choice.columns}, **defines)


def separable(tiler: Tiler, taps: Taps, bias: Tensor | None, activation: Activation, w: Weights, out: Output) -> None:
    """`bias` and `activation` end the depthwise layer, and `w` is the next one's."""
    plan, choice = tiler.plan, tiler.choice
    arguments, defines = _for_kernel(plan, taps, out.shape)
    [piece] = in_panels(plan, arranged(plan, w, (1, *w.shape[:2]), (0, 1, 2)), choice.columns, whole=True)
    arguments |= {"tap_bias": bias, "tap_a": activation.a, "tap_b": activation.b}
    arguments |= {"panels": piece.tensor, "columns": out.shape[1]}
    defines |= {"VECTORS": choice.vectors, "TAP_ACTIVATION": activation.macro}
    tiler.launch("separable", _items(tiler, out.shape), out, arguments, **defines)


def _items(tiler: Tiler, y: Shape) -> Shape:
    images, channels, height, width = y
    return math.ceil(channels / tiler.choice.columns), math.ceil(width / tiler.choice.rows), images * height


def _for_kernel(plan: Plan, taps: Taps, y: Shape) -> tuple[Arguments, dict[str, object]]:
    """The arguments and definitions of taps.cl."""
    op, w, channels = taps.op, taps.w, taps.w.shape[0]
    x = taps.x if channels == op.groups else _repeated(plan, taps.x, channels // op.groups)
    sizes = window(x, y, w.shape[2:], op.strides, op.pads)
    defines = {"KERNEL_W": sizes.pop("kernel_w"), "STRIDE_X": sizes.pop("stride_x"), "DILATION_X": op.dilations[1]}
    sizes |= {"lines": y[0] * y[2], "dilation_y": op.dilations[0], "channels": channels}
    weights = on_device(plan, arranged(plan, w, w.shape, (1, 2, 3, 0)))
    return matrix("x", pixels_of(plan, x)) | sizes | {"taps": weights}, defines


def _repeated(plan: Plan, x: Tensor, times: int) -> Tensor:
    """Each channel, once for each of its outputs."""
    images, channels, *size = x.shape
    repeated = reshaped(plan, x, (images, channels, 1, *size)).broadcast((images, channels, times, *size))
    shape = (images, channels * times, *size)
    return Tensor.over(packed(plan, repeated, (0, 3, 4, 1, 2)).buffer, shape, natural(shape))
