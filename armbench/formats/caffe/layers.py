"""Caffe's layers as graph ops."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

from armbench.formats.caffe.schema import enum_name
from armbench.formats.sizes import VALUE_LIMIT
from armbench.formats.weight_files import stored_weight
from armbench.graph import ops
from armbench.graph.graph import Node, constant, scalar
from armbench.graph.ops import Pair, Shape, expect
from armbench.graph.rewrite import along_channels
from armbench.graph.weights import DimCheckMode, Param, Role, Weights
from armbench.support.errors import UnsupportedError


@dataclass
class Builder:
    """Makes the nodes of one layer. `folder` is the net's place in a .npy tree; `blobs` counts the layer's weights."""

    proto: Any
    name: str
    bottoms: list[Node]
    weights: Weights
    data: str
    folder: str
    blobs: int = 0

    @property
    def x(self) -> Node:
        expect(len(self.bottoms) == 1, f"takes one bottom, not {len(self.bottoms)}")
        return self.bottoms[0]

    def axis(self, axis: int) -> int:
        rank = len(self.bottoms[0].shape)
        expect(-rank <= axis < rank, f"{self.bottoms[0].shape} has no axis {axis}")
        return axis % rank

    def op(self, op: ops.Op, *inputs: Node) -> Node:
        node = Node(op, inputs, (self.name,))
        _refuse(node.size > VALUE_LIMIT, f"a blob of shape {node.shape}")
        return node

    def reshape(self, x: Node, shape: Shape) -> Node:
        layers = () if isinstance(x.op, ops.Constant) else (self.name,)
        return x if x.shape == shape else Node(ops.Reshape(shape), (x,), layers)

    def affine(self, x: Node, scale: float, shift: float = 0.0) -> Node:
        x = x if scale == 1 else self.op(ops.Binary("mul"), x, scalar(scale, x))
        return x if shift == 0 else self.op(ops.Binary("add"), x, scalar(shift, x))

    def blob(self, role: Role, shape: Shape, fan_in: float = 1) -> Node:
        """The layer's next weight, under the name that ACL's extractor gives it."""
        expect(0 < math.prod(shape) <= VALUE_LIMIT, f"would have {role} of shape {shape}")
        file = f"{self.folder}/{self.proto.name.replace('/', '_')}_{'wb'[self.blobs]}.npy"
        if self.data:
            values = stored_weight(self.data, file, shape, self.name)
        else:
            values = self.weights.synthetic(role, shape, self.bottoms[0], fan_in, file)
        param = None
        if self.blobs < len(self.proto.param):
            spec = self.proto.param[self.blobs]
            given = {key: getattr(spec, key) for key in ("lr_mult", "decay_mult") if spec.HasField(key)}
            param = Param(spec.name, DimCheckMode(spec.share_mode), **given)
        self.blobs += 1
        return self.weights.add(values, param)

    def bias(self, options: Any) -> list[Node]:
        return [self.blob("bias", (options.num_output,))] if options.bias_term else []


def _refuse(condition: object, what: str) -> None:
    if condition:
        raise UnsupportedError(f"{what} is not supported")


def _pair(options: Any, key: str, default: int | None) -> Pair:
    """A setting that is given once for both axes, once for each, or as KEY_h and KEY_w."""
    given = {descriptor.name: value for descriptor, value in options.ListFields()}
    both = given.get(key, [])
    both, stem = [both] if isinstance(both, int) else list(both), key.removesuffix("_size")
    if f"{stem}_h" in given or f"{stem}_w" in given:
        expect(not both, f"has both {key} and {stem}_h or {stem}_w")
        return given.get(f"{stem}_h", 0), given.get(f"{stem}_w", 0)
    both = both or ([] if default is None else [default])
    expect(len(both) in (1, 2), f"needs one or two values of {key}")
    return both[0], both[-1]


def _window(b: Builder, options: Any) -> tuple[Pair, Pair, ops.Pads]:
    expect(len(b.x.shape) == 4, f"needs a feature map (N, C, H, W), not {b.x.shape}")
    kernel = _pair(options, "kernel_size", None)
    return kernel, _pair(options, "stride", 1), tuple((pad, pad) for pad in _pair(options, "pad", 0))


def _convolution(b: Builder) -> Node:
    options = b.proto.convolution_param
    (kernel, strides, pads), dilations, groups = _window(b, options), _pair(options, "dilation", 1), options.group
    _refuse(b.axis(options.axis) != 1, f"axis {options.axis}")
    inputs, outputs = b.x.shape[1], options.num_output
    divisible = groups and inputs % groups == outputs % groups == 0
    expect(divisible, f"{inputs} input and {outputs} output channels do not split into {groups} groups")
    fan_in = inputs // groups * math.prod(kernel)
    if b.proto.type == "Deconvolution":
        _refuse(groups != 1 or dilations != (1, 1), "a deconvolution with groups or dilation")
        stored = b.blob("weights", (inputs, outputs, *kernel), fan_in / max(math.prod(strides), 1))
        return b.op(ops.Deconv(strides, pads), b.x, Node(ops.Transpose((1, 0, 2, 3)), (stored,)), *b.bias(options))
    weights = b.blob("weights", (outputs, inputs // groups, *kernel), fan_in)
    return b.op(ops.Conv(strides, pads, groups, dilations), b.x, weights, *b.bias(options))


def _pooling(b: Builder) -> Node:
    options, method = b.proto.pooling_param, enum_name("PoolMethod", b.proto.pooling_param.pool)
    _refuse(method == "STOCHASTIC", "stochastic pooling")
    kind: Any = "max" if method == "MAX" else "mean"
    if options.global_pooling:
        plain = _pair(options, "kernel_size", 0) == _pair(options, "pad", 0) == (0, 0)
        expect(plain and _pair(options, "stride", 1) == (1, 1), "global pooling takes no kernel, pad or stride")
        expect(len(b.x.shape) == 4, f"needs a feature map (N, C, H, W), not {b.x.shape}")
        return b.op(ops.Pool(kind, (b.x.shape[2], b.x.shape[3])), b.x)
    kernel, strides, declared = _window(b, options)
    if enum_name("RoundMode", options.round_mode) == "FLOOR":
        return b.op(ops.Pool(kind, kernel, strides, declared, declared), b.x)
    pads = ops.pads_rounding_up(b.x.shape[2:], kernel, strides, declared)
    y = b.op(ops.Pool(kind, kernel, strides, pads, declared), b.x)
    # Without padding, Caffe keeps a last window that starts past the data, and gives NaN or -FLT_MAX there.
    counts = tuple(-((k - n) // s) + 1 for n, k, s in zip(b.x.shape[2:], kernel, strides, strict=True))
    _refuse(declared == ops.NO_PADS and counts != y.shape[2:], "a last window that holds no pixel")
    return y


def _inner_product(b: Builder) -> Node:
    options, x = b.proto.inner_product_param, b.x
    kept, outputs = x.shape[: b.axis(options.axis)], options.num_output
    fan_in = x.size // math.prod(kept)
    weights = b.blob("weights", (fan_in, outputs) if options.transpose else (outputs, fan_in), fan_in)
    weights = Node(ops.Transpose((1, 0)), (weights,)) if options.transpose else weights
    rows = x if len(kept) == 1 else b.reshape(x, (math.prod(kept), fan_in))
    return b.reshape(b.op(ops.Dense(), rows, weights, *b.bias(options)), (*kept, outputs))


def _relu(b: Builder) -> Node:
    slope = b.proto.relu_param.negative_slope
    return b.op(ops.Unary("leaky_relu", slope) if slope else ops.RELU, b.x)


def _prelu(b: Builder) -> Node:
    shape = (1,) * len(b.x.shape) if b.proto.prelu_param.channel_shared else along_channels(b.x)
    return b.op(ops.Binary("prelu"), b.x, b.reshape(b.blob("bias", (math.prod(shape),)), shape))


def _power(b: Builder) -> Node:
    options = b.proto.power_param
    x = b.affine(b.x, options.scale, options.shift)
    return x if options.power == 1 else b.op(ops.Binary("pow"), x, scalar(options.power, x))


def _lrn(b: Builder) -> Node:
    options, x, size = b.proto.lrn_param, b.x, b.proto.lrn_param.local_size
    expect(size % 2, f"local_size must be odd, not {size}")
    if enum_name("NormRegion", options.norm_region) == "ACROSS_CHANNELS":
        return b.op(ops.LocalResponseNorm(size // 2, options.alpha / size, options.beta, options.k), x)
    pads = ((size // 2, size // 2),) * 2
    mean = b.op(ops.Pool("mean", (size, size), (1, 1), pads, pads), b.op(ops.Binary("mul"), x, x))
    damping = b.op(ops.Binary("pow"), b.affine(mean, options.alpha, 1), scalar(-options.beta, x))
    return b.op(ops.Binary("mul"), x, damping)


def _batch_norm(b: Builder) -> Node:
    options, shape = b.proto.batch_norm_param, b.x.shape[1:2]
    _refuse(not options.use_global_stats, "use_global_stats: false, which normalises by each batch,")
    expect(shape, f"{b.x.shape} has no channels")
    mean, variance = b.blob("mean", shape), b.blob("variance", shape)
    b.blobs += 1  # the divisor of both, which the caffemodel's reader has applied
    return b.op(ops.BatchNorm(options.eps), b.x, mean, variance, constant([1] * shape[0]), constant([0] * shape[0]))


def _scale(b: Builder) -> Node:
    options, (x, *given) = b.proto.scale_param, b.bottoms
    expect(len(given) < 2, f"takes one or two bottoms, not {len(b.bottoms)}")
    _refuse(given and options.bias_term, "a bias beside a second bottom")
    axis = b.axis(options.axis)
    count = len(given[0].shape) if given else len(x.shape) - axis if options.num_axes == -1 else options.num_axes
    shape = x.shape[axis : axis + count]
    expect(len(shape) == count and (not given or given[0].shape == shape), f"its scale does not fit {x.shape}")
    spread = (1,) * axis + shape + (1,) * (len(x.shape) - axis - count)
    y = b.op(ops.Binary("mul"), x, b.reshape(given[0] if given else b.blob("scale", shape or (1,)), spread))
    return b.op(ops.Binary("add"), y, b.reshape(b.blob("bias", shape or (1,)), spread)) if options.bias_term else y


def _eltwise(b: Builder) -> Node:
    options, shapes = b.proto.eltwise_param, [x.shape for x in b.bottoms]
    kind: Any = {"PROD": "mul", "SUM": "add", "MAX": "max"}[enum_name("EltwiseOp", options.operation)]
    expect(len(shapes) > 1 and len(set(shapes)) == 1, f"needs two or more bottoms of one shape, not {shapes}")
    expect(len(options.coeff) in (0, len(shapes)), "needs one coeff for each bottom")
    expect(kind != "mul" or not options.coeff, "takes no coeff for a product")
    terms = list(map(b.affine, b.bottoms, options.coeff)) if options.coeff and kind == "add" else b.bottoms
    return reduce(lambda x, y: b.op(ops.Binary(kind), x, y), terms)


def _concat(b: Builder) -> Node:
    options = b.proto.concat_param
    axis = b.axis(options.concat_dim if options.HasField("concat_dim") else options.axis)
    return b.op(ops.Concat(axis), *b.bottoms)


def _slice(b: Builder) -> list[Node]:
    options, count = b.proto.slice_param, len(b.proto.top)
    axis = b.axis(options.slice_dim if options.HasField("slice_dim") else options.axis)
    length = b.x.shape[axis]
    expect(options.slice_point or length % count == 0, f"cannot slice {length} evenly into {count} tops")
    edges = [0, *(options.slice_point or range(length // count, length, length // count)), length]
    return [b.op(ops.Slice.along(b.x.shape, axis, start, stop), b.x) for start, stop in itertools.pairwise(edges)]


def _flatten(b: Builder) -> Node:
    shape, first, last = b.x.shape, b.axis(b.proto.flatten_param.axis), b.axis(b.proto.flatten_param.end_axis)
    return b.op(ops.Reshape((*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])), b.x)


def _reshape(b: Builder) -> Node:
    options, old = b.proto.reshape_param, b.x.shape
    first = options.axis if options.axis >= 0 else len(old) + options.axis + 1
    end = len(old) if options.num_axes == -1 else first + options.num_axes
    copies = all(n or first + i < len(old) for i, n in enumerate(options.shape.dim))
    expect(0 <= first <= end <= len(old) and copies, f"its axes do not fit {old}")
    shape = [*old[:first], *(n or old[first + i] for i, n in enumerate(options.shape.dim)), *old[end:]]
    if shape.count(-1) == 1:
        shape[shape.index(-1)] = b.x.size // -math.prod(shape)
    return b.op(ops.Reshape(tuple(shape)), b.x)


def _permute(b: Builder) -> Node:
    order = list(b.proto.permute_param.order)
    return b.op(ops.Transpose((*order, *(axis for axis in range(len(b.x.shape)) if axis not in order))), b.x)


CONVERTERS: dict[str, Callable[[Builder], Node | list[Node]]] = {
    "AbsVal": lambda b: b.op(ops.Unary("abs"), b.x),
    "BatchNorm": _batch_norm,
    "Concat": _concat,
    "Convolution": _convolution,
    "Deconvolution": _convolution,
    "Dropout": lambda b: b.op(ops.Dropout(), b.x),
    "Eltwise": _eltwise,
    "ELU": lambda b: b.op(ops.Unary("elu", b.proto.elu_param.alpha), b.x),
    "Flatten": _flatten,
    "InnerProduct": _inner_product,
    "LRN": _lrn,
    "Permute": _permute,
    "Pooling": _pooling,
    "Power": _power,
    "PReLU": _prelu,
    "ReLU": _relu,
    "Reshape": _reshape,
    "Scale": _scale,
    "Sigmoid": lambda b: b.op(ops.Unary("logistic"), b.x),
    "Slice": _slice,
    "Softmax": lambda b: b.op(ops.Softmax(b.axis(b.proto.softmax_param.axis)), b.x),
    "Split": lambda b: [b.x] * len(b.proto.top),
    "TanH": lambda b: b.op(ops.Unary("tanh"), b.x),
}
