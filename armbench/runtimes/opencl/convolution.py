"""The launches of convolutions, deconvolutions and dense layers."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from armbench.graph import ops
from armbench.graph.ops import Shape
from armbench.runtimes.opencl.choices import Choice
from armbench.runtimes.opencl.device import evened
from armbench.runtimes.opencl.fusion import IDENTITY, Activation
from armbench.runtimes.opencl.movement import packed, reshaped
from armbench.runtimes.opencl.operators import corner, map_sizes, window
from armbench.runtimes.opencl.plan import Arguments, Plan
from armbench.runtimes.opencl.tensor import Tensor, natural
from armbench.runtimes.opencl.weights import Piece, Weights, arranged, in_panels, on_device, parts

# Intermediate matrices are made in bands of at most this many floats: on a CPU, so that they stay in cache.
CPU_BAND, GPU_BAND = 1 << 20, 1 << 23


@dataclass(frozen=True)
class Output:
    """Where a layer's sums go, channels last, and what happens to them on the way."""

    y: Tensor
    bias: Tensor | None = None
    residual: Tensor | None = None
    activation: Activation = IDENTITY

    @property
    def pixels(self) -> int:
        return self.y.size // self.y.shape[1]

    @property
    def arguments(self) -> Arguments:
        y, activation = self.y, self.activation
        places = {"y": y, "y_offset": y.offset, "y_pitch": y.strides[3 if len(y.shape) == 4 else 0]}
        sums = {"bias": self.bias, "residual": self.residual, "channels": y.shape[1]}
        return places | sums | {"a": activation.a, "b": activation.b}


