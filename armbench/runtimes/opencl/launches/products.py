"""The launches of dense layers, 1x1 convolutions and products of two tensors."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from armbench.runtimes.opencl.launches.movement import merged, pixels_of
from armbench.runtimes.opencl.launches.tiling import Output, Tiler
from armbench.runtimes.opencl.launches.weights import Weights, arranged, in_panels
from armbench.runtimes.opencl.plan import matrix
from armbench.runtimes.opencl.tensor import Tensor, plain


def dense(tiler: Tiler, x: Tensor, w: Weights, out: Output) -> None:
    """The weights' columns are reordered to suit the input, which stays as it is."""
    inner = tuple(axis for axis in x.order if axis)
    w = arranged(tiler.plan, w, (1, w.shape[0], *x.shape[1:]), (0, 1, *(axis + 1 for axis in inner)))
    _each_row(tiler, merged(tiler.plan, x, (0,), inner), w, out)


def pointwise(tiler: Tiler, x: Tensor, w: Weights, out: Output) -> None:
    _each_row(tiler, pixels_of(tiler.plan, x), arranged(tiler.plan, w, (1, *w.shape[:2]), (0, 1, 2)), out)


def _each_row(tiler: Tiler, x: Tensor, w: Weights, out: Output) -> None:
    """Each row of `x` times the weights, (1, outputs, *inputs)."""
    choice = tiler.choice
    if choice.method != "dense":
        one_group = replace(x, shape=(1, *x.shape), strides=(0, *x.strides))
        tiler.product(one_group, in_panels(tiler.plan, w, choice.columns), out)
        return
    for piece in in_panels(tiler.plan, w, 1):
        items = (out.pixels, math.ceil(len(piece.outputs) / choice.rows))
        sizes = {"samples": out.pixels, "first_channel": piece.outputs.start, "outputs": len(piece.outputs)}
        tiler.launch("dense", items, out, matrix("x", x) | sizes | {"w": piece.tensor, "depth": x.shape[1]})


def matrices(tiler: Tiler, a: Tensor, b: Weights, scale: float, out: Output) -> None:
    """Each pair of matrices is a group, so the products lie side by side, as attention's heads do in the end."""
    plan, (*batch, rows, columns), depth = tiler.plan, out.shape, a.shape[-1]
    *leading, down, across = plain(out.shape)
    a = merged(plan, a.broadcast((*batch, rows, depth)), tuple(leading), (down,), (across,))
    if isinstance(b, Tensor):
        b = merged(plan, b.broadcast((*batch, depth, columns)), tuple(leading), (across,), (down,), dense_rows=False)
    else:
        b = np.broadcast_to(b, (*batch, depth, columns)).reshape(-1, depth, columns).swapaxes(1, 2)
    tiler.product(a, in_panels(plan, b, tiler.choice.columns, scale), out)
