"""CNTK's learnable parameters, and their initial values."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.ops import Shape
from armbench.support.errors import UsageError


@dataclass(eq=False)
class Parameter:
    """`dims` are CNTK's, which keeps kernels and vectors as matrices. So the first use decides the stored shape."""

    name: str
    dims: Shape
    init: str
    scale: float
    value: float
    seed: tuple[int, ...]
    rate: float
    node: Node | None = None

    def __post_init__(self) -> None:
        if self.init != "fixedvalue":
            self._distribution()

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    def shaped(self, shape: Shape) -> Node:
        ops.expect(math.prod(shape) == self.size, f"{self.name} is {list(self.dims)}, but is used as {shape}")
        if self.node is None:
            key = repr((self.dims, self.init, self.scale, self.value, self.seed))
            initial = ops.Constant(shape, lambda: self._values(shape), lambda: key, "synthetic", f"{self.name}.npy")
            self.node = Node(initial)
        return self.node if self.node.shape == shape else Node(ops.Reshape(shape), (self.node,))

    def _distribution(self) -> tuple[str, float]:
        fan_out, fan_in = self.dims[0], math.prod(self.dims[1:])
        known = {
            "uniform": ("uniform", 0.05),
            "gaussian": ("normal", 0.2 / math.sqrt(fan_in)),
            "xavier": ("uniform", math.sqrt(3 / fan_in)),
            "heuniform": ("uniform", math.sqrt(6 / fan_in)),
            "glorotuniform": ("uniform", math.sqrt(6 / (fan_in + fan_out))),
            "henormal": ("normal", math.sqrt(2 / fan_in)),
            "glorotnormal": ("normal", math.sqrt(2 / (fan_in + fan_out))),
            "zero": ("uniform", 0.0),
        }
        if self.init not in known:
            raise UsageError(f"init = {self.init} is not supported; use fixedValue, {', '.join(known)}")
        return known[self.init]

    def _values(self, shape: Shape) -> np.ndarray:
        if self.init == "fixedvalue":
            return np.full(shape, self.value, np.float32)
        (kind, width), random = self._distribution(), np.random.default_rng(self.seed)
        unit = (
            random.standard_normal(shape, np.float32) if kind == "normal" else random.random(shape, np.float32) * 2 - 1
        )
        return unit * np.float32(width * self.scale)
