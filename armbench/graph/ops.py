"""The graph's ops and their shape rules.

Feature maps are (N, C, H, W), and a scalar has the shape (). A tensor's dtype is NumPy's name for it. Arithmetic is
in float32, or in an integer type where an op says so. Other floats are only a model's ends, next to a Cast.
Each op costs an implementation in the reference and in every exporter, so a frontend lowers to these where it can.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from armbench.support.errors import UsageError

Shape = tuple[int, ...]
Pair = tuple[int, int]
Pads = tuple[Pair, ...]  # (before, after) for each axis
NO_PADS: Pads = ((0, 0), (0, 0))
FLOAT, INDEX, BOOL = "float32", "int64", "bool"
TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


class ShapeError(UsageError):
    """An op does not fit the tensors that it was given."""


def expect(condition: object, problem: str) -> None:
    if not condition:
        raise ShapeError(problem)


def same_shape(a: Shape, b: Shape) -> bool:
    """Leading axes of length 1 do not count, as in ACL."""
    return (1,) * len(b) + tuple(a) == (1,) * len(a) + tuple(b)


def is_integer(dtype: str) -> bool:
    return np.dtype(dtype).kind in "iu"


def broadcast(*shapes: Shape) -> Shape:
    """The shapes must have one rank. Axes of length 1 stretch."""
    fits = len(set(map(len, shapes))) == 1 and all(len({*lengths} - {1}) < 2 for lengths in zip(*shapes, strict=True))
    expect(fits, f"shapes {' and '.join(map(str, shapes))} do not match")
    return tuple(map(max, zip(*shapes, strict=True)))


def _shared(*dtypes: str) -> str:
    expect(len(set(dtypes)) == 1, f"cannot mix {' and '.join(dict.fromkeys(dtypes))}")
    return dtypes[0]


def _number(*dtypes: str) -> str:
    dtype = _shared(*dtypes)
    expect(dtype == FLOAT or is_integer(dtype), f"cannot do arithmetic on {dtype}")
    return dtype


def window_counts(x: Shape, kernel: Shape, strides: Pair, pads: Pads, dilations: Pair = (1, 1)) -> Shape:
    """How many windows fit down and across a feature map."""
    expect(len(x) == 4, f"needs a feature map (N, C, H, W), not {x}")
    expect(min(*kernel, *strides, *dilations) >= 1, f"kernel {kernel} and strides {strides} must be at least 1")
    expect(min(*pads[0], *pads[1]) >= 0, f"padding {pads} must not be negative")
    counts = tuple((x[2 + i] + sum(pads[i]) - dilations[i] * (kernel[i] - 1) - 1) // strides[i] + 1 for i in (0, 1))
    expect(min(counts) >= 1, f"a {kernel[0]}x{kernel[1]} window does not fit a {x[2]}x{x[3]} input")
    return counts


def pads_rounding_up(size: Shape, kernel: Shape, strides: Pair, pads: Pads, keep_empty: bool = False) -> Pads:
    """The padding under which rounding down gives the windows of rounding up.

    A last window that would start past the data is dropped, as in Caffe's pooling; ACL's convolutions keep it.
    """
    rounded = []
    for length, window, stride, (before, after) in zip(size, kernel, strides, pads, strict=True):
        last = -((window - length - before - after) // max(stride, 1)) * stride
        if last >= length + before and not keep_empty:
            last -= stride
        rounded.append((before, max(last + window - length - before, 0)))
    return tuple(rounded)


class Op:
    def output_shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def output_dtype(self, *inputs: str) -> str:
        expect(set(inputs) == {FLOAT}, f"needs {FLOAT}, not {' and '.join(sorted(set(inputs) - {FLOAT}))}")
        return FLOAT


class Movement(Op):
    """An op that does no arithmetic, and so takes any dtype."""

    def output_dtype(self, *inputs: str) -> str:
        return _shared(*inputs)


@dataclass(frozen=True)
class Input(Op):
    """The only tensor that may be empty. Nothing can read it then."""

    shape: Shape
    dtype: str = field(default=FLOAT, repr=False)

    def output_shape(self, *inputs: Shape) -> Shape:
        return self.shape

    def output_dtype(self, *inputs: str) -> str:
        return self.dtype


@dataclass(frozen=True)
class Constant(Op):
    """Values that are loaded only when needed, and never kept.

    `origin` is "derived" for values that armbench worked out, which do not count as the model's parameters.
    `fingerprint` changes whenever the values do. `file` is the name in an ACL-style .npy tree.
    """

    shape: Shape
    load: Callable[[], np.ndarray] = field(repr=False)
    fingerprint: Callable[[], str] = field(repr=False)
    origin: Literal["file", "synthetic", "derived"] = field(default="derived", repr=False)
    file: str = field(default="", repr=False)
    dtype: str = field(default=FLOAT, repr=False)

    def output_shape(self, *inputs: Shape) -> Shape:
        return self.shape

    def output_dtype(self, *inputs: str) -> str:
        return self.dtype


@dataclass(frozen=True)
class Conv(Op):
    """Inputs: x, weights (out, in/groups, kh, kw) and optionally a bias (out). `method` is only a hint."""

    strides: Pair = (1, 1)
    pads: Pads = NO_PADS
    groups: int = 1
    dilations: Pair = (1, 1)
    method: str = "default"

    def output_shape(self, *inputs: Shape) -> Shape:
        x, w, *bias = inputs
        expect(len(w) == 4, f"needs weights (out, in, kh, kw), not {w}")
        counts = window_counts(x, w[2:], self.strides, self.pads, self.dilations)
        fits = x[1] == w[1] * self.groups and w[0] % self.groups == 0
        expect(fits, f"weights {w} in {self.groups} group(s) do not fit an input of {x[1]} channels")
        expect(bias in ([], [w[:1]]), f"a bias of {bias} does not fit {w[0]} outputs")
        return (x[0], w[0], *counts)


@dataclass(frozen=True)
class Deconv(Op):
    """Each pixel scatters the kernel, then `crops` come off the edges. Inputs are as for Conv."""

    strides: Pair = (1, 1)
    crops: Pads = NO_PADS
    groups: int = field(default=1, repr=False)

    def output_shape(self, *inputs: Shape) -> Shape:
        x, w, *bias = inputs
        fits = len(x) == len(w) == 4 and x[1] == w[1] * self.groups and w[0] % self.groups == 0
        expect(fits, f"weights {w} do not fit an input of {x}")
        expect(min(self.strides) >= 1, f"strides {self.strides} must be at least 1")
        expect(min(*self.crops[0], *self.crops[1]) >= 0, f"padding {self.crops} must not be negative")
        expect(bias in ([], [w[:1]]), f"a bias of {bias} does not fit {w[0]} outputs")
        return (x[0], w[0], *((x[2 + i] - 1) * self.strides[i] + w[2 + i] - sum(self.crops[i]) for i in (0, 1)))


@dataclass(frozen=True)
class Dense(Op):
    """Inputs: x, flattened after its first axis; weights (out, in); and optionally a bias (out)."""

    def output_shape(self, *inputs: Shape) -> Shape:
        x, w, *bias = inputs
        expect(x and len(w) == 2 and math.prod(x[1:]) == w[1], f"weights {w} do not fit an input of {x}")
        expect(bias in ([], [w[:1]]), f"a bias of {bias} does not fit {w[0]} outputs")
        return (x[0], w[0])


@dataclass(frozen=True)
class MatMul(Op):
    """(..., m, k) times (..., k, n), of one rank; the leading axes broadcast. A stored matrix belongs in a Dense."""

    def output_shape(self, *inputs: Shape) -> Shape:
        a, b = inputs
        expect(len(a) == len(b) >= 2 and a[-1] == b[-2], f"cannot multiply matrices {a} and {b}")
        return (*broadcast(a[:-2], b[:-2]), a[-2], b[-1])


@dataclass(frozen=True)
class Pool(Op):
    """`counted` is the part of the padding that an average counts as zeros; the rest is left out of the divisor."""

    kind: Literal["max", "mean"]
    kernel: Pair
    strides: Pair = (1, 1)
    pads: Pads = NO_PADS
    counted: Pads = NO_PADS

    def output_shape(self, *inputs: Shape) -> Shape:
        counts = window_counts(inputs[0], self.kernel, self.strides, self.pads)
        inside = all(max(self.pads[i]) < self.kernel[i] for i in (0, 1))
        expect(inside, f"padding {self.pads} must be smaller than the window {self.kernel}")
        return (*inputs[0][:2], *counts)

    def divisors(self, x: Shape) -> np.ndarray:
        """How many values each average is over, as an (H, W) array."""
        lengths = []
        for i, count in enumerate(self.output_shape(x)[2:]):
            starts = np.arange(count) * self.strides[i] - self.pads[i][0]
            before, after = self.counted[i]
            lengths.append(np.minimum(starts + self.kernel[i], x[2 + i] + after) - np.maximum(starts, -before))
        return np.outer(*lengths).astype(np.float32)


@dataclass(frozen=True)
class Unary(Op):
    """`clip` bounds to [a, b]. `a` is also the slope of `leaky_relu` and the scale of `elu`.

    `gelu_tanh` is GELU's usual approximation. `round` takes a half to the even side.
    """

    kind: Literal[
        "abs", "clip", "cos", "elu", "erf", "exp", "floor", "gelu", "gelu_tanh", "hard_swish", "leaky_relu", "log",
        "logistic", "round", "sin", "softplus", "sqrt", "tanh",
    ]  # fmt: skip
    a: float = 0.0
    b: float = 0.0


RELU = Unary("clip", 0.0, math.inf)
RELU6 = Unary("clip", 0.0, 6.0)


@dataclass(frozen=True)
class Binary(Op):
    """Both inputs have one rank, and axes of length 1 broadcast. The second input of `prelu` is the slope.

    All but `pow` and `prelu` take integers too, where `div` rounds toward zero. `mod` has the sign of the divisor.
    """

    kind: Literal["add", "sub", "mul", "div", "mod", "max", "min", "pow", "prelu"]

    def output_shape(self, *inputs: Shape) -> Shape:
        a, b = inputs
        shape = broadcast(a, b)
        expect(self.kind != "prelu" or shape == a, f"slopes {b} are larger than the input {a}")
        return shape

    def output_dtype(self, *inputs: str) -> str:
        return super().output_dtype(*inputs) if self.kind in ("pow", "prelu") else _number(*inputs)


@dataclass(frozen=True)
class Compare(Op):
    """Gives booleans, and broadcasts as Binary does. `and` and `or` take booleans; "not" is `equal` to False."""

    kind: Literal["equal", "not_equal", "less", "less_equal", "and", "or"]

    def output_shape(self, *inputs: Shape) -> Shape:
        return broadcast(*inputs)

    def output_dtype(self, *inputs: str) -> str:
        dtype = _number(*inputs) if self.kind.startswith("less") else _shared(*inputs)
        expect(dtype == BOOL or self.kind not in ("and", "or"), f"needs booleans, not {dtype}")
        return BOOL


@dataclass(frozen=True)
class Where(Op):
    """Inputs: a condition, the values where it holds, and those where it does not. They broadcast as in Binary."""

    def output_shape(self, *inputs: Shape) -> Shape:
        return broadcast(*inputs)

    def output_dtype(self, *inputs: str) -> str:
        expect(inputs[0] == BOOL, f"needs a boolean condition, not {inputs[0]}")
        return _shared(*inputs[1:])


@dataclass(frozen=True)
class Cast(Op):
    """A float goes to an integer by rounding toward zero, and whatever is not zero is true."""

    dtype: str

    def output_dtype(self, *inputs: str) -> str:
        return self.dtype


@dataclass(frozen=True)
class Quantize(Op):
    """Rounds floats to those that a file stores as integers: (step - zero_point) * scale, for the steps of `storage`.

    It carries a quantised file's own scales, after an activation or after a Constant that holds the real values.
    There is one scale, or one for each entry along `axis`. Writers turn an op between these into an integer one.
    """

    storage: Literal["int8", "uint8", "int16", "uint16", "int32"]
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    def output_shape(self, *inputs: Shape) -> Shape:
        x, count, steps = inputs[0], len(self.scales), np.iinfo(self.storage)
        fits = count == len(self.zero_points) and (count == 1 or (self.axis >= 0 and x[self.axis :][:1] == (count,)))
        expect(fits, f"{count} scales and {len(self.zero_points)} zero points do not fit axis {self.axis} of {x}")
        expect(all(0 < scale < math.inf for scale in self.scales), "scales must be positive and finite")
        expect(all(steps.min <= zero <= steps.max for zero in self.zero_points), f"zero points must be {self.storage}")
        return x

    def stored_as(self, storage: Any) -> Quantize:
        """The same real values of eight bits, as signed or as unsigned steps."""
        shift = np.iinfo(storage).min - np.iinfo(self.storage).min
        return replace(self, storage=storage, zero_points=tuple(zero + shift for zero in self.zero_points))

    def steps(self, x: np.ndarray) -> np.ndarray:
        """The integers that stand for `x`, still as floats."""
        scale, zero = self.along_axis(x.ndim, x.dtype)
        limits = np.iinfo(self.storage)
        return np.clip(np.rint(x / scale) + zero, limits.min, limits.max)

    def values(self, steps: np.ndarray) -> np.ndarray:
        """The real values of `steps`, which are floats."""
        scale, zero = self.along_axis(steps.ndim, steps.dtype)
        return (steps - zero) * scale

    def along_axis(self, rank: int, dtype: Any) -> list[np.ndarray]:
        """The scales and the zero points, shaped to broadcast."""
        shape = (-1, *[1] * (rank - 1 - self.axis)) if len(self.scales) > 1 else ()
        return [np.array(numbers, dtype).reshape(shape) for numbers in (self.scales, self.zero_points)]


@dataclass(frozen=True)
class BatchNorm(Op):
    """Inputs: x, then mean, variance, gamma and beta along axis 1. Rewritten to arithmetic before any export."""

    epsilon: float

    def output_shape(self, *inputs: Shape) -> Shape:
        x, *vectors = inputs
        expect(vectors == [x[1:2]] * 4, f"vectors {vectors} do not fit an input of {x}")
        return x


@dataclass(frozen=True)
class LocalResponseNorm(Op):
    """x / (bias + scale * sum of squares) ** beta, over the channels within `radius`."""

    radius: int
    scale: float
    beta: float
    bias: float

    def output_shape(self, *inputs: Shape) -> Shape:
        expect(len(inputs[0]) == 4, f"needs a feature map (N, C, H, W), not {inputs[0]}")
        return inputs[0]


@dataclass(frozen=True)
class Softmax(Op):
    axis: int

    def output_shape(self, *inputs: Shape) -> Shape:
        expect(0 <= self.axis < len(inputs[0]), f"{inputs[0]} has no axis {self.axis}")
        return inputs[0]


@dataclass(frozen=True)
class Reduce(Op):
    """The reduced axes stay, with length 1. `argmax` and `argmin` take one axis and give the first index as a float.

    `sum`, `prod`, `max` and `min` take integers too.
    """

    kind: Literal["sum", "mean", "prod", "max", "min", "argmax", "argmin"]
    axes: Shape

    def output_shape(self, *inputs: Shape) -> Shape:
        expect(self.axes and set(self.axes) <= set(range(len(inputs[0]))), f"{inputs[0]} has no axes {self.axes}")
        return tuple(1 if axis in self.axes else length for axis, length in enumerate(inputs[0]))

    def output_dtype(self, *inputs: str) -> str:
        return _number(*inputs) if self.kind in ("sum", "prod", "max", "min") else super().output_dtype(*inputs)


@dataclass(frozen=True)
class TopK(Op):
    """The int64 indices of the `count` largest entries along an axis, largest first and the earlier of equals first.

    GatherElements then gives their values.
    """

    count: int
    axis: int

    def output_shape(self, *inputs: Shape) -> Shape:
        x = inputs[0]
        expect(0 <= self.axis < len(x) and self.count <= x[self.axis], f"{x} has no {self.count} on axis {self.axis}")
        return (*x[: self.axis], self.count, *x[self.axis + 1 :])

    def output_dtype(self, *inputs: str) -> str:
        _number(*inputs)
        return INDEX


@dataclass(frozen=True)
class Gather(Op):
    """Inputs: x, and indices whose shape takes the place of the axis. A negative index counts from the end."""

    axis: int

    def output_shape(self, *inputs: Shape) -> Shape:
        x, indices = inputs
        expect(0 <= self.axis < len(x), f"{x} has no axis {self.axis}")
        return (*x[: self.axis], *indices, *x[self.axis + 1 :])

    def output_dtype(self, *inputs: str) -> str:
        expect(inputs[1] in ("int32", INDEX), f"needs int32 or int64 indices, not {inputs[1]}")
        return inputs[0]


@dataclass(frozen=True)
class GatherElements(Op):
    """NumPy's `take_along_axis`. The indices are as for Gather, and have the shape of x on every other axis."""

    axis: int

    def output_shape(self, *inputs: Shape) -> Shape:
        x, indices = inputs
        others = {(len(shape), shape[: self.axis], shape[self.axis + 1 :]) for shape in inputs}
        expect(0 <= self.axis < len(x) and len(others) == 1, f"indices {indices} do not fit axis {self.axis} of {x}")
        return indices

    def output_dtype(self, *inputs: str) -> str:
        return Gather(self.axis).output_dtype(*inputs)


