"""Layers that have weights."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from armbench.frontend.accessors import DummyAccessor
from armbench.frontend.builder import Builder, Layer
from armbench.frontend.enums import DataLayout
from armbench.frontend.infos import FullyConnectedLayerInfo, PadStrideInfo, QuantizationInfo
from armbench.frontend.math_layers import ActivationLayer
from armbench.frontend.stream import StreamBase
from armbench.graph import ops
from armbench.graph.graph import Node, constant
from armbench.graph.rewrite import along_channels


@dataclass
class ConvolutionLayer(Layer):
    conv_width: int
    conv_height: int
    ofm: int
    weights: DummyAccessor
    bias: DummyAccessor | None
    conv_info: PadStrideInfo
    num_groups: int = 1
    weights_quant_info: QuantizationInfo | None = None
    out_quant_info: QuantizationInfo | None = None
    _stem = "conv"

    def _build(self, b: Builder) -> Node:
        x, groups, kernel = b.with_rank(4), self.num_groups, (self.conv_height, self.conv_width)
        divisible = groups >= 1 and x.shape[1] % groups == self.ofm % groups == 0
        ops.expect(divisible, f"{x.shape[1]} input and {self.ofm} output channels do not split into {groups} groups")
        shape = (self.ofm, x.shape[1] // groups, *kernel)
        weights = b.weight(self.weights, "weights", shape, math.prod(shape[1:]))
        op = ops.Conv(
            self.conv_info.strides, self.conv_info.pads_for(x.shape, kernel), groups, method=b.convolution_method
        )
        return b.op(op, x, weights, *b.bias(self.bias, self.ofm))


@dataclass
class DepthwiseConvolutionLayer(Layer):
    conv_width: int
    conv_height: int
    weights: DummyAccessor
    bias: DummyAccessor | None
    conv_info: PadStrideInfo
    depth_multiplier: int | QuantizationInfo = 1  # ACL 18.05 had the quantisation here
    weights_quant_info: QuantizationInfo | None = None
    out_quant_info: QuantizationInfo | None = None
    _stem = "depthwise"

    def _build(self, b: Builder) -> Node:
        x, kernel = b.with_rank(4), (self.conv_height, self.conv_width)
        outputs = x.shape[1] * (1 if isinstance(self.depth_multiplier, QuantizationInfo) else self.depth_multiplier)
        weights = b.weight(self.weights, "weights", (outputs, *kernel), math.prod(kernel))
        op = ops.Conv(self.conv_info.strides, self.conv_info.pads_for(x.shape, kernel), x.shape[1])
        return b.op(op, x, Node(ops.Reshape((outputs, 1, *kernel)), (weights,)), *b.bias(self.bias, outputs))


@dataclass
class DeconvolutionLayer(Layer):
    conv_width: int
    conv_height: int
    ofm: int
    weights: DummyAccessor
    bias: DummyAccessor | None
    deconv_info: PadStrideInfo
    _stem = "deconv"

    def _build(self, b: Builder) -> Node:
        x, info = b.with_rank(4), self.deconv_info
        shape = (self.ofm, x.shape[1], self.conv_height, self.conv_width)
        weights = b.weight(self.weights, "weights", shape, math.prod(shape[1:]) / max(math.prod(info.strides), 1))
        return b.op(ops.Deconv(info.strides, info.pads), x, weights, *b.bias(self.bias, self.ofm))


@dataclass
class FullyConnectedLayer(Layer):
    """The weights and the bias are each an accessor or a sub-stream."""

    num_outputs: int
    weights: DummyAccessor | StreamBase
    bias: DummyAccessor | StreamBase | None
    fc_info: FullyConnectedLayerInfo = field(default_factory=FullyConnectedLayerInfo)
    weights_quant_info: QuantizationInfo | None = None
    out_quant_info: QuantizationInfo | None = None
    _stem = "fc"

    def _build(self, b: Builder) -> Node:
        x, info = _with_channels(b), self.fc_info
        if len(x.shape) == 4 and info.weights_trained_layout == DataLayout.NHWC:
            x = b.op(ops.Transpose(ops.TO_NHWC), x)
        fan_in = x.size // x.shape[0]
        shape = (self.num_outputs, fan_in) if info.transpose_weights else (fan_in, self.num_outputs)
        if isinstance(self.weights, StreamBase):
            weights = b.declared(self.weights._tail)
            ops.expect(weights.shape == shape, f"needs weights {shape}, not {weights.shape}")
        else:
            weights = b.weight(self.weights, "weights", shape, fan_in)
        if not info.transpose_weights:
            weights = Node(ops.Transpose((1, 0)), (weights,))
        if isinstance(self.bias, StreamBase):
            bias = [b.reshape(b.declared(self.bias._tail), (self.num_outputs,))]
        else:
            bias = b.bias(self.bias, self.num_outputs)
        y = b.op(ops.Dense(), x, weights, *bias)
        return ActivationLayer(info.activation_info)._apply(b, y) if info.activation_info else y


@dataclass
class BatchNormalizationLayer(Layer):
    mean: DummyAccessor
    var: DummyAccessor
    gamma: DummyAccessor | None = None
    beta: DummyAccessor | None = None
    epsilon: float = 0.001
    _stem = "batch_norm"

    def _build(self, b: Builder) -> Node:
        x = _with_channels(b)
        shape = x.shape[1:2]
        mean, variance = b.weight(self.mean, "mean", shape), b.weight(self.var, "variance", shape)
        gamma = b.weight(self.gamma, "scale", shape) if self.gamma else constant([1] * shape[0])
        beta = b.weight(self.beta, "bias", shape) if self.beta else constant([0] * shape[0])
        return b.op(ops.BatchNorm(self.epsilon), x, mean, variance, gamma, beta)


@dataclass
class ScaleLayer(Layer):
    mul_w: DummyAccessor
    add_w: DummyAccessor | None = None
    _stem = "scale"

    def _build(self, b: Builder) -> Node:
        x = _with_channels(b)
        x = _by_channel(b, ops.Binary("mul"), x, b.weight(self.mul_w, "scale", x.shape[1:2]))
        return _by_channel(b, ops.Binary("add"), x, *b.bias(self.add_w, x.shape[1])) if self.add_w else x


@dataclass
class NormalizePlanarYUVLayer(Layer):
    mean: DummyAccessor
    std: DummyAccessor
    _stem = "normalize"

    def _build(self, b: Builder) -> Node:
        x = _with_channels(b)
        x = _by_channel(b, ops.Binary("sub"), x, b.weight(self.mean, "mean", x.shape[1:2]))
        return _by_channel(b, ops.Binary("div"), x, b.weight(self.std, "scale", x.shape[1:2]))


def _with_channels(b: Builder) -> Node:
    """The tail with its channels on axis 1; a dense layer's outputs count as channels."""
    return b.with_rank(4 if len(b.x.shape) > 2 else 2)


def _by_channel(b: Builder, op: ops.Binary, x: Node, vector: Node) -> Node:
    return b.op(op, x, Node(ops.Reshape(along_channels(x)), (vector,)))
