"""How a layer with weights is computed: its method, tile and work-group, and the defaults for each kind of device."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.runtimes.opencl.device import Device, Width
from armbench.runtimes.opencl.fusion import Layer, fuse
from armbench.runtimes.opencl.runnable import runnable
from armbench.support.errors import UsageError

Method = Literal["direct", "gemm", "winograd", "pointwise", "depthwise", "dense", "deconvolution"]
HINTS = ("default", "direct", "gemm", "winograd")
GroupSize = Annotated[int, Meta(ge=1, le=4096)]
L2_FLOATS = 48 * 1024  # What can be counted on to stay in a core's second-level cache.


class Choice(Struct, frozen=True, forbid_unknown_fields=True):
    """Each work-item makes `rows` pixels (a dense layer's outputs) by `vectors` vectors of `width` channels.

    `group` is the most work-items in a group, along channels and along pixels.
    """

    method: Method
    rows: Annotated[int, Meta(ge=1, le=16)]
    vectors: Annotated[int, Meta(ge=1, le=8)]
    width: Width
    group: tuple[GroupSize, GroupSize]

    @property
    def columns(self) -> int:
        return self.vectors * self.width


@dataclass(frozen=True)
class Problem:
    """A layer with weights, and the method that was asked of it."""

    node: Node
    hint: str
    constant_weights: bool = True

    @property
    def key(self) -> str:
        """The same for all layers that one choice suits."""
        op, (x, w, *_) = self.node.op, self.node.inputs
        window = " ".join(f"{name}={value}" for name, value in vars(op).items() if name != "method")
        return f"{type(op).__name__} {x.shape} {w.shape} {window} {'/'.join(self.methods)}".replace(", ", ",")

    @property
    def methods(self) -> tuple[Method, ...]:
        """The methods that may be used, with the default first."""
        op, (x, w, *_) = self.node.op, self.node.inputs
        if isinstance(op, ops.Deconv):
            return ("deconvolution",)
        few = self.pixels < 4
        if not isinstance(op, ops.Conv):
            return ("dense",) if few else ("gemm",)
        if op.groups > 1 and w.shape[1] == 1:
            return ("depthwise",)
        simple = op.strides == op.dilations == (1, 1) and op.groups == 1
        if simple and w.shape[2:] == (1, 1) and op.pads == ops.NO_PADS:
            return ("dense",) if few else ("pointwise",)
        if self.hint in ("direct", "gemm"):
            return ("direct",) if self.hint == "direct" else ("gemm",)
        if not (simple and w.shape[2:] == (3, 3) and self.constant_weights):
            return ("direct", "gemm")
        if self.hint == "winograd":
            return ("winograd",)
        # Winograd's weights are four times as large and its transforms are not free, so both need spreading.
        pays = self.tiles >= 12 and min(x.shape[1], w.shape[0]) >= 16
        return ("winograd", "direct", "gemm") if pays else ("direct", "winograd", "gemm")

    @property
    def pixels(self) -> int:
        return self.node.size // self.node.shape[1]

    @property
    def tiles(self) -> int:
        images, _, height, width = self.node.shape
        return images * math.ceil(height / 4) * math.ceil(width / 4)

    def accepts(self, choice: Choice) -> bool:
        return choice.method in self.methods and (choice.method != "deconvolution" or choice.rows == 1)

    def default(self, device: Device, method: Method | None = None) -> Choice:
        method = method or self.methods[0]
        if method == "dense":
            return Choice(method, 8, 1, device.width, (4, 4)) if device.is_cpu else Choice(method, 2, 1, 4, (1, 32))
        if method == "depthwise":
            return Choice(method, 7, 1, device.width, (256, 16)) if device.is_cpu else Choice(method, 2, 1, 4, (8, 8))
        if not device.is_cpu:
            return Choice(method, 1 if method == "deconvolution" else 4, 1, 4, (4, 16))
        # As many sums as leave registers for a row of weights: AVX2 has 16, and NEON and AVX-512 have 32.
        outputs = self.node.shape[1] // getattr(self.node.op, "groups", 1)
        vectors = 2 if device.width == 8 or outputs <= 2 * device.width else 4
        rows = 1 if method == "deconvolution" else 5 if device.width == 4 else 6
        return self.with_tile(method, rows, vectors, device.width)

    def with_tile(self, method: Method, rows: int, vectors: int, width: Width) -> Choice:
        """A CPU's choice: each work-group's weights stay in cache while its pixels pass by."""
        w = self.node.inputs[1].shape
        depth = w[1] if method == "winograd" else math.prod(w[1:])
        return Choice(method, rows, vectors, width, (min(max(L2_FLOATS // (depth * vectors * width), 1), 16), 16))


def problems_in(graph: Graph, method: str | None) -> list[Problem]:
    """The problems of a graph as it was written."""
    graph = runnable(graph)
    return problems_of(graph, fuse(graph), method)


def problems_of(graph: Graph, layers: dict[Node, Layer], method: str | None) -> list[Problem]:
    """`method` overrides each convolution's own hint."""
    if method not in (None, *HINTS):
        raise UsageError(f"there is no convolution method '{method}': choose from {', '.join(HINTS)}")
    varying = {*layers, *graph.inputs.values()}
    nodes = [layer.node for layer in layers.values() if layer.has_weights]
    return [Problem(n, method or getattr(n.op, "method", "default"), n.inputs[1] not in varying) for n in nodes]