@dataclass(frozen=True)
class Reshape(Movement):
    shape: Shape

    def output_shape(self, *inputs: Shape) -> Shape:
        expect(math.prod(self.shape) == math.prod(inputs[0]), f"cannot reshape {inputs[0]} to {self.shape}")
        return self.shape


@dataclass(frozen=True)
class Transpose(Movement):
    axes: Shape

    def output_shape(self, *inputs: Shape) -> Shape:
        expect(sorted(self.axes) == list(range(len(inputs[0]))), f"{self.axes} does not permute {inputs[0]}")
        return tuple(inputs[0][axis] for axis in self.axes)


@dataclass(frozen=True)
class Concat(Movement):
    axis: int

    def output_shape(self, *inputs: Shape) -> Shape:
        fits = all(0 <= self.axis < len(x) for x in inputs)
        fits = fits and len({(x[: self.axis], x[self.axis + 1 :]) for x in inputs}) == 1
        expect(fits, f"cannot join {', '.join(map(str, inputs))} along axis {self.axis}")
        return (*inputs[0][: self.axis], sum(x[self.axis] for x in inputs), *inputs[0][self.axis + 1 :])


@dataclass(frozen=True)
class Slice(Movement):
    """One forward range for each axis."""

    ranges: tuple[range, ...]

    @classmethod
    def along(cls, shape: Shape, axis: int, start: int, stop: int) -> Slice:
        return cls(tuple(range(start, stop) if i == axis else range(length) for i, length in enumerate(shape)))

    def output_shape(self, *inputs: Shape) -> Shape:
        x = inputs[0]
        fits = len(x) == len(self.ranges)
        fits = fits and all(r and r.step > 0 and 0 <= r[0] <= r[-1] < n for r, n in zip(self.ranges, x, strict=True))
        expect(fits, f"the slice {[(r.start, r.stop) for r in self.ranges]} is empty or outside {x}")
        return tuple(map(len, self.ranges))


