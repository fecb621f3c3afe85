"""What each kind of arithmetic must cost a model: the reference, run with that arithmetic's rounding."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from armbench.graph import ops, reference
from armbench.graph.graph import Graph, Node, ends_in_softmax
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import optimise
from armbench.results.record import Config

F32_STEP, F16_STEP = 2.0**-23, 2.0**-10  # between one number and the next, relative to their size
F16_LARGEST, F16_LEAST_NORMAL = 65504, 2.0**-14
ENOUGH_VALUES, MOST_DRAWS = 10, 8
HUGE_OPERAND = 1 << 24  # values. Doubling such a weight could exhaust a small machine, and would gain little
# Runtimes get these right only to one step of the number 1.
_APPROXIMATED = ("logistic", "tanh", "gelu", "gelu_tanh", "erf", "elu", "softplus")


@dataclass
class _Run:
    """What one rounded run shares. `ranges` are the lowest and highest that calibration saw of each node."""

    draw: int
    random: np.random.Generator
    ranges: dict[Node, tuple[float, float]]

    def landing(self, exact: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """The first draw rounds to the nearest. Later ones make errors of the same size, in either direction."""
        return np.where(_noise(exact, self) < 0, 2 * exact - nearest, nearest) if self.draw else nearest


Rounding = Callable[[Node, list[np.ndarray], _Run], np.ndarray]


def exact(graph: Graph, inputs: Arrays) -> Arrays:
    """In float64."""

    def step(node: Node, *operands: np.ndarray, real: type) -> np.ndarray:
        if not node.inputs:
            return reference.compute(node, real=np.float32 if node.size > HUGE_OPERAND else real)
        if any(x.dtype == np.float32 for x in operands):
            operands = tuple(x.astype(np.float32, copy=False) if _is_real(x) else x for x in operands)
        return reference.compute(node, *operands, real=real)

    return reference.evaluate(graph, inputs, np.float64, step)


def rounded(graph: Graph, inputs: Arrays, arithmetic: Arithmetic, calibration: Iterable[Arrays] = ()) -> list[Arrays]:
    """One or more draws, on the graph as runtimes get it, whose merged layers are rounded once.

    int8 takes its ranges from `calibration`, or else from this input's own values, which is quicker and kinder.
    """
    graph = optimise(graph)
    ranges = _ranges(graph, calibration)

    def step(run: _Run, node: Node, *operands: np.ndarray, real: type) -> np.ndarray:
        with np.errstate(all="ignore"):
            return arithmetic.rounding(node, list(operands), run) if node.inputs else reference.compute(node)

    draws = range(draws_for(node.size for node in graph.outputs.values()))
    runs = [_Run(draw, np.random.default_rng(draw), ranges) for draw in draws]
    return [reference.evaluate(graph, inputs, np.float32, functools.partial(step, run)) for run in runs]


def draws_for(sizes: Iterable[int]) -> int:
    """In one draw, the error of an output with few values can be tiny by chance."""
    return min(math.ceil(ENOUGH_VALUES / max(min(sizes), 1)), MOST_DRAWS)


def _ranges(graph: Graph, calibration: Iterable[Arrays]) -> dict[Node, tuple[float, float]]:
    ranges: dict[Node, tuple[float, float]] = {}
    for inputs in calibration:
        for node, value in reference.values(graph, inputs):
            if _is_real(value) and not _is_weight(node):
                low, high = ranges.get(node, (0, 0))
                ranges[node] = float(value.min(initial=low)), float(value.max(initial=high))
    return ranges


def _in_f32(node: Node, operands: list[np.ndarray], run: _Run) -> np.ndarray:
    """NumPy's own order of additions is one of many, and its functions are more exact than a runtime's."""
    value = reference.compute(node, *operands)
    if not _is_real(value) or isinstance(node.op, ops.Movement):
        return value
    approximated = isinstance(node.op, ops.Unary) and node.op.kind in _APPROXIMATED
    size = np.abs(value) < 1 if approximated else value
    # Whole numbers are exact, and may be about to serve as indices.
    return np.where(value == np.round(value), value, value + F32_STEP * _noise(value, run) * size)


def _with_short_products(node: Node, operands: list[np.ndarray], run: _Run) -> np.ndarray:
    if node.macs:
        operands = [x + F16_STEP * _noise(x, run) * x for x in operands]
    return _in_f32(node, operands, run)


def _with_half_weights(node: Node, operands: list[np.ndarray], run: _Run) -> np.ndarray:
    stored = [_half(x, run) if _is_weight(source) else x for source, x in zip(node.inputs, operands, strict=True)]
    return _in_f32(node, stored, run)


def _with_half_values(node: Node, operands: list[np.ndarray], run: _Run) -> np.ndarray:
    return _half(reference.compute(node, *(_half(x, run) for x in operands)), run)


def _in_f16(node: Node, operands: list[np.ndarray], run: _Run) -> np.ndarray:
    """A sum is rounded at each of its terms, so its error grows with their square root."""
    value = _with_half_values(node, operands, run)
    if not node.macs:
        return value
    terms = node.macs / node.size
    drift = F16_STEP / 4 * math.sqrt(terms) * float(np.sqrt(np.mean(np.square(value))))
    return value + drift * _noise(value, run) * (value != 0)


def _with_int8_products(node: Node, operands: list[np.ndarray], run: _Run) -> np.ndarray:
    if node.macs:
        operands = _int8_operands(node, operands, run, every_product=True)
    return reference.compute(node, *operands)


def _in_int8(node: Node, operands: list[np.ndarray], run: _Run) -> np.ndarray:
    value = reference.compute(node, *_int8_operands(node, operands, run))
    return value if ends_in_softmax(node) else _int8(value, node, run)


def _on_own_steps(node: Node, operands: list[np.ndarray], run: _Run) -> np.ndarray:
    """A quantised file brings its own rounding, and integer kernels may land a value on the step beside the nearest."""
    if isinstance(node.op, ops.Quantize) and not _is_weight(node.inputs[0]):
        (x,) = operands
        operands = [x + max(node.op.scales) / 2 * _noise(x, run) * (x != 0)]
    return reference.compute(node, *operands)


def _int8_operands(node: Node, operands: list[np.ndarray], run: _Run, every_product: bool = False) -> list[np.ndarray]:
    """In static int8, a value was rounded as it was made, unless it is an input or a softmax's."""
    quantised = []
    for source, x in zip(node.inputs, operands, strict=True):
        if _is_weight(source):
            x = _int8_weights(x, run)
        elif isinstance(source.op, ops.Input) or (node.macs and (every_product or ends_in_softmax(source))):
            x = _int8(x, source, run)
        quantised.append(x)
    return quantised


