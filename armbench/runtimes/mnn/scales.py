"""int8's scales, in the form that MNN's converter takes.

MNN's own quantiser is not used: it adds int8 Winograd convolutions, which are a quarter out on LeNet.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from armbench.formats.converting import layer_of
from armbench.graph.graph import Graph, Node, keeps_its_size, scalar, stored_values
from armbench.graph.ops import Binary, Pool, Quantize
from armbench.graph.reference import compute
from armbench.graph.rewrite import Rewriter, rewrite, without_scales
from armbench.runtimes.mnn import file
from armbench.runtimes.mnn.file import Op

Ranges = Mapping[str, Sequence[float]]

_LOWEST, _HIGHEST = -128, 127
_TINY, _NEVER_MET = 1e-12, 1e30
_RESCALING = (file.BINARY, file.CONVOLUTION, file.DEPTHWISE, file.ELTWISE, file.UNARY)


def quantisable(ops: Sequence[Op]) -> list[Op]:
    """The converter has made convolutions of the dense layers."""
    return [op for op in ops if op.largest_weights is not None and len(op.inputs) == 1]


def tensors_of(layers: Sequence[Op]) -> list[str]:
    return list(dict.fromkeys(name for op in layers for name in (*op.inputs, *op.outputs)))


def in_floats(scaled: Graph) -> Graph:
    """The graph to convert. MNN would spread a scale to the floats beside it, so a bound parts them."""

    def parted(rewriter: Rewriter, node: Node) -> Node:
        x = node.inputs[0]
        if isinstance(node.op, Quantize) and not stored_values(node):
            moves_floats = keeps_its_size(x) and not all(isinstance(y.op, Quantize) for y in x.inputs)
            is_at_an_edge = _is_mean(x) or moves_floats or not rewriter.used_once(x)
        else:
            is_at_an_edge = _is_mean(node) and isinstance(x.op, Quantize)
        if not is_at_an_edge:
            return node
        return replace(node, inputs=(rewriter.make(Binary("min"), x, scalar(_NEVER_MET, x)),))

    return without_scales(rewrite(scaled, parted))


def _is_mean(node: Node) -> bool:
    return isinstance(node.op, Pool) and node.op.kind == "mean"


def taken_from(scaled: Graph, layers: Sequence[Op]) -> tuple[list[Op], Ranges]:
    """The layers that are int8 in the graph, and their tensors' ranges there.

    The converter renames and merges layers, so each is known by its weights, and only among sharers by its name.
    """
    by_weights = defaultdict(list)
    for node in scaled.nodes:
        product = node.inputs[0] if isinstance(node.op, Quantize) else node
        if product is not node and product.macs and all(isinstance(x.op, Quantize) for x in product.inputs[:2]):
            weights = compute(product.inputs[1].inputs[0]) if stored_values(product.inputs[1]) else np.zeros(1)
            by_weights[np.abs(weights).reshape(len(weights), -1).max(1).tobytes()].append(node)
    chosen, ranges = [], dict[str, Sequence[float]]()
    for op in layers:
        alike = by_weights[op.largest_weights.tobytes()] if op.largest_weights is not None else []
        name = layer_of(op.name.removesuffix("__matmul_converted"))
        if results := [node for node in alike if name in node.layers or scaled.outputs.get(name) is node] or alike:
            chosen.append(op)
            ranges[op.inputs[0]] = _range_of(node.inputs[0].inputs[0] for node in results)
            ranges[op.outputs[0]] = _range_of(results)
    return chosen, ranges


def _range_of(nodes: Iterable[Node]) -> tuple[float, float]:
    grids = [node.op for node in nodes if isinstance(node.op, Quantize)]
    limits = [grid.values(grid.steps(np.array([-np.inf, np.inf]))) for grid in grids]
    return float(np.min(limits)), float(np.max(limits))


def compression_settings(ops: Sequence[Op], layers: Sequence[Op], ranges: Ranges) -> dict[str, object]:
    halved = _right_only_on_positive_steps(ops)

    def activation(name: str) -> list[dict[str, object]]:
        low, high = ranges[name]
        lowest = 0 if name in halved else _LOWEST
        scale = max(high - low, _TINY) / (_HIGHEST - lowest)
        return [_steps(name, [scale], lowest) | {"zero_point": lowest - round(low / scale)}]

    def weights(op: Op) -> list[dict[str, object]]:
        assert op.largest_weights is not None
        return [_steps(op.name, (op.largest_weights.clip(_TINY) / _HIGHEST).tolist(), -_HIGHEST)]

    settings = [
        {
            "op_name": op.name,
            "input": activation(op.inputs[0]),
            "output": activation(op.outputs[0]),
            "weight": weights(op),
        }
        for op in layers
    ]
    return {
        "version": "0.0.0",
        "mnn_uuid": "armbench",
        "algo": [{"type": "QUANTIZE", "quant_params": {"layer": settings}}],
    }


def _steps(name: str, scales: list[float], lowest: int) -> dict[str, object]:
    return {"name": name, "bits": 8, "scales": scales, "clamp_min": lowest, "clamp_max": _HIGHEST}


def _right_only_on_positive_steps(ops: Sequence[Op]) -> set[str]:
    """The ReLU after a sum cuts at step 0, whatever the zero point. On x86, a max pool misreads the steps' signs.

    MNN passes a tensor's scale on through the operators that only move or select values.
    """
    shared = {name for op in ops if op.ends_in_relu or op.is_max_pool for name in op.outputs}
    movers = [{*op.inputs, *op.outputs} for op in ops if op.type not in _RESCALING]
    while reached := [tensors for tensors in movers if tensors & shared and tensors - shared]:
        shared.update(*reached)
    return shared