@dataclass(frozen=True)
class Pad(Movement):
    pads: Pads
    value: float = 0.0

    def output_shape(self, *inputs: Shape) -> Shape:
        x = inputs[0]
        expect(len(x) == len(self.pads) and min(map(min, self.pads), default=-1) >= 0, f"cannot pad {x} by {self.pads}")
        return tuple(length + sum(pad) for length, pad in zip(x, self.pads, strict=True))


@dataclass(frozen=True)
class Resize(Op):
    """Resample a feature map to `size`, repeating its edge. `grid` has ONNX's names; `nearest` takes the pixel that
    the sample point lies in."""

    size: Pair
    mode: Literal["nearest", "linear"]
    grid: Literal["half_pixel", "asymmetric", "align_corners"] = "half_pixel"

    def output_shape(self, *inputs: Shape) -> Shape:
        expect(len(inputs[0]) == 4, f"needs a feature map (N, C, H, W), not {inputs[0]}")
        return (*inputs[0][:2], *self.size)

    def positions(self, old: int, new: int) -> np.ndarray:
        """Where each output pixel of one axis samples the input, in pixels from the first one's centre."""
        index = np.arange(new)
        if self.grid == "half_pixel":
            return (2 * index + 1) * old / (2 * new) - 0.5
        return index * old / new if self.grid == "asymmetric" else index * (old - 1) / max(new - 1, 1)

    def nearest(self, old: int, new: int) -> np.ndarray:
        return (self.positions(old, new) + (0 if self.grid == "asymmetric" else 0.5)).astype(np.int32)

    def repeats_pixels(self, x: Shape) -> bool:
        """Whether `nearest` is plain upsampling. Runtimes round other sizes each in their own way."""
        whole = self.size[0] % x[2] == 0 and self.size[1] % x[3] == 0
        return whole and self.grid != "align_corners"


@dataclass(frozen=True)
class Dropout(Op):
    """The identity, except in training, where the recipe sets the rate."""


@dataclass(frozen=True)
class Trace(Op):
    """The identity, marking a value to log. `settings` is JSON data that only the logger reads."""

    settings: Mapping[str, Any]
