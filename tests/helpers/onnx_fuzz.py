"""Fuzzes the ONNX importer with damaged copies of our files or the standard's: onnx_fuzz.py own|standard ROUNDS."""

import copy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from fuzzing import FLOATS, INTEGERS, fuzz, with_bits_flipped
from onnx import numpy_helper
from own_models import node, save, transformer

from armbench.formats.onnx.importing.importer import IMPORTED
from armbench.formats.onnx.opening import open_onnx

OPERATORS = sorted(IMPORTED)
WEIGHTS = {
    "kernel": np.ones((4, 2, 3, 3), np.float32),
    "vector": np.ones(4, np.float32),
    "gates": np.ones((1, 8, 6), np.float32),
    "recurrence": np.ones((1, 8, 2), np.float32),
    "scale": np.float32(0.1),
    "zero": np.int8(0),
    "scales": np.float32([1, 1, 2, 2]),
    "one": np.int64([1]),
    "three": np.int64([3]),
    "sequence": np.int64([4, -1, 6]),
    "pads": np.int64([0, 1] * 4),
}
CHAINS = (
    [node("Conv", ["x", "kernel", "vector"], ["c"], group=2, pads=[1] * 4), node("Clip", ["c", "scale"], ["y"])],
    [node("ConvTranspose", ["x", "kernel"], ["y"], group=2, strides=[2, 2], output_padding=[1, 1])],
    [node("AveragePool", ["x"], ["y"], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1)],
    [node("BatchNormalization", ["x", *["vector"] * 4], ["n"]), node("LRN", ["n"], ["y"], size=3)],
    [node("Resize", ["x", "", "scales"], ["y"], mode="linear")],
    [node("DepthToSpace", ["x"], ["d"], blocksize=2), node("SpaceToDepth", ["d"], ["y"], blocksize=3)],
    [node("Pad", ["x", "pads"], ["p"], mode="reflect"), node("Slice", ["p", "one", "three", "three"], ["y"])],
    [node("Reshape", ["x", "sequence"], ["s"]), node("LSTM", ["s", "gates", "recurrence"], ["y"], hidden_size=2)],
    [node("QuantizeLinear", ["x", "scale", "zero"], ["q"]), node("DequantizeLinear", ["q", "scale", "zero"], ["y"])],
    [node("TopK", ["x", "three"], ["v", "i"], axis=1), node("GatherElements", ["x", "i"], ["y"], axis=1)],
    [node("Split", ["x"], ["a", "b"], axis=1), node("Einsum", ["a", "b"], ["y"], equation="bhqd,bhkd->bhqk")],
    [node("Shape", ["x"], ["s"]), node("ConstantOfShape", ["s"], ["c"]), node("Concat", ["x", "c"], ["y"], axis=2)],
)


def own_models():
    block = onnx.load(transformer())
    for value in block.graph.input:
        for dimension in value.type.tensor_type.shape.dim:
            dimension.dim_value = 3
    return [block] * 3 + [onnx.load(save("own.onnx", nodes, {"x": [1, 4, 6, 6]}, ["y"], WEIGHTS)) for nodes in CHAINS]


def standard_models():
    from onnx_cases import standard_cases

    by_operator = {}
    for case, given, _ in standard_cases():
        stored = zip(given[1:], case.model.graph.input[1:], strict=True)
        case.model.graph.initializer.extend(numpy_helper.from_array(x, value.name) for x, value in stored)
        by_operator.setdefault(case.model.graph.node[0].op_type, []).append(case.model)
    return [model for models in by_operator.values() for model in models[:8]]  # some operators have a hundred


def places(message):
    """Every field that is set, in a message and in those within it, as (owner, name)."""
    for field, value in message.ListFields():
        yield message, field.name
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from places(inner)


def another(value, names, draw):
    if isinstance(value, str):
        return draw.choice(names)
    if isinstance(value, bytes):  # a tensor's values, and often a shape or an axis
        word = np.int64(draw.choice(INTEGERS)) if draw.random() < 0.8 else np.float32([draw.choice(FLOATS)] * 2)
        at = draw.randrange(max(len(value) // 8, 1)) * 8
        return (value[:at] + word.tobytes() + value[at + 8 :])[: len(value)]
    return draw.choice(FLOATS if isinstance(value, float) else (*INTEGERS, 2**62))


def change(owner, name, names, draw):
    value = getattr(owner, name)
    if hasattr(value, "ListFields") or draw.random() < 0.1:
        owner.ClearField(name)
    elif isinstance(value, str | bytes | int | float):
        setattr(owner, name, another(value, OPERATORS if name == "op_type" else names, draw))
    elif value:
        at, chance = draw.randrange(len(value)), draw.random()
        if chance < 0.2:
            value.append(value[at])
        elif chance < 0.4 or hasattr(value[at], "ListFields"):
            del value[at]
        else:
            value[at] = another(value[at], names, draw)


def damaged(models, draw):
    """Mostly a valid protobuf with senseless fields, which gets further than flipped bits do."""
    model, path = copy.deepcopy(draw.choice(models)), Path("net.onnx")
    if draw.random() < 0.2:
        path.write_bytes(with_bits_flipped(model.SerializeToString(), draw))
        return path
    read = {name for step in model.graph.node for name in step.input}
    parts = [*model.graph.node, *model.graph.input, *(x for x in model.graph.initializer if x.name in read)]
    fields = [place for part in parts for place in places(part)] if draw.random() < 0.9 else list(places(model))
    try:
        for owner, name in draw.sample(fields, draw.randint(1, 2)):
            change(owner, name, sorted({"", *read}), draw)
    except ValueError:  # the field cannot hold that value
        return damaged(models, draw)
    path.write_bytes(model.SerializeToString())
    return path


if __name__ == "__main__":
    originals = own_models() if sys.argv[1] == "own" else standard_models()
    fuzz(open_onnx, partial(damaged, originals), int(sys.argv[2]))
