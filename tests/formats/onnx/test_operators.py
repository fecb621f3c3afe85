"""Imported operators against ONNX's own test cases, and against onnxruntime on the original file."""

import contextlib
import copy
import random
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from direct import ENGINES, assert_close
from onnx import TensorProto, numpy_helper
from onnx_cases import standard_cases
from own_models import node, save

from armbench.formats.onnx.importing.importer import CONVERTERS, IMPORTED
from armbench.formats.onnx.opening import open_onnx
from armbench.formats.sizes import Sizes
from armbench.graph.reference import evaluate
from armbench.support.errors import UsageError

# How many of the standard's cases are imported, by the type of their first input. These only grow.
ACCEPTED = {"float32": 592, "others": 157}
COUNTED_WITH = (1, 24)  # the release of onnx; earlier ones have fewer cases
# They give nothing that an input's values affect, or their cases are all in types or forms that the graph lacks.
NO_CASES = {"Einsum", "If", "Not", "Shape", "Size"}


def imported(case, given):
    """The graph and its inputs, with every operand an input and then with all but the first stored in the file."""
    feeds = {value.name: x for value, x in zip(case.model.graph.input, given, strict=True)}
    if case.model.graph.node[0].op_type == "LayerNormalization":
        del case.model.graph.output[1:]  # statistics for training
    for stored in dict.fromkeys([(), tuple(feeds)[1:]]):
        model = copy.deepcopy(case.model)
        model.graph.initializer.extend(numpy_helper.from_array(feeds[name], name) for name in stored)
        onnx.save(model, "case.onnx")
        fed = {name: x for name, x in feeds.items() if name not in stored}
        with contextlib.suppress(UsageError):
            graph = open_onnx(Path("case.onnx"), Sizes(shapes={name: x.shape for name, x in fed.items()})).graph
            if graph:
                yield graph, fed


def matches(actual, expected, half):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    return np.allclose(actual, expected, *((1e-2, 2e-3) if half else (1e-3, 1e-5)), equal_nan=True)


@pytest.mark.long
def test_the_standard_s_cases_are_imported_rightly_or_refused():
    accepted, operators, wrong = {kind: set() for kind in ACCEPTED}, set(), []
    for case, given, expected in standard_cases():
        for graph, feeds in imported(case, given):
            accepted["float32" if given[0].dtype == np.float32 else "others"].add(case.name)
            operators.add(case.model.graph.node[0].op_type)
            for engine, run in ENGINES.items():
                outputs = run(graph, feeds)
                half = any(x.dtype == np.float16 for x in (*given, *expected))
                if not all(matches(outputs[name], y, half) for name, y in zip(graph.outputs, expected, strict=False)):
                    wrong.append(f"{case.name} on {engine}, given {', '.join(feeds)}")
    assert not wrong
    if tuple(map(int, onnx.__version__.split(".")[:2])) >= COUNTED_WITH:
        counts = {kind: len(names) for kind, names in accepted.items()}
        assert all(counts[kind] >= count for kind, count in ACCEPTED.items()), counts
        assert IMPORTED - operators == NO_CASES


def values(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(np.float32)


def window(draw, rank, kernel):
    attributes = {"strides": [draw.randint(1, 3) for _ in range(rank)]}
    if draw.random() < 0.4:
        return attributes | {"auto_pad": draw.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])}
    return attributes | {"pads": [draw.randrange(length) for length in kernel * 2]}


