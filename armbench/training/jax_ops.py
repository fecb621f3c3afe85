"""The graph's ops and the training criteria in JAX, which differentiates them."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.trainable import Measure

SMALLEST_PROBABILITY = 1e-37  # CNTK's floor under a logarithm

# The `where`s keep a gradient at a kink zero, and at a pole finite.
_UNARY: dict[str, Callable[[Array, float, float], Array]] = {
    "abs": lambda x, a, b: jnp.abs(x),
    "clip": lambda x, a, b: jnp.where(x <= a, a, jnp.where(x >= b, b, x)),
    "elu": lambda x, a, b: jax.nn.elu(x, a),
    "exp": lambda x, a, b: jnp.exp(x),
    "gelu": lambda x, a, b: jax.nn.gelu(x, approximate=False),
    "gelu_tanh": lambda x, a, b: jax.nn.gelu(x, approximate=True),
    "hard_swish": lambda x, a, b: jax.nn.hard_swish(x),
    "leaky_relu": lambda x, a, b: jax.nn.leaky_relu(x, a),
    "log": lambda x, a, b: jnp.log(x),
    "logistic": lambda x, a, b: jax.nn.sigmoid(x),
    "softplus": lambda x, a, b: jax.nn.softplus(x),
    "sqrt": lambda x, a, b: jnp.where(x == 0, 0, jnp.sqrt(jnp.where(x == 0, 1, x))),
    "tanh": lambda x, a, b: jnp.tanh(x),
}
_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "add": jnp.add,
    "sub": jnp.subtract,
    "mul": jnp.multiply,
    "div": jnp.divide,
    "max": jnp.maximum,
    "min": jnp.minimum,
    "pow": jnp.power,
    "prelu": lambda x, slope: jnp.where(x > 0, x, slope * x),
}


def compute(node: Node, x: Array, *rest: Array) -> Array:
    """A node's value at inference."""
    match op := node.op:
        case ops.Conv(strides, pads, groups, dilations):
            y = lax.conv_general_dilated(x, rest[0], strides, pads, None, dilations, feature_group_count=groups)
            return _with_bias(y, *rest[1:])
        case ops.Deconv(strides, crops):
            margins = [
                (k - 1 - before, k - 1 - after) for k, (before, after) in zip(rest[0].shape[2:], crops, strict=True)
            ]
            return _with_bias(
                lax.conv_general_dilated(x, rest[0][:, :, ::-1, ::-1], (1, 1), margins, strides), *rest[1:]
            )
        case ops.Dense():
            return _with_bias(x.reshape(len(x), -1) @ rest[0].T, *rest[1:])
        case ops.Pool(kind, kernel, strides, pads):
            window = (1, 1, *kernel), (1, 1, *strides), (*ops.NO_PADS, *pads)
            if kind == "max":
                return lax.reduce_window(x, -jnp.inf, lax.max, *window)
            return lax.reduce_window(x, 0.0, lax.add, *window) / op.divisors(x.shape)
        case ops.Unary(kind, a, b):
            return _UNARY[kind](x, a, b)
        case ops.Binary(kind):
            return _BINARY[kind](x, rest[0])
        case ops.BatchNorm(epsilon):
            mean, variance, gamma, beta = (per_channel(vector, x) for vector in rest)
            return (x - mean) * (gamma * lax.rsqrt(variance + epsilon)) + beta
        case ops.LocalResponseNorm(radius, scale, beta, bias):
            squares = jnp.pad(x * x, [(0, 0), (radius, radius), (0, 0), (0, 0)])
            return x / (bias + scale * sum(squares[:, i : i + x.shape[1]] for i in range(2 * radius + 1))) ** beta
        case ops.Softmax(axis):
            return jax.nn.softmax(x, axis)
        case ops.Reduce(kind, axes):
            return getattr(jnp, kind)(x, axes[0] if kind.startswith("arg") else axes, keepdims=True).astype(x.dtype)
        case ops.Reshape(shape):
            return x.reshape(shape)
        case ops.Transpose(axes):
            return x.transpose(axes)
        case ops.Concat(axis):
            return jnp.concatenate([x, *rest], axis)
        case ops.Slice(ranges):
            return x[tuple(slice(r.start, r.stop, r.step) for r in ranges)]
        case ops.Pad(pads, value):
            return jnp.pad(x, pads, constant_values=value)
        case ops.Resize():
            return _resample(op, _resample(op, x, 2), 3)
        case ops.Trace() | ops.Dropout():
            return x
    raise NotImplementedError(op)


def per_sample(measure: Measure, values: dict[Node, Array]) -> Array:
    count = measure.target.shape[0]
    y, z = (values[node].reshape(count, -1) for node in (measure.target, measure.prediction))
    match measure.kind:
        case "softmax_cross_entropy":
            return -(y * jax.nn.log_softmax(z)).sum(1)
        case "cross_entropy":
            return -(y * _log(z)).sum(1)
        case "square_error":
            return ((y - z) ** 2).sum(1)
        case "logistic" if measure.prediction.op == ops.Unary("logistic"):
            # From the logit, because a float32 probability rounds to 1 and its gradient is then lost.
            logit = values[measure.prediction.inputs[0]].reshape(count, -1)
            return -jnp.logaddexp(_log(y) + jax.nn.log_sigmoid(logit), _log(1 - y) + jax.nn.log_sigmoid(-logit)).sum(1)
        case "logistic":
            return -_log(y * z + (1 - y) * (1 - z)).sum(1)
    best = lax.top_k(z, min(measure.top, z.shape[1]))[1]
    return (best != y.argmax(1, keepdims=True)).all(1).astype(z.dtype)


def per_channel(vector: Array, x: Array) -> Array:
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def _log(x: Array) -> Array:
    return jnp.log(jnp.where(x < SMALLEST_PROBABILITY, SMALLEST_PROBABILITY, x))


def _with_bias(x: Array, bias: Array | None = None) -> Array:
    return x if bias is None else x + per_channel(bias, x)


def _resample(op: ops.Resize, x: Array, axis: int) -> Array:
    old, new = x.shape[axis], op.size[axis - 2]
    if op.mode == "nearest":
        return x.take(op.nearest(old, new), axis, mode="clip")
    positions = op.positions(old, new).clip(0, old - 1)
    low = positions.astype(int)
    share = (positions - low).reshape(-1, *[1] * (3 - axis))
    return x.take(low, axis) * (1 - share) + x.take(low + 1, axis, mode="clip") * share
