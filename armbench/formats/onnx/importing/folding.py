"""Works out the nodes whose inputs are all constant, with ONNX's own evaluator."""

from __future__ import annotations

import math
import warnings

import numpy as np
import onnx

from armbench.formats.onnx.importing.call import Call, widened
from armbench.graph.building import supported

FOLD_LIMIT = 1 << 28  # values in one constant that an operator makes out of nothing

_BROADCASTING = {
    *("Add", "And", "Div", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "Mod", "Mul"),
    *("Or", "Pow", "Sub", "Where", "Xor"),
}
FOLDED = _BROADCASTING | {
    *("Abs", "Cast", "CastLike", "Ceil", "Clip", "Concat", "Constant", "ConstantOfShape", "Cos", "CumSum", "Exp"),
    *("Expand", "EyeLike", "Flatten", "Floor", "Gather", "GatherElements", "GatherND", "Identity", "Log", "Neg"),
    *("NonZero", "Not", "QuantizeLinear", "Range", "Reciprocal", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"),
    *("Reshape", "Round", "ScatterND", "Sin", "Slice", "Split", "Sqrt", "Squeeze", "Tile", "Transpose", "Trilu"),
    "Unsqueeze",
}


def fold(call: Call) -> list[np.ndarray]:
    from onnx.reference import ReferenceEvaluator

    node, tensors = call.proto, call.tensors
    # Only CastLike reads a computed tensor here, and only for its type.
    arrays = {
        name: np.zeros(1, tensors[name].dtype) if tensors.is_computed(name) else tensors.array(name)
        for name in filter(None, node.input)
    }
    size = _made_size(call, [arrays.get(name, np.zeros(0)) for name in node.input])
    supported(size <= FOLD_LIMIT, f"a constant of more than {FOLD_LIMIT:,} values")
    ends = [[onnx.ValueInfoProto(name=name) for name in names] for names in (arrays, node.output)]
    graph = onnx.helper.make_graph([node], "fold", ends[0], ends[1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [widened(np.asarray(value)) for value in ReferenceEvaluator(graph, {"": call.opset}).run(None, arrays)]


def _made_size(call: Call, inputs: list[np.ndarray]) -> float:
    """How many values an operator gives whose output can be far larger than its inputs."""
    match call.proto.op_type, inputs:
        case "ConstantOfShape", [shape]:
            return math.prod(shape.tolist())
        case "Expand", [x, shape]:
            return math.prod(np.broadcast_shapes(x.shape, shape.tolist()))
        case "Tile", [x, repeats]:
            return x.size * math.prod(repeats.tolist())
        case "Range", [start, limit, step]:
            return (limit.item() - start.item()) / step.item()
        case "Gather", [x, indices]:
            return x.size // max(x.shape[call.unread.get("axis", 0)], 1) * indices.size
        case op_type, _ if op_type in _BROADCASTING:
            return math.prod(np.broadcast_shapes(*(x.shape for x in inputs)))
    return sum(x.size for x in inputs)
