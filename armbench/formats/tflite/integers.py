"""Turns float operators into 8-bit ones, wherever a quantised file gave the scales of their operands and result.

The writer leaves a QUANTIZE, from floats to floats with a `grid`, at each place where the file rounds. An operator
with no exact 8-bit kernel stays float, between a DEQUANTIZE and a QUANTIZE. No scale is ever chosen here.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from armbench.formats.tflite.file import Operator, Tensor
from armbench.graph.ops import FLOAT, Quantize
from armbench.graph.portable import EIGHT_BITS

# It makes no difference whether rounding comes before or after these.
_SELECTING = {
    *("CONCATENATION", "DEPTH_TO_SPACE", "GATHER", "MAX_POOL_2D", "MAXIMUM", "MINIMUM", "PAD", "RELU", "RELU6"),
    *("RESHAPE", "RESIZE_NEAREST_NEIGHBOR", "SLICE", "SPACE_TO_DEPTH", "STRIDED_SLICE", "TRANSPOSE"),
}
_NEW_VALUES = {"MAXIMUM", "MINIMUM", "RELU6"}  # which may give a bound that is not on their input's grid
_WEIGHTED = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}  # the outputs' axis


def with_integers(operators: list[Operator], outputs: Iterable[Tensor], float_padding: bool = False) -> list[Operator]:
    if not any(operator.kind == "QUANTIZE" for operator in operators):
        return operators
    return _Conversion(operators, list(outputs), _lone_pads(operators) if float_padding else set()).operators


def _lone_pads(operators: list[Operator]) -> set[Tensor]:
    """The tensors that a PAD makes, unless a plain convolution is their only reader."""
    padded = [operator.output for operator in operators if operator.kind == "PAD"]
    return {y for y in padded if [reader.kind for reader in operators if y in reader.inputs] != ["CONV_2D"]}


def _floats(operator: Operator) -> list[Tensor]:
    return [tensor for tensor in operator.inputs if tensor.dtype == FLOAT]


def _storage(operators: list[Operator]) -> str:
    """Only the older, unsigned kernels take weights with a zero point, and only the signed ones several scales."""
    grids = [operator.inputs[1].grid for operator in operators if operator.kind in _WEIGHTED]
    signed = [grid.stored_as("int8") for grid in grids if grid and grid.storage in EIGHT_BITS]
    return "uint8" if any(len(grid.scales) == 1 and grid.zero_points[0] for grid in signed) else "int8"


class _Conversion:
    def __init__(self, operators: list[Operator], outputs: list[Tensor], padded_in_floats: set[Tensor]) -> None:
        self.operators: list[Operator] = []
        self._padded_in_floats = padded_in_floats
        self._storage = _storage(operators)
        self._only_as_steps: set[Tensor] = set()
        self._steps: dict[Tensor, Tensor] = {}  # the integers that stand for a float tensor
        self._rounded: dict[tuple[object, ...], Tensor] = {}
        self._fates = self._find_fates(operators, outputs)
        for operator in operators:
            self._convert(operator)
        self._dequantise(outputs)

    def _find_fates(self, operators: list[Operator], outputs: list[Tensor]) -> dict[Tensor, Quantize]:
        """The grid that a tensor ends up on, where all that read it agree."""
        wishes: dict[Tensor, set[Quantize | None]] = defaultdict(set, {tensor: {None} for tensor in outputs})
        fates: dict[Tensor, Quantize] = {}
        for operator in reversed(operators):
            y = operator.output
            if len(wishes[y]) == 1 and (agreed := wishes[y].pop()):
                fates[y] = agreed
            if operator.kind == "QUANTIZE":
                wish = self._own_grid(y)
            else:
                wish = fates.get(y) if operator.kind in _SELECTING else None
            for x in operator.inputs:
                wishes[x].add(wish)
        return fates

    def _own_grid(self, tensor: Tensor) -> Quantize | None:
        if tensor in self._steps:
            return self._steps[tensor].grid
        eight_bits = tensor.grid and tensor.grid.storage in EIGHT_BITS
        return tensor.grid.stored_as(self._storage) if tensor.grid and eight_bits else None

    def _convert(self, operator: Operator) -> None:
        y, operands = operator.output, _floats(operator)
        if operator.kind == "QUANTIZE":
            grid = self._own_grid(y)
            assert grid
            self._steps[y] = self._on_grid(operands[0], grid, y.name)
        elif y in self._padded_in_floats and (grids := self._grids(operator)):
            self._dequantise(operands)
            self.operators.append(operator)
            self._steps[y] = self._on_grid(y, grids[-1], y.name)
            return
        elif grids := self._grids(operator):
            *given, result = grids
            on_grid = iter([self._on_grid(x, grid, x.name) for x, grid in zip(operands, given, strict=True)])
            inputs = tuple(next(on_grid) if x.dtype == FLOAT else x for x in operator.inputs)
            self._steps[y] = Tensor(y.name, y.shape, result.storage, grid=result)
            self.operators.append(replace(operator, inputs=inputs, output=self._steps[y]))
        else:
            self._dequantise(operands)
            self.operators.append(operator)
            return
        self._only_as_steps.add(y)

    def _grids(self, operator: Operator) -> list[Quantize] | None:
        """The grid of each float operand and then of the result, if there is an 8-bit kernel for them."""
        kind, operands, fate = operator.kind, _floats(operator), self._fates.get(operator.output)
        own = [grid if grid and len(grid.scales) == 1 else None for grid in map(self._own_grid, operands)]
        known = [grid for grid in own if grid]
        if kind in _SELECTING and known:
            unchanged = len(set(own)) == 1 and kind not in _NEW_VALUES
            common = known[0] if unchanged else fate
            return [common] * (len(own) + 1) if common else None
        if not fate:
            return None
        if kind in _WEIGHTED:
            return self._weighted(operator, fate)
        has_kernel = kind in ("ADD", "SUB", "MUL") or (kind == "BATCH_MATMUL" and self._storage == "int8")
        has_kernel |= kind == "LOGISTIC" and fate.stored_as("uint8") == Quantize("uint8", (1 / 256,), (0,))
        return [*known, fate] if has_kernel and known == own else None

    def _weighted(self, operator: Operator, fate: Quantize) -> list[Quantize] | None:
        first = -1 if operator.kind == "TRANSPOSE_CONV" else 1  # which takes its weights before its input
        x, weights = _floats(operator)[:2][::first]
        bias, given, stored = _floats(operator)[2:], self._own_grid(x), self._own_grid(weights)
        if not (given and stored and len(given.scales) == 1 and all(tensor.load for tensor in (weights, *bias))):
            return None
        count = len(stored.scales)
        if count > 1 and (self._storage == "uint8" or stored.axis != _WEIGHTED[operator.kind]):
            return None
        products = np.float32(given.scales[0]) * np.array(stored.scales, np.float32)
        if (self._storage == "int8" and any(stored.zero_points)) or not products.all():
            return None
        sums = Quantize("int32", tuple(products.tolist()), (0,) * count)
        return [*[given, stored][::first], *[sums] * len(bias), fate]

    def _on_grid(self, x: Tensor, grid: Quantize, name: str) -> Tensor:
        source = self._steps.get(x, x)
        if source.dtype != FLOAT and source.grid == grid:
            return source
        key = x.load or x, x.shape, grid
        if key not in self._rounded:
            load = x.load
            steps = load and (lambda: grid.steps(load().astype(np.float64)))
            self._rounded[key] = Tensor(name, x.shape, grid.storage, steps, grid)
            if not load:
                self.operators.append(Operator("QUANTIZE", (source,), self._rounded[key]))
        return self._rounded[key]

    def _dequantise(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if tensor in self._only_as_steps:
                self._only_as_steps.remove(tensor)
                self.operators.append(Operator("DEQUANTIZE", (self._steps[tensor],), tensor))
