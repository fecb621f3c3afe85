"""How a layer with weights is computed: its method, tile and work-group, and the defaults for each kind of device."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.runtimes.opencl.device import DeviceTraits, Width
from armbench.runtimes.opencl.fusion import Layer, fuse
from armbench.runtimes.opencl.patterns import runnable
from armbench.support.errors import UsageError

Method = Literal["direct", "gemm", "winograd", "pointwise", "depthwise", "separable", "dense", "deconvolution"]
_NOT_IN_KEYS = ("method", "scale")
HINTS = ("default", "direct", "gemm", "winograd")
GroupSize = Annotated[int, Meta(ge=1, le=4096)]
# As many sums as leave registers for a row of weights: AVX2 has 16, and NEON and AVX-512 have 32.
CPU_TILES = {4: ((5, 4), (8, 2)), 8: ((6, 2), (4, 3), (8, 1)), 16: ((6, 4), (5, 5), (8, 3), (8, 2), (8, 1))}
CPU_SUMS = {width: max(rows * vectors for rows, vectors in tiles) for width, tiles in CPU_TILES.items()}
MOST_SEPARABLE_OUTPUTS = 80  # With more, the depthwise layer is too small a part to gain from.
LARGEST_PANEL = 200 * 1024  # floats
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
    """A layer with weights, and the method that was asked of it.

    `depthwise` is the layer before it, where that is a depthwise convolution which nothing else reads.
    """

    node: Node
    hint: str
    constant_weights: bool
    half_products: bool
    depthwise: Node | None

    @property
    def key(self) -> str:
        """The same for all layers that one choice suits."""
        nodes = (self.depthwise, self.node) if self.depthwise and "separable" in self.methods else (self.node,)
        return " ".join((*map(_described, nodes), "/".join(self.methods))).replace(", ", ",")

    @property
    def methods(self) -> tuple[Method, ...]:
        """The methods that may be used, with the usual default first."""
        op, (x, w, *_) = self.node.op, self.node.inputs
        if isinstance(op, ops.Deconv):
            return ("deconvolution",)
        if isinstance(op, ops.MatMul):
            return ("gemm",)
        few = self.pixels < 4
        if not isinstance(op, ops.Conv):
            return ("dense",) if few else ("gemm",)
        if _is_depthwise(self.node):
            return ("depthwise",)
        simple = op.strides == op.dilations == (1, 1) and op.groups == 1
        if simple and w.shape[2:] == (1, 1) and op.pads == ops.NO_PADS:
            joins = self.depthwise and self.outputs <= MOST_SEPARABLE_OUTPUTS
            return ("dense",) if few else ("pointwise", "separable") if joins else ("pointwise",)
        if self.hint in ("direct", "gemm"):
            return ("direct",) if self.hint == "direct" else ("gemm",)
        if not (simple and w.shape[2:] == (3, 3) and self.constant_weights):
            return ("direct", "gemm")
        if self.hint == "winograd":
            return ("winograd",)
        if self.half_products:  # Winograd's are always in floats, so it must be asked for.
            return ("direct", "gemm")
        # Winograd's weights are four times as large and its transforms are not free, so both need spreading.
        pays = self.tiles >= 12 and min(x.shape[1], w.shape[0]) >= 16
        return ("winograd", "direct", "gemm") if pays else ("direct", "winograd", "gemm")

    @property
    def pixels(self) -> int:
        return self.node.size // self.node.shape[1]

    @property
    def outputs(self) -> int:
        """The columns of each matrix of weights."""
        op, shape = self.node.op, self.node.shape
        return shape[-1] if isinstance(op, ops.MatMul) else shape[1] // getattr(op, "groups", 1)

    def _depth(self, method: Method) -> int:
        """The rows of each matrix of weights."""
        w = self.node.inputs[1].shape
        if isinstance(self.node.op, ops.MatMul):
            return w[-2]
        return w[1] if method == "winograd" else math.prod(w[1:])

    @property
    def tiles(self) -> int:
        images, _, height, width = self.node.shape
        return images * math.ceil(height / 4) * math.ceil(width / 4)

    def accepts(self, choice: Choice) -> bool:
        return choice.method in self.methods and (choice.method != "deconvolution" or choice.rows == 1)

    def default(self, device: DeviceTraits, method: Method | None = None) -> Choice:
        if "separable" in self.methods and method in (None, "separable") and (joined := self._in_one_panel(device)):
            return joined
        method = method or self.methods[0]
        if method == "dense":
            return Choice(method, 8, 1, device.width, (4, 4)) if device.is_cpu else Choice(method, 2, 1, 4, (1, 32))
        if method == "depthwise":
            return Choice(method, 7, 8, device.width, (256, 16)) if device.is_cpu else Choice(method, 2, 1, 4, (8, 8))
        if not device.is_cpu:
            return Choice(method, 1 if method == "deconvolution" else 4, 1, 4, (4, 16))
        rows, vectors = self._cpu_tile(method, device.width)
        return self.with_tile(method, 1 if method == "deconvolution" else rows, vectors, device.width)

    def _in_one_panel(self, device: DeviceTraits) -> Choice | None:
        """The separable method, if a tile can hold all the outputs: each panel would repeat the depthwise layer."""
        if device.is_cpu and device.width == 8:  # AVX2 has too few registers for both layers' sums.
            return None
        vectors = math.ceil(self.outputs / device.width)
        counts, sums = ((7, 5, 3), CPU_SUMS[device.width]) if device.is_cpu else ((2, 1), 8)
        rows = next((rows for rows in counts if rows * vectors <= sums), None)
        return Choice("separable", rows, vectors, device.width, (1, 16 if device.is_cpu else 64)) if rows else None

    def _cpu_tile(self, method: Method, width: Width) -> tuple[int, int]:
        """A panel costs its vectors and another load of the inputs, and half as much again if it is past the cache."""

        def cost(tile: tuple[int, int]) -> float:
            _, vectors = tile
            spills = self._depth(method) * vectors * width > LARGEST_PANEL
            return math.ceil(self.outputs / (vectors * width)) * (vectors + 1) * (1.5 if spills else 1)

        return min(CPU_TILES[width], key=cost)

    def with_tile(self, method: Method, rows: int, vectors: int, width: Width) -> Choice:
        """A CPU's choice: each work-group's weights stay in cache while its pixels pass by."""
        depth = self._depth(method)
        return Choice(method, rows, vectors, width, (min(max(L2_FLOATS // (depth * vectors * width), 1), 16), 16))


def _described(node: Node) -> str:
    op, (x, w, *_) = node.op, node.inputs
    window = " ".join(f"{name}={value}" for name, value in vars(op).items() if name not in _NOT_IN_KEYS)
    return f"{type(op).__name__} {x.shape} {w.shape} {window}"


def _is_depthwise(node: Node) -> bool:
    return isinstance(node.op, ops.Conv) and node.op.groups > 1 and node.inputs[1].shape[1] == 1


def problems_in(graph: Graph, method: str | None, device: DeviceTraits) -> list[Problem]:
    """The problems of a graph as it was written."""
    graph = runnable(graph)
    return problems_of(graph, fuse(graph), method, device)


def problems_of(graph: Graph, layers: dict[Node, Layer], method: str | None, device: DeviceTraits) -> list[Problem]:
    """`method` overrides each convolution's own hint."""
    if method not in (None, *HINTS):
        raise UsageError(f"there is no convolution method '{method}': choose from {', '.join(HINTS)}")
    varying = {*layers, *graph.inputs.values()}

    def problem(node: Node) -> Problem:
        x, w, *_ = node.inputs
        before = layers.get(x)
        depthwise = before.node if before and _is_depthwise(before.node) and not before.residual else None
        hint = method or getattr(node.op, "method", "default")
        return Problem(node, hint, w not in varying, device.half_products, depthwise if graph.uses[x] == 1 else None)

    return [problem(layer.node) for layer in layers.values() if layer.has_weights]