@dataclass(frozen=True)
class Convolver:
    """Lowers layers by one choice of method and tile."""

    plan: Plan
    choice: Choice

    def lower(self, op: ops.Op, x: Tensor, w: Weights, out: Output) -> None:
        if isinstance(op, ops.Deconv):
            self._deconvolution(op, packed(self.plan, x), w, out)
        elif not isinstance(op, ops.Conv):
            self._dense(x, w, out)
        elif self.choice.method in ("pointwise", "dense"):
            self._products(packed(self.plan, x), arranged(self.plan, w, (1, *w.shape[:2]), (0, 1, 2)), out)
        elif self.choice.method == "direct":
            self._direct(op, x, w, out)
        else:
            methods = {"gemm": self._gemm, "winograd": self._winograd, "depthwise": self._depthwise}
            methods[self.choice.method](op, packed(self.plan, x), w, out)

    def _dense(self, x: Tensor, w: Weights, out: Output) -> None:
        """The weights' columns are reordered to suit the input, which stays as it is."""
        order = (0, *(axis for axis in x.order if axis))
        w = arranged(self.plan, w, (1, w.shape[0], *x.shape[1:]), (0, *(axis + 1 for axis in order)))
        self._products(packed(self.plan, x, order), w, out)

    def _products(self, x: Tensor, w: Weights, out: Output) -> None:
        """Each row of `x` times the weights, (1, outputs, *inputs)."""
        depth, choice = math.prod(w.shape[2:]), self.choice
        if choice.method != "dense":
            sizes = {"depth": depth, "x_pitch": depth, "first_pixel": 0, "rows": out.pixels}
            self._multiply("gemm", x, in_panels(self.plan, w, choice.columns), out, out.pixels, sizes)
            return
        for piece in in_panels(self.plan, w, 1):
            items = (out.pixels, math.ceil(len(piece.outputs) / choice.rows))
            sizes = {"samples": out.pixels, "first_channel": piece.outputs.start, "outputs": len(piece.outputs)}
            self._launch("dense", items, out, {"x": x, "w": piece.tensor, "depth": depth, **sizes})

    def _direct(self, op: ops.Conv, x: Tensor, w: Weights, out: Output) -> None:
        x = packed(self.plan, x) if op.pads == ops.NO_PADS else self._bordered(x, op.pads)
        _, depth, taps_y, taps_x = w.shape
        image, _, row, pixel = x.strides
        run = taps_x if op.groups == 1 and op.dilations[1] == 1 else 1  # Taps that lie side by side in memory.
        sizes = {"pixels": out.pixels, "out_h": out.y.shape[2], "out_w": out.y.shape[3], "depth": depth * run}
        sizes |= {"image_pitch": image, "row_pitch": row * op.strides[0], "pixel_pitch": pixel * op.strides[1]}
        sizes |= {"taps_y": taps_y, "tap_y_pitch": row * op.dilations[0]}
        sizes |= {"taps_x": taps_x // run, "tap_x_pitch": pixel * op.dilations[1]}
        self._multiply("direct", x, self._window_panels(w, op.groups), out, out.pixels, sizes, depth)

    def _bordered(self, x: Tensor, pads: ops.Pads) -> Tensor:
        images, channels, in_h, in_w = x.shape
        y = Tensor.empty((images, channels, in_h + sum(pads[0]), in_w + sum(pads[1])))
        arguments: Arguments = {"x": x, "y": y, "x_offset": x.offset, "images": images, "channels": channels}
        arguments |= zip(("image_pitch", "channel_pitch", "row_pitch", "pixel_pitch"), x.strides, strict=True)
        self.plan.launch("border", (y.shape[3], y.shape[2], images), arguments | map_sizes(x, y) | corner(pads))
        return y

    def _gemm(self, op: ops.Conv, x: Tensor, w: Weights, out: Output) -> None:
        pieces, depth = self._window_panels(w, op.groups), math.prod(w.shape[1:])
        geometry = window(x, out.y, w.shape[2:], op.strides, op.pads) | {"groups": op.groups, "depth": w.shape[1]}
        geometry |= {"dilation_y": op.dilations[0], "dilation_x": op.dilations[1]}
        for band in self._bands(out.pixels, op.groups * depth):
            windows = Tensor.empty((len(band), op.groups * depth))
            arguments = {"x": x, "y": windows, "first_pixel": band.start, "pixels": len(band)}
            self.plan.launch("im2col", (w.shape[2], len(band), op.groups), arguments | geometry)
            sizes = {"depth": depth, "x_pitch": op.groups * depth, "first_pixel": band.start, "rows": len(band)}
            self._multiply("gemm", windows, pieces, out, len(band), sizes, depth)

    def _winograd(self, op: ops.Conv, x: Tensor, w: Weights, out: Output) -> None:
        assert isinstance(w, np.ndarray)
        plan, width = self.plan, self.plan.device.width
        images, outputs, out_h, out_w = out.y.shape
        channels, tiles_y, tiles_x = x.shape[1], math.ceil(out_h / 4), math.ceil(out_w / 4)
        pieces = in_panels(plan, _winograd_weights(w), self.choice.columns)
        in_pitch, out_pitch = (math.ceil(count / width) * width for count in (channels, outputs))
        for band in self._bands(images * tiles_y * tiles_x, 36 * (in_pitch + out_pitch + 32)):
            tiles = {"first_tile": band.start, "tiles": len(band), "tiles_y": tiles_y, "tiles_x": tiles_x}
            # A cache line between the 36 matrices keeps them from all falling in one cache set.
            in_step, out_step = (len(band) * pitch + 16 for pitch in (in_pitch, out_pitch))
            before = Tensor.empty((36, in_step))
            after = Tensor(Tensor.empty((36, out_step)).buffer, (len(band), outputs), (out_pitch, 1))

            arguments: Arguments = {"x": x, "y": before, "pitch": in_pitch, "step": in_step, "channels": channels}
            arguments |= {"in_h": x.shape[2], "in_w": x.shape[3], **corner(op.pads), **tiles}
            plan.launch("winograd_input", (in_pitch // width, len(band)), arguments)

            sizes = {"depth": channels, "x_pitch": in_pitch, "first_pixel": 0, "rows": len(band)}
            self._multiply("gemm", before, pieces, Output(after), len(band), sizes, in_step, out_step)

            arguments = {"x": after, "pitch": out_pitch, "step": out_step, "out_h": out_h, "out_w": out_w}
            arguments |= tiles | out.arguments
            plan.launch("winograd_output", (out_pitch // width, len(band)), arguments, ACTIVATION=out.activation.macro)

    def _depthwise(self, op: ops.Conv, x: Tensor, w: Weights, out: Output) -> None:
        plan, (images, channels, out_h, out_w) = self.plan, out.y.shape
        if channels > op.groups:  # Each input channel is repeated for each of its outputs.
            split = reshaped(plan, x, (images, op.groups, 1, *x.shape[2:]))
            repeated = split.broadcast((images, op.groups, channels // op.groups, *x.shape[2:]))
            shape = (images, channels, *x.shape[2:])
            x = Tensor.over(packed(plan, repeated, (0, 3, 4, 1, 2)).buffer, shape, natural(shape))
        sizes = window(x, out.y, w.shape[2:], op.strides, op.pads)
        defines = {"KERNEL_W": sizes.pop("kernel_w"), "STRIDE_X": sizes.pop("stride_x"), "DILATION_X": op.dilations[1]}
        items = (math.ceil(channels / self.choice.width), math.ceil(out_w / self.choice.rows), images * out_h)
        taps = on_device(plan, arranged(plan, w, w.shape, (1, 2, 3, 0)))
        sizes |= {"lines": images * out_h, "dilation_y": op.dilations[0]}
        self._launch("depthwise", items, out, {"x": x, "w": taps, **sizes}, **defines)

    def _deconvolution(self, op: ops.Deconv, x: Tensor, w: Weights, out: Output) -> None:
        sizes = {"pixels": out.pixels, "depth": w.shape[1], **window(x, out.y, w.shape[2:], op.strides, op.crops)}
        self._multiply("deconvolution", x, self._window_panels(w, 1), out, out.pixels, sizes)

    def _window_panels(self, w: Weights, groups: int) -> list[Piece]:
        by_group = (groups, w.shape[0] // groups, *w.shape[1:])
        return in_panels(self.plan, arranged(self.plan, w, by_group, (0, 1, 3, 4, 2)), self.choice.columns)

    def _bands(self, rows: int, row_size: int) -> list[range]:
        """Every band reads all the weights, so a band is never tiny unless the largest buffer is."""
        most = max((CPU_BAND if self.plan.device.is_cpu else GPU_BAND) // row_size, 96)
        whole_tiles = math.ceil(evened(rows, most) / self.choice.rows) * self.choice.rows
        return parts(rows, max(min(whole_tiles, self.plan.capacity // row_size), 1))

    def _multiply(
        self,
        kernel: str,
        x: Tensor,
        pieces: list[Piece],
        out: Output,
        rows: int,
        sizes: Arguments,
        x_step: int = 0,
        y_step: int = 0,
    ) -> None:
        """Launch one of the kernels that are built on tile.cl, for each piece of the weights."""
        choice, y_step = self.choice, y_step or pieces[-1].outputs.stop
        defines = {"VECTORS": choice.vectors, "ON_CPU": int(self.plan.device.is_cpu)}
        for piece in pieces:
            groups, columns, group = len(piece.groups), len(piece.outputs), piece.groups.start
            arguments = {"x": x, "x_offset": group * x_step, "x_step": x_step, "y_step": y_step, "w": piece.tensor}
            arguments |= {"groups": groups, "columns": columns, "first_channel": group * y_step + piece.outputs.start}
            items = (math.ceil(columns / choice.columns), math.ceil(rows / choice.rows), groups)
            self._launch(kernel, items, out, arguments | sizes, **defines)

    def _launch(self, kernel: str, items: Shape, out: Output, arguments: Arguments, **defines: int) -> None:
        tile = {"WIDTH": self.choice.width, "ROWS": self.choice.rows, "ACTIVATION": out.activation.macro}
        self.plan.launch(kernel, items, arguments | out.arguments, self.choice.group, **tile, **defines)


def _winograd_weights(w: np.ndarray) -> np.ndarray:
    """(out, in, 3, 3) to (36, out, in): each filter as a polynomial, evaluated at winograd.cl's points."""
    points = np.array([0, 1, -1, 2, -2]) / math.sqrt(2)
    scales = np.prod(points[:, None] - points + np.eye(5), axis=1)
    transform = np.vstack([np.vander(points, 3, increasing=True) / scales[:, None], [0, 0, 1]])
    return (np.kron(transform, transform).astype(np.float32) @ w.reshape(-1, 9).T).reshape(36, *w.shape[:2])