def _int8(x: np.ndarray, node: Node, run: _Run) -> np.ndarray:
    if not _is_real(x):
        return x
    low, high = run.ranges.get(node) or (x.min(initial=0), x.max(initial=0))
    step = (high - low) / 255 or 1
    x = x.clip(low, high)
    return run.landing(x, np.round(x / step) * step)


def _int8_weights(x: np.ndarray, run: _Run) -> np.ndarray:
    """Each output channel has a scale of its own."""
    if not _is_real(x):
        return x
    step = np.abs(x).max(tuple(range(1, x.ndim)), keepdims=True) / 127 + 1e-30
    return run.landing(x, np.round(x / step) * step)


def _half(x: np.ndarray, run: _Run) -> np.ndarray:
    if not _is_real(x):
        return x
    x = x.astype(np.float32, copy=False).clip(-F16_LARGEST, F16_LARGEST)
    return run.landing(x, x.astype(np.float16).astype(np.float32))


def _noise(like: np.ndarray, run: _Run) -> np.ndarray:
    """From -1 to 1."""
    return 2 * run.random.random(like.shape, np.float32) - 1


def _is_weight(node: Node) -> bool:
    return isinstance(node.op, ops.Constant)


def _is_real(x: np.ndarray) -> bool:
    return x.dtype.kind == "f"


@dataclass(frozen=True)
class Arithmetic:
    """A tolerance is `allowance` times the error that `rounding` gives the model, and at least `least`.

    Without a graph to round, inputs are moved by `nudge` instead; where that cannot be done, the tolerance is `usual`.
    The last three are those of Scales.
    """

    name: str
    rounding: Rounding
    allowance: float
    least: float
    usual: float
    nudge: float
    probability_floor: float = 1e-30
    channel_floor: float = 1e-2
    flushed: float = 0


F32 = Arithmetic("f32", _in_f32, 16, 1e-5, 1e-4, 4 * F32_STEP)
SHORT_PRODUCTS = Arithmetic("TF32 or fast maths", _with_short_products, 8, 1e-3, 1e-2, F16_STEP)
HALF_WEIGHTS = Arithmetic("f16 weights", _with_half_weights, 4, 2e-5, 1e-2, 4 * F32_STEP)
HALF_VALUES = Arithmetic("f16 values", _with_half_values, 5, 1e-3, 5e-2, F16_STEP, 1e-4, 1e-5, F16_LEAST_NORMAL)
F16 = Arithmetic("f16", _in_f16, 5, 2e-3, 5e-2, 4 * F16_STEP, 1e-4, 1e-5, F16_LEAST_NORMAL)
INT8_PRODUCTS = Arithmetic("dynamic int8", _with_int8_products, 5, 2e-3, 0.25, 1 / 256)
INT8 = Arithmetic("int8", _in_int8, 5, 2e-3, 0.25, 1 / 256, channel_floor=1e-6)
OWN_INT8 = Arithmetic("the file's own int8", _on_own_steps, 4, 2e-2, 0.25, 1 / 256, 8 / 256, 1e-2)


def arithmetic_of(model: Model, type: str, config: Config, keeps_half_values: bool) -> Arithmetic:
    """By the type that the model is stored in, and what the runtime says that it really did."""
    if model.file and model.file.type == "int8":
        return OWN_INT8
    if type == "f32":
        return SHORT_PRODUCTS if config.tf32 or config.fast_math else F32
    if type == "f16" and config.precision == "f32":
        return HALF_VALUES if keeps_half_values else HALF_WEIGHTS
    if type == "f16":
        return F16
    return INT8_PRODUCTS if type == "int8-dynamic" else INT8
