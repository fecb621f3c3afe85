"""What the launches of all layers with weights share: a tile, and the way that its sums are finished."""

from __future__ import annotations

import math
from dataclasses import dataclass

from armbench.graph.ops import FLOAT, Shape
from armbench.runtimes.opencl.choices import Choice
from armbench.runtimes.opencl.device import evened
from armbench.runtimes.opencl.fusion import IDENTITY, Activation
from armbench.runtimes.opencl.launches.weights import Piece, parts
from armbench.runtimes.opencl.plan import Arguments, Plan, matrix
from armbench.runtimes.opencl.storage import C_NAMES, HALF
from armbench.runtimes.opencl.tensor import Tensor

# Intermediate matrices are made in bands of at most this many numbers: on a CPU, so that they stay in cache.
CPU_BAND, GPU_BAND = 1 << 20, 1 << 23


@dataclass(frozen=True)
class Output:
    """Where a layer's sums go, and what happens to them on the way. `y` and `residual` have a row for each pixel."""

    shape: Shape
    y: Tensor
    bias: Tensor | None = None
    residual: Tensor | None = None
    residual_last: bool = False
    activation: Activation = IDENTITY

    @property
    def pixels(self) -> int:
        return self.y.shape[0]

    @property
    def arguments(self) -> Arguments:
        arguments = matrix("y", self.y) | matrix("residual", self.residual) | {"residual_last": int(self.residual_last)}
        return arguments | {"bias": self.bias, "a": self.activation.a, "b": self.activation.b}


@dataclass(frozen=True)
class Tiler:
    """Launches kernels by one choice of tile and work-group."""

    plan: Plan
    choice: Choice

    def bands(self, rows: int, row_size: int) -> list[range]:
        """Every band reads all the weights, so a band is never tiny unless the largest buffer is."""
        most = max((CPU_BAND if self.plan.device.is_cpu else GPU_BAND) // row_size, 96)
        whole_tiles = math.ceil(evened(rows, most) / self.choice.rows) * self.choice.rows
        return parts(rows, max(min(whole_tiles, self.plan.capacity // row_size), 1))

    def product(self, x: Tensor, pieces: list[Piece], out: Output, first_pixel: int = 0, y_step: int = 0) -> None:
        """Each of the matrices in `x`, (groups, rows, depth), times its group of the weights."""
        _, rows, depth = x.shape
        sizes = {"rows": rows, "depth": depth, "x_pitch": x.strides[1], "first_pixel": first_pixel}
        self.multiply("gemm", x, pieces, out, rows, sizes, x.strides[0], y_step)

    def multiply(
        self,
        kernel: str,
        x: Tensor,
        pieces: list[Piece],
        out: Output,
        rows: int,
        sizes: Arguments,
        x_step: int,
        y_step: int = 0,
    ) -> None:
        """Launch a kernel that takes tile.cl's PANEL_ARGS, for each piece of the weights."""
        choice, y_step = self.choice, y_step or pieces[-1].outputs.stop
        in_half = self.plan.device.half_products and x.dtype == HALF
        self.plan.arithmetic.add(HALF if in_half else FLOAT)
        defines = {"VECTORS": choice.vectors, "HALF_PRODUCTS": int(in_half), "real": C_NAMES[x.dtype]}
        for piece in pieces:
            groups, columns, group = len(piece.groups), len(piece.outputs), piece.groups.start
            arguments = {"x": x, "x_offset": x.offset + group * x_step, "x_step": x_step, "y_step": y_step}
            arguments |= {"groups": groups, "columns": columns, "first_channel": group * y_step + piece.outputs.start}
            items = (math.ceil(columns / choice.columns), math.ceil(rows / choice.rows), groups)
            self.launch(kernel, items, out, arguments | sizes | {"w": piece.tensor}, **defines)

    def launch(self, kernel: str, items: Shape, out: Output, arguments: Arguments, **defines: object) -> None:
        tile = {"WIDTH": self.choice.width, "ROWS": self.choice.rows, "ACTIVATION": out.activation.macro}
        self.plan.launch(kernel, items, arguments | out.arguments, tile | defines, self.choice.group)
