"""Caffe files for tests. The caffemodel is encoded here, from Caffe's field numbers, apart from armbench's schema."""

import math
from pathlib import Path

import numpy as np


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, payload):
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _blob(array, packed):
    values = [value.tobytes() for value in np.asarray(array, "<f4").ravel()]
    stored = _field(5, b"".join(values)) if packed else b"".join(_varint(5 << 3 | 5) + value for value in values)
    return _field(7, _field(1, b"".join(map(_varint, np.shape(array))))) + stored


def caffemodel(layers, path="own.caffemodel", packed=True):
    """`layers` maps a name to its type and its arrays."""
    entries = [
        _field(1, name.encode()) + _field(2, kind.encode()) + b"".join(_field(7, _blob(a, packed)) for a in arrays)
        for name, (kind, *arrays) in layers.items()
    ]
    Path(path).write_bytes(b"".join(_field(100, entry) for entry in entries))
    return path


def prototxt(*lines):
    Path("own.prototxt").write_text("\n".join(lines))
    return Path("own.prototxt")


def layer(name, kind, bottoms, options="", tops=None):
    ends = [f'bottom: "{b}"' for b in bottoms.split()] + [f'top: "{t}"' for t in (tops or name).split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(ends)} {options} }}'


def declared(*shape):
    return f'input: "x" input_shape {{ {" ".join(f"dim: {n}" for n in shape)} }}'


def waves(*shape):
    return np.sin(np.arange(math.prod(shape)) * 1.7 + sum(shape)).reshape(shape).astype(np.float32)


def every_layer():
    """A prototxt and a caffemodel that use most layers and settings, for an input of waves(1, 4, 9, 8)."""
    grouped = "num_output: 6 group: 2 kernel_h: 3 kernel_w: 2 pad_h: 2 pad_w: 1 dilation: 2"
    path = prototxt(
        declared(1, 4, 9, 8),
        layer("conv", "Convolution", "x", f"convolution_param {{ {grouped} }}"),
        layer("bn", "BatchNorm", "conv", "batch_norm_param { eps: 0.01 }", "conv"),
        layer("a/scale", "Scale", "conv", "scale_param { bias_term: true }", "conv"),
        layer("prelu", "PReLU", "conv", tops="conv"),
        layer("pool", "Pooling", "conv", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }"),
        layer("up", "Deconvolution", "pool", "convolution_param { num_output: 4 kernel_size: 3 stride: 2 pad: 1 }"),
        layer("lrn", "LRN", "up", "lrn_param { local_size: 3 alpha: 0.5 }"),
        layer("within", "LRN", "lrn", "lrn_param { local_size: 3 alpha: 0.7 norm_region: WITHIN_CHANNEL }"),
        layer("slice", "Slice", "within", tops="left right"),
        layer("elu", "ELU", "left"),
        layer("leaky", "ReLU", "right", "relu_param { negative_slope: 0.2 }"),
        layer("sum", "Eltwise", "elu leaky", "eltwise_param { coeff: 2 coeff: -1 }"),
        layer("logistic", "Sigmoid", "right"),
        layer("power", "Power", "logistic", "power_param { power: 1.5 scale: 2 shift: 0.25 }"),
        layer("product", "Eltwise", "power left", "eltwise_param { operation: PROD }"),
        layer("join", "Concat", "sum product"),
        layer("max", "Pooling", "join", "pooling_param { kernel_size: 2 stride: 2 }"),
        layer("permute", "Permute", "max", "permute_param { order: 0 order: 2 order: 3 order: 1 }"),
        layer("reshape", "Reshape", "permute", "reshape_param { shape { dim: 0 dim: -1 dim: 4 } }"),
        layer("softmax", "Softmax", "reshape", "softmax_param { axis: 2 }"),
        layer("flat", "Flatten", "softmax"),
        layer("y", "InnerProduct", "flat", "inner_product_param { num_output: 5 }"),
    )
    weights = {
        "conv": ("Convolution", waves(6, 2, 3, 2), waves(6)),
        "bn": ("BatchNorm", waves(6), 6 + waves(6), [4.0]),
        "a/scale": ("Scale", 1 + waves(6), -waves(6)),
        "prelu": ("PReLU", waves(6) / 2),
        "up": ("Deconvolution", waves(6, 4, 3, 3), waves(4)),
        "y": ("InnerProduct", waves(5, 100), waves(5)),
    }
    return path, caffemodel(weights)
