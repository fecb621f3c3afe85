"""The NumPy reference: plain arithmetic that every runtime's answer is checked against."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from armbench.graph import ops
from armbench.graph.erf import erfc
from armbench.graph.graph import Graph, Node
from armbench.support.errors import UsageError

Arrays = dict[str, np.ndarray]
Step = Callable[..., np.ndarray]

_UNARY: dict[str, Callable[[np.ndarray, float, float], np.ndarray]] = {
    "abs": lambda x, a, b: np.abs(x),
    "clip": lambda x, a, b: np.clip(x, a, b),
    "cos": lambda x, a, b: np.cos(x),
    "elu": lambda x, a, b: np.where(x > 0, x, a * np.expm1(x)),
    "erf": lambda x, a, b: 1 - erfc(x),
    "exp": lambda x, a, b: np.exp(x),
    "floor": lambda x, a, b: np.floor(x),
    "gelu": lambda x, a, b: x * erfc(x * -math.sqrt(0.5)) / 2,
    "gelu_tanh": lambda x, a, b: x / (1 + np.exp(-math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))),
    "hard_swish": lambda x, a, b: x * np.clip(x + 3, 0, 6) / 6,
    "leaky_relu": lambda x, a, b: np.where(x > 0, x, a * x),
    "log": lambda x, a, b: np.log(x),
    "logistic": lambda x, a, b: 1 / (1 + np.exp(-x)),
    "round": lambda x, a, b: np.rint(x),
    "sin": lambda x, a, b: np.sin(x),
    "softplus": lambda x, a, b: np.logaddexp(x, 0),
    "sqrt": lambda x, a, b: np.sqrt(x),
    "tanh": lambda x, a, b: np.tanh(x),
}
_BINARY: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
    "mod": np.mod,
    "max": np.maximum,
    "min": np.minimum,
    "pow": np.power,
    "prelu": lambda x, slope: np.where(x > 0, x, slope * x),
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "and": np.logical_and,
    "or": np.logical_or,
}


def compute(node: Node, *inputs: np.ndarray, real: type = np.float32) -> np.ndarray:
    """`real` takes the place of float32 in the result. Arithmetic is done in the inputs' own type."""
    with np.errstate(all="ignore"):
        value = _apply(node.op, node.shape, *inputs)
        return _typed(_apply(node.activation, node.shape, value) if node.activation else value, node, real)


def _typed(value: np.ndarray, node: Node, real: type) -> np.ndarray:
    return np.asarray(value, real if node.dtype == ops.FLOAT else node.dtype)


def evaluate(graph: Graph, inputs: Mapping[str, np.ndarray], real: type = np.float32, step: Step = compute) -> Arrays:
    outputs = set(graph.outputs.values())
    kept = {node: value for node, value in values(graph, inputs, real, step) if node in outputs}
    return {name: kept[node] for name, node in graph.outputs.items()}


def values(
    graph: Graph, inputs: Mapping[str, np.ndarray], real: type = np.float32, step: Step = compute
) -> Iterator[tuple[Node, np.ndarray]]:
    """Every node's value in turn, holding only those that are still needed. `step` takes the place of `compute`."""
    live: dict[Node, np.ndarray] = {node: _typed(inputs[name], node, real) for name, node in graph.inputs.items()}
    remaining = graph.uses.copy()
    for node in graph.nodes:
        if node not in live:
            live[node] = step(node, *(live[x] for x in node.inputs), real=real)
        yield node, live[node]
        for x in node.inputs:
            remaining[x] -= 1
            if not remaining[x]:
                del live[x]


