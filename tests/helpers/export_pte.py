"""Writes .pte files with ExecuTorch's own exporter. pte_files.py runs it, with torch and that exporter on the path.

    export_pte.py FOLDER NAME...

A NAME is one of SMALL, which tests/fixtures/executorch holds, or a built-in model, with its own weights.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torch.nn import functional

from armbench.graph import ops
from armbench.graph.rewrite import optimise
from armbench.loading.models import load_model
from armbench.options import Options


class FromGraph(nn.Module):
    """Enough of the graph for LeNet and MobileNetV2."""

    def __init__(self, graph):
        super().__init__()
        self.nodes, (self.last,) = graph.nodes, graph.outputs.values()
        for number, node in enumerate(self.nodes):
            if isinstance(node.op, ops.Constant):
                self.register_buffer(f"w{number}", torch.tensor(node.op.load()))

    def forward(self, x):
        values = {}
        for number, node in enumerate(self.nodes):
            if node.inputs:
                y = self.compute(node.op, *(values[source] for source in node.inputs))
                values[node] = self.compute(node.activation, y) if node.activation else y
            else:
                values[node] = getattr(self, f"w{number}", x)
        return values[self.last]

    @staticmethod
    def compute(op, x, *rest):
        match op:
            case ops.Conv(pads=((top, bottom), (left, right))):
                is_even = (top, left) == (bottom, right)
                x = x if is_even else functional.pad(x, (left, right, top, bottom))
                padding = (top, left) if is_even else 0
                return functional.conv2d(x, *rest, stride=op.strides, padding=padding, groups=op.groups)
            case ops.Dense():
                return functional.linear(x.flatten(1), *rest)
            case ops.Pool("max", kernel, strides, ops.NO_PADS):
                return functional.max_pool2d(x, kernel, strides)
            case ops.Pool("mean", kernel) if kernel == tuple(x.shape[2:]):
                return functional.adaptive_avg_pool2d(x, 1)
            case ops.Unary("clip", low, high):
                return x.relu() if op == ops.RELU else functional.hardtanh(x, low, high)
            case ops.Binary("add"):
                return x + rest[0]
            case ops.Reshape(shape):
                return x.reshape(shape)
            case ops.Softmax(axis):
                return x.softmax(axis)
        raise NotImplementedError(op)


class Mixed(nn.Module):
    """Two inputs and two outputs, of which XNNPACK can make only the first."""

    def forward(self, picture, shifts):
        return picture.sigmoid(), shifts.cumsum(1)


def dense():
    """y = x @ W.T + 1, where W counts from -30 to 29 in 32nds."""
    layer = nn.Linear(12, 5)
    layer.weight.data, layer.bias.data = torch.arange(-30, 30).reshape(5, 12) / 32, torch.ones(5)
    return layer, (torch.linspace(-2, 3, 12).reshape(1, 12),)


def dense_f16():
    layer, (x,) = dense()
    return layer.half(), (x.half(),)


def dense_int8(is_dynamic=False):
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    layer, inputs = dense()
    scheme = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=is_dynamic)
    observed = prepare_pt2e(torch.export.export(layer, inputs).module(), xnnpack.XNNPACKQuantizer().set_global(scheme))
    observed(*inputs)
    return convert_pt2e(observed), inputs


def convolutions(count):
    torch.manual_seed(0)
    return nn.Sequential(*[nn.Conv2d(8, 8, 3, padding=1)] * count), (torch.rand(1, 8, 64, 64),)


SMALL = {
    "dense": dense,
    "dense_f16": dense_f16,
    "dense_int8": dense_int8,
    "dense_int8-dynamic": lambda: dense_int8(is_dynamic=True),
    "convolutions1": lambda: convolutions(1),
    "convolutions16": lambda: convolutions(16),
    "mixed": lambda: (Mixed(), (torch.rand(1, 3, 4, 5).to(memory_format=torch.channels_last), torch.arange(6)[None])),
}


def built_in(name):
    graph = optimise(load_model(name, Options()).graph)
    (first,) = graph.inputs.values()
    return FromGraph(graph), (torch.from_numpy(np.zeros(first.shape, np.float32)),)


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    for name in names:
        module, inputs = SMALL[name]() if name in SMALL else built_in(name)
        lowered = to_edge_transform_and_lower(torch.export.export(module, inputs), partitioner=[XnnpackPartitioner()])
        Path(folder, f"{name}.pte").write_bytes(lowered.to_executorch().buffer)