def random_window(draw):
    rank, kind = draw.choice([1, 2, 2, 2]), draw.choice(["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
    kernel, shape = [draw.randint(1, 4) for _ in range(rank)], [2, 4, *(draw.randint(7, 12) for _ in range(rank))]
    attributes, weights, opset = window(draw, rank, kernel), {}, draw.choice([10, 11, 19, 22])
    if kind == "Conv":
        groups = draw.choice([1, 2, 4])
        attributes |= {"group": groups, "dilations": [draw.randint(1, 2) if "pads" in attributes else 1] * rank}
        weights = {"w": values(8, 4 // groups, *kernel), "b": values(8)}
    elif kind == "ConvTranspose":
        attributes["output_padding"] = [draw.randrange(stride) for stride in attributes["strides"]]
        if draw.random() < 0.2:
            attributes["output_shape"] = [
                n * s - draw.randint(0, 1) for n, s in zip(shape[2:], attributes["strides"], strict=True)
            ]
        attributes["group"] = groups = draw.choice([1, 1, 2, 4])
        weights = {"w": values(4, 3, *kernel), "b": values(3 * groups)}
    else:
        if "auto_pad" in attributes:  # onnxruntime refuses SAME with gaps between windows
            attributes["strides"] = list(map(min, attributes["strides"], kernel))
        attributes |= {"kernel_shape": kernel, "ceil_mode": draw.randint(0, 1)}
        attributes |= {"count_include_pad": draw.randint(0, 1)} if kind == "AveragePool" else {}
    return node(kind, ["x", *weights], ["y"], **attributes), shape, weights, opset


def random_resize(draw):
    shape, mode = [1, 3, draw.randint(1, 14), draw.randint(2, 14)], draw.choice(["nearest", "linear"])
    scales = np.float32([1, 1, *(draw.choice([0.5, 0.6, 1, 1.5, 1.7, 2, 2, 3, 4]) for _ in range(2))])
    if draw.random() < 0.2:
        shape, scales = [shape[i] for i in (0, 2, 3, 1)], scales[[0, 2, 3, 1]]
    opset = draw.choice([8, 9, 10, 11, 13, 13, 19, 19])
    if opset == 8:
        return node("Upsample", ["x"], ["y"], mode=mode, scales=scales.clip(1).tolist()), shape, {}, opset
    if opset < 11:
        kind, scales = ("Upsample", scales.clip(1)) if opset == 9 else ("Resize", scales)
        return node(kind, ["x", "scales"], ["y"], mode=mode), shape, {"scales": scales}, opset
    grid = draw.choice(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
    rounding = draw.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    weights = {"roi": np.float32([]), "scales": scales}
    if draw.random() < 0.5:
        weights |= {"scales": np.float32([]), "sizes": np.ceil(scales * shape).astype(np.int64)}
    attributes = {"mode": mode, "coordinate_transformation_mode": grid, "nearest_mode": rounding}
    return node("Resize", ["x", *weights], ["y"], **attributes), shape, weights, opset


def random_old_style(draw):
    """Settings that were attributes, and Softmax's flattening."""
    axis, ends = draw.randint(0, 3), [draw.choice([-1, 3, 2**31]) for _ in range(2)]
    pads = [0, 0, draw.randint(0, 2), draw.randint(0, 2)] * 2
    return (
        draw.choice(
            [
                node(draw.choice(["Softmax", "LogSoftmax", "Flatten"]), ["x"], ["y"], axis=axis),
                node("Slice", ["x"], ["y"], starts=[draw.randint(0, 2), -4], ends=ends, axes=[2, 1]),
                node("Pad", ["x"], ["y"], pads=pads, value=1.5, mode=draw.choice(["constant", "edge", "reflect"])),
                node("Pad", ["x"], ["y"], pads=[0, -1, 2, 0, 0, 1, -1, -2]),
                node("Clip", ["x"], ["y"], **draw.choice([{"min": -0.5}, {"max": 0.5}, {"min": 0.0, "max": 1.0}])),
                node("Split", ["x"], ["unused", "y"], axis=3, split=[2, 4]),
                node("Unsqueeze", ["x"], ["y"], axes=[axis]),
                node(draw.choice(["ReduceSum", "ReduceMean"]), ["x"], ["y"], axes=[axis], keepdims=draw.randint(0, 1)),
            ]
        ),
        [2, 4, 5, 6],
        {},
        draw.choice([8, 9]),
    )


def original(path, x):
    return onnxruntime.InferenceSession(path).run(["y"], {"x": x})[0]


@pytest.mark.parametrize("make", [random_window, random_resize, random_old_style])
def test_random_settings_agree_with_onnxruntime(make, subtests):
    imported, count = 0, 150
    for seed in range(count):
        operator, shape, weights, opset = make(random.Random(seed))
        graph = open_onnx(save("own.onnx", [operator], {"x": shape}, ["y"], weights, opset), Sizes()).graph
        if graph:
            imported += 1
            with subtests.test(seed=seed):
                x = values(*shape)
                grouped = operator.op_type == "ConvTranspose" and weights["b"].size > 3
                for run in ENGINES.values() if grouped else [evaluate]:
                    assert_close(run(graph, {"x": x})["y"], original("own.onnx", x))
    assert imported > 0.75 * count


HALVES = {
    "last": [node("Mul", ["x", "gate"], ["twice"]), node("Mul", ["twice", "half"], ["y"])],
    "of x": [node("Mul", ["half", "x"], ["halved"]), node("Mul", ["halved", "gate"], ["y"])],
    "of the gate": [node("Mul", ["half", "gate"], ["halved"]), node("Mul", ["x", "halved"], ["y"])],
}


def gelu(root, ending):
    nodes = [node("Div", ["x", "root"], ["u"]), node("Erf", ["u"], ["erf"]), node("Add", ["erf", "one"], ["gate"])]
    weights = {"root": np.float32(root), "one": np.float32(1), "half": np.float32(0.5)}
    return open_onnx(save("gelu.onnx", nodes + ending, {"x": [2, 9]}, ["y"], weights), Sizes())


@pytest.mark.parametrize("ending", HALVES)
def test_gelu_is_found_however_it_is_spelled(ending):
    graph = gelu(2**0.5, HALVES[ending]).graph
    assert [n.op.kind for n in graph.nodes if n.inputs] == ["gelu"]
    assert_close(evaluate(graph, {"x": values(2, 9)})["y"], original("gelu.onnx", values(2, 9)))


@pytest.mark.parametrize("engine", ENGINES)
def test_an_error_function_that_is_no_gelu_stays_one(engine):
    graph, x = gelu(1.5, HALVES["last"]).graph, 3 * values(2, 9)
    assert_close(ENGINES[engine](graph, {"x": x})["y"], original("gelu.onnx", x), 1e-6)


@pytest.mark.parametrize(
    ("nodes", "problem"),
    [
        ([node("Relu", ["x"], ["y"], "act", slope=1.0)], "Relu 'act': Unrecognized attribute: slope"),
        ([node("MaxPool", ["x"], ["y"], kernel_shape=[2, 2], dilations=[2, 2])], "dilation is not supported"),
        ([node("MaxPool", ["x"], ["z", "y"], kernel_shape=[2, 2])], "more than its first output"),
        ([node("Resize", ["x", "", "scales"], ["y"], mode="cubic")], "mode=cubic is not supported"),
        ([node("Cast", ["x"], ["y"], to=TensorProto.DOUBLE)], "a cast to double"),
        ([node("ArgMax", ["x"], ["i"]), node("Sqrt", ["i"], ["y"])], "needs float32, not int64"),
        ([node("Einsum", ["x"], ["y"], equation="abii->abi")], "taking a diagonal"),
        ([node("Det", ["x"], ["d"]), node("Cosh", ["d"], ["c"]), node("NonZero", ["c"], ["y"])], "Det, Cosh, NonZero"),
        ([node("Conv", ["x", "x"], ["y"])], "a weight that is computed at run time"),
        ([node("RandomNormal", [], ["r"], shape=[1]), node("Add", ["x", "r"], ["y"])], "has no RandomNormal"),
        ([node("ConstantOfShape", ["huge"], ["c"]), node("Add", ["x", "c"], ["y"])], "a constant of more than"),
        ([node("Pad", ["x", "far"], ["y"])], "a tensor of shape"),
        ([node("Add", ["x", "z"], ["y"]), node("Relu", ["y"], ["z"])], "cycle"),
        ([node("Add", ["x", "z"], ["y"])], "nothing gives its input 'z'"),
    ],
)
def test_what_cannot_be_imported_exactly_is_named(nodes, problem):
    weights = {"scales": np.float32([1, 1, 2, 2]), "huge": np.int64([2**20] * 2), "far": np.int64([2**20] * 8)}
    model = open_onnx(save("own.onnx", nodes, {"x": [1, 2, 4, 4]}, ["y"], weights), Sizes())
    assert model.graph is None
    assert problem in model.import_problem


def test_an_attribute_that_a_converter_does_not_read_stops_the_import(monkeypatch):
    monkeypatch.setitem(CONVERTERS, "LeakyRelu", CONVERTERS["Relu"])
    model = open_onnx(save("own.onnx", [node("LeakyRelu", ["x"], ["y"], alpha=0.5)], {"x": [1, 2]}), Sizes())
    assert "the attribute alpha is not supported" in model.import_problem