def _apply(op: ops.Op, shape: ops.Shape, *inputs: np.ndarray) -> np.ndarray:
    if isinstance(op, ops.Constant):
        return op.load()
    x, *rest = inputs
    match op:
        case ops.Conv():
            return _with_bias(_convolve(op, shape, x, rest[0]), *rest[1:])
        case ops.Deconv():
            return _with_bias(_scatter(op, shape, x, rest[0]), *rest[1:])
        case ops.Dense():
            return _with_bias(x.reshape(len(x), -1) @ rest[0].T, *rest[1:])
        case ops.MatMul():
            # NumPy hands only contiguous matrices to BLAS.
            return np.ascontiguousarray(x) @ np.ascontiguousarray(rest[0])
        case ops.Pool("max"):
            return functools.reduce(np.maximum, _taps(_padded(x, op.pads, -np.inf), op.kernel, op.strides, shape))
        case ops.Pool("mean"):
            return sum(_taps(_padded(x, op.pads), op.kernel, op.strides, shape), np.float64(0)) / op.divisors(x.shape)
        case ops.Unary(kind, a, b):
            return _UNARY[kind](x, a, b)
        case ops.Binary(kind) | ops.Compare(kind):
            return _BINARY[kind](x, rest[0])
        case ops.Where():
            return np.where(x, rest[0], rest[1])
        case ops.Quantize():
            return op.values(op.steps(x))
        case ops.BatchNorm(epsilon):
            mean, variance, gamma, beta = (_per_channel(vector, x) for vector in rest)
            return gamma * (x - mean) / np.sqrt(variance + epsilon) + beta
        case ops.LocalResponseNorm(radius, scale, beta, bias):
            squares = np.pad(x * x, [(0, 0), (radius, radius), (0, 0), (0, 0)])
            return x / (bias + scale * sum(squares[:, i : i + shape[1]] for i in range(2 * radius + 1))) ** beta
        case ops.Softmax(axis):
            powers = np.exp(x - x.max(axis, keepdims=True))
            return powers / powers.sum(axis, keepdims=True)
        case ops.Reduce(kind, axes):
            return getattr(np, kind)(x, axis=axes[0] if kind.startswith("arg") else axes, keepdims=True)
        case ops.TopK(count, axis):
            # Sorting the mirror image upward and reading it backward puts the earlier of equals first.
            mirrored = np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)
            return x.shape[axis] - 1 - mirrored.take(range(count), axis)
        case ops.Gather(axis):
            return x.take(_inside(rest[0], x.shape[axis]), axis)
        case ops.GatherElements(axis):
            return np.take_along_axis(x, _inside(rest[0], x.shape[axis]), axis)
        case ops.Reshape():
            return x.reshape(shape)
        case ops.Transpose(axes):
            return x.transpose(axes)
        case ops.Concat(axis):
            return np.concatenate(inputs, axis)
        case ops.Slice(ranges):
            return x[tuple(slice(r.start, r.stop, r.step) for r in ranges)]
        case ops.Pad(pads, value):
            return np.pad(x, pads, constant_values=value)
        case ops.Resize():
            return _resample(op, _resample(op, x, 2), 3)
        case ops.Trace() | ops.Dropout() | ops.Cast():
            return x
    raise NotImplementedError(op)


def _inside(indices: np.ndarray, length: int) -> np.ndarray:
    for index in (indices.min(), indices.max()):
        if not -length <= index < length:
            raise UsageError(f"with these inputs, the model looks up entry {index} in a table of {length}")
    return indices


def _per_channel(vector: np.ndarray, x: np.ndarray) -> np.ndarray:
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def _with_bias(x: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
    return x if bias is None else x + _per_channel(bias, x)


def _padded(x: np.ndarray, pads: ops.Pads, value: float = 0) -> np.ndarray:
    return np.pad(x, (*ops.NO_PADS, *pads), constant_values=value)


def _taps(
    x: np.ndarray, kernel: ops.Shape, strides: ops.Pair, shape: ops.Shape, dilations: ops.Pair = (1, 1)
) -> Iterator[np.ndarray]:
    """For each position in the kernel, a view of the pixel that it meets in every window."""
    for row, column in np.ndindex(*kernel):
        view = x[:, :, row * dilations[0] :: strides[0], column * dilations[1] :: strides[1]]
        yield view[:, :, : shape[2], : shape[3]]


def _convolve(op: ops.Conv, shape: ops.Shape, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    by_tap = np.moveaxis(weights.reshape(op.groups, shape[1] // op.groups, weights.shape[1], -1), -1, 0)
    taps = _taps(_padded(x, op.pads), weights.shape[2:], op.strides, shape, op.dilations)
    total = np.zeros(shape, x.dtype)
    for matrix, pixels in zip(by_tap, taps, strict=True):
        total += (np.ascontiguousarray(matrix) @ pixels.reshape(len(x), op.groups, weights.shape[1], -1)).reshape(shape)
    return total


def _scatter(op: ops.Deconv, shape: ops.Shape, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    (top, bottom), (left, right) = op.crops
    total = np.zeros((*shape[:2], shape[2] + top + bottom, shape[3] + left + right), x.dtype)
    by_tap = np.moveaxis(weights.reshape(op.groups, shape[1] // op.groups, weights.shape[1], -1), -1, 0)
    grouped = x.reshape(len(x), op.groups, weights.shape[1], -1)
    for matrix, pixels in zip(by_tap, _taps(total, weights.shape[2:], op.strides, x.shape), strict=True):
        pixels += (np.ascontiguousarray(matrix) @ grouped).reshape(pixels.shape)
    return total[:, :, top : top + shape[2], left : left + shape[3]]


def _resample(op: ops.Resize, x: np.ndarray, axis: int) -> np.ndarray:
    old, new = x.shape[axis], op.size[axis - 2]
    if op.mode == "nearest":
        return x.take(op.nearest(old, new), axis)
    positions = op.positions(old, new).clip(0, old - 1)
    low = positions.astype(int)
    share = (positions - low).reshape(-1, *[1] * (3 - axis))
    return x.take(low, axis) * (1 - share) + x.take(low + 1, axis, mode="clip") * share
