"""ONNX files as users bring them, built with ONNX's own helpers."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

DETECTOR = Path(__file__).parents[1] / "fixtures" / "detector.onnx"
node = helper.make_node


def save(path, nodes, inputs, outputs=("y",), weights=None, opset=17, **model_options):
    """`inputs` maps a name to a float32 shape, or to (ONNX type, shape). Outputs are float32 of any shape."""
    typed = {
        name: spec if spec and isinstance(spec[-1], list) else (TensorProto.FLOAT, spec)
        for name, spec in inputs.items()
    }
    graph = helper.make_graph(
        nodes,
        "own",
        [helper.make_tensor_value_info(name, *spec) for name, spec in typed.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in (weights or {}).items()],
    )
    domains = {"": opset} | {n.domain: 1 for n in nodes if n.domain}
    opsets = [helper.make_opsetid(*entry) for entry in domains.items()]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8, **model_options), path)
    return Path(path)


def transformer(path="transformer.onnx"):
    """One BERT-like block: input_ids, attention_mask and token_type_ids, each int64 (batch, sequence), to
    logits (batch, 3). It knows 50 tokens and 64 positions."""
    random, width = np.random.default_rng(0), 16
    square = dict.fromkeys(["query", "key", "value", "up", "down"], (width, width))
    shapes = {"words": (50, width), "types": (2, width), "places": (64, width), "head": (width, 3), **square}
    weights = {name: random.normal(0, 0.4, shape).astype(np.float32) for name, shape in shapes.items()}
    weights |= {"gain": np.ones(width, np.float32), "one": np.float32(1), "far": np.float32(-1e4)}
    weights |= {"root": np.float32(width**0.5), "first": np.int64(0), "start": np.int64([0]), "axis1": np.int64([1])}
    nodes = [
        node("Gather", ["words", "input_ids"], ["word"]),
        node("Gather", ["types", "token_type_ids"], ["type"]),
        node("Shape", ["input_ids"], ["length"], start=1),
        node("Slice", ["places", "start", "length"], ["place"]),
        node("Sum", ["word", "type", "place"], ["embedded"]),
        node("LayerNormalization", ["embedded", "gain"], ["x"]),
        *(node("MatMul", ["x", name], [name[0]]) for name in ("query", "key", "value")),
        node("Transpose", ["k"], ["keys"], perm=[0, 2, 1]),
        node("MatMul", ["q", "keys"], ["products"]),
        node("Div", ["products", "root"], ["scores"]),
        node("Cast", ["attention_mask"], ["kept"], to=TensorProto.FLOAT),
        node("Sub", ["one", "kept"], ["hidden"]),
        node("Mul", ["hidden", "far"], ["penalty"]),
        node("Unsqueeze", ["penalty", "axis1"], ["penalties"]),
        node("Add", ["scores", "penalties"], ["masked"]),
        node("Softmax", ["masked"], ["attention"]),
        node("MatMul", ["attention", "v"], ["context"]),
        node("Add", ["x", "context"], ["attended"]),
        node("MatMul", ["attended", "up"], ["wide"]),
        node("Relu", ["wide"], ["active"]),
        node("MatMul", ["active", "down"], ["narrow"]),
        node("Add", ["attended", "narrow"], ["encoded"]),
        node("Gather", ["encoded", "first"], ["pooled"], axis=1),
        node("MatMul", ["pooled", "head"], ["logits"]),
    ]
    tokens = (TensorProto.INT64, ["batch", "sequence"])
    inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], tokens)
    return save(path, nodes, inputs, ["logits"], weights)


def overflowing(weight):
    """Its first layer's values reach `weight` for a white pixel, and its second brings them back."""
    text = "g (float[1, 1, 28, 28] x) => (float[1, 1, 28, 28] y) { a = Conv(x, up) b = Abs(a) y = Conv(b, down) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    for name, value in (("up", weight), ("down", 1e-3)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((1, 1, 1, 1), value, np.float32), name))
    onnx.save(model, "model.onnx")
    return "model.onnx"
