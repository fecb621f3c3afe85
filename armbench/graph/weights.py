"""Making a network's weights: seeded synthetic values, and sharing by name."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.support.errors import UsageError

Role = Literal["weights", "bias", "mean", "variance", "scale", "values"]


class DimCheckMode(IntEnum):
    STRICT = 0
    PERMISSIVE = 1


@dataclass(frozen=True)
class Param:
    """Caffe's ParamSpec. A multiplier of None was not given, which counts as 1 but yields to any other user's."""

    name: str = ""
    share_mode: DimCheckMode = DimCheckMode.STRICT
    lr_mult: float | None = None
    decay_mult: float | None = None


class Weights:
    """The weights of one network while it is being built."""

    def __init__(self) -> None:
        self._owners: dict[str, Node] = {}
        self._params: dict[Node, Param] = {}
        self._powers: dict[Node, float] = {}
        self._seed = 0

    def add(self, weight: ops.Constant, param: Param | None = None) -> Node:
        """The node for a weight. Where `param` names an earlier weight, that one is used and `weight` is not."""
        if param is None:
            return Node(weight)
        owner = self._owners.get(param.name)
        if owner is None:
            owner = Node(weight)
            self._params[owner] = param
            if param.name:
                self._owners[param.name] = owner
            return owner
        self._params[owner] = _agreed(self._params[owner], param)
        if owner.shape == weight.shape:
            return owner
        problem = f"cannot share '{param.name}': it is {owner.shape}, and this layer needs {weight.shape}"
        ops.expect(owner.size == math.prod(weight.shape), problem)
        ops.expect(param.share_mode == DimCheckMode.PERMISSIVE, f"{problem} (PERMISSIVE would allow that)")
        return Node(ops.Reshape(weight.shape), (owner,))

    @property
    def multipliers(self) -> dict[Node, tuple[float, float]]:
        return {
            node: (1.0 if p.lr_mult is None else p.lr_mult, 1.0 if p.decay_mult is None else p.decay_mult)
            for node, p in self._params.items()
        }

    def set_power(self, node: Node, mean_square: float) -> None:
        """Say how large an input's values are, where they are not around 1."""
        self._powers[node] = mean_square

    def synthetic(
        self, role: Role, shape: ops.Shape, x: Node | None = None, fan_in: float = 1, file: str = ""
    ) -> ops.Constant:
        """Seeded values for a layer that reads `x`, scaled so that the layer's output is around 1.

        Signals then neither die nor saturate, however deep the network, so a fault in any layer reaches the output.
        """
        power = self._power(x) if x else 1.0
        centre, reach = {
            "weights": (0.0, math.sqrt(3 / (fan_in * power))),
            "bias": (0.0, 0.3),
            "mean": (0.0, 0.3 * math.sqrt(power)),
            "variance": (power, 0.4 * power),
            "scale": (1.0, 0.4),
            "values": (0.0, 1.0),
        }[role]
        self._seed += 1
        seed = self._seed

        def load() -> np.ndarray:
            values = np.random.default_rng(seed).random(shape, np.float32)
            values *= 2 * reach
            values += centre - reach
            return values

        return ops.Constant(shape, load, lambda: f"uniform:{seed}:{shape}:{centre}:{reach}", "synthetic", file)

    def _power(self, x: Node) -> float:
        """A rough mean square of the values of `x`, were all weights synthetic."""
        stack = [x]
        while stack:  # only as far back as what is known already, or a deep network would take quadratic time
            node = stack.pop()
            if node in self._powers:
                continue
            if unknown := [i for i in node.inputs if i not in self._powers]:
                stack += [node, *unknown]
            else:
                self._powers[node] = _output_power(node, [self._powers[i] for i in node.inputs])
        return min(max(self._powers[x], 1e-6), 1e6)


def _output_power(node: Node, powers: list[float]) -> float:
    match node.op:
        case ops.Input():
            return 1 / 3
        case ops.Constant() | ops.Conv() | ops.Deconv() | ops.Dense() | ops.BatchNorm():
            return 1.0
        case ops.Unary("clip", 0.0) if node.inputs[0].op == ops.Binary("add"):
            # A residual sum is mostly positive already where its shortcut is.
            terms = node.inputs[0].inputs
            return powers[0] if any(isinstance(x.op, ops.Unary | ops.Pool) for x in terms) else powers[0] / 2
        case ops.Unary("clip", 0.0) | ops.Unary("leaky_relu" | "gelu" | "hard_swish" | "elu") | ops.Binary("prelu"):
            return powers[0] / 2
        case ops.Unary("logistic" | "tanh"):
            return 1 / 3
        case ops.Pool("max", kernel) if kernel != (1, 1):
            return powers[0] * 1.5
        case ops.Binary("add" | "sub"):
            return sum(p for p, x in zip(powers, node.inputs, strict=True) if x.size == node.size)
        case ops.Binary("mul"):
            return powers[0] * powers[1]
        case ops.Concat():
            return sum(p * x.size for p, x in zip(powers, node.inputs, strict=True)) / node.size
    return powers[0]


def _agreed(owner: Param, user: Param) -> Param:
    """Caffe's rule: a multiplier that is given holds for every user, and two that are given must be equal."""
    for key in ("lr_mult", "decay_mult"):
        first, second = getattr(owner, key), getattr(user, key)
        if first is None:
            owner = replace(owner, **{key: second})
        elif second is not None and second != first:
            raise UsageError(f"the shared weight '{owner.name}' is given {key} {first:g} and then {second:g}")
    return owner
