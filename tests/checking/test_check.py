"""Planted faults, which the check must catch and `trace` must place."""

from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from own_models import save
from planted import columns_in_hwc_order, lost_biases, spoiled
from support import codes, stored, write_model

import armbench
from armbench.checking.rounding import F16, F32, INT8
from armbench.checking.yardstick import Yardstick
from armbench.cli import main
from armbench.graph import reference
from armbench.graph.inputs import default_inputs
from armbench.loading.models import ModelOptions, load_model


@pytest.mark.parametrize("fault", [columns_in_hwc_order, lost_biases])
@pytest.mark.parametrize("trained", [True, False])
@pytest.mark.parametrize("runtime", ["litert", "onnxruntime"])
def test_a_planted_fault_is_a_wrong_answer(fault, trained, runtime, plant, lenet_data, seven):
    plant(fault)
    with pytest.raises(SystemExit, match="1"):
        main(
            [
                "run",
                "lenet",
                "--runtime",
                runtime,
                "--data",
                lenet_data if trained else "synthetic",
                "--input",
                seven,
                "--once",
            ]
        )
    (result,) = stored()
    assert (result["status"], result["check"]["passed"]) == ("wrong", False)
    assert "armbench trace lenet" in result["warnings"][-1]["remedy"]
    assert not Path("tmp-ck-timer.json").exists()


@pytest.mark.parametrize("fault", [columns_in_hwc_order, lost_biases])
@pytest.mark.parametrize("type", ["f16", "int8"])
def test_lower_precision_does_not_hide_a_fault(fault, type, plant, lenet_data):
    plant(fault)
    assert armbench.run("lenet", runtime="onnxruntime", data=lenet_data, type=type, once=True).status == "wrong"


@pytest.mark.parametrize("layer", ["conv1", "conv2", "ip1"])
@pytest.mark.parametrize("runtime", ["litert", "onnxruntime"])
def test_trace_names_the_layer_with_the_fault(layer, runtime, plant):
    plant(lambda graph: lost_biases(graph, [layer]))
    report = armbench.trace("lenet", runtime=runtime)
    assert (report.status, report.first_wrong) == ("wrong", layer)


def test_trace_passes_a_sound_model_and_shows_merged_layers():
    report = armbench.trace("mobilenet_v2")
    assert (report.status, report.first_wrong) == ("ok", None)
    first = report.layers[0]
    assert (first.name, first.merged, first.shape) == ("Conv", ["Conv/BatchNorm", "Conv/Relu"], [1, 32, 112, 112])
    assert 0 == first.min < first.max <= 6


@pytest.mark.parametrize("name", ["lenet", "squeezenet_v1_1", "mobilenet_v1", "resnet18"])
def test_under_synthetic_weights_the_output_depends_on_early_and_late_layers(name):
    model = load_model(name, ModelOptions(data="synthetic"))
    inputs = default_inputs(model.inputs)
    expected = reference.evaluate(model.graph, inputs)
    biased = [node for node in model.graph.nodes if len(node.inputs) > 2 and type(node.op).__name__ != "Concat"]
    for node in (biased[0], biased[len(biased) // 2], biased[-1]):
        faulty = spoiled(model.graph, node.layers, len(node.inputs) - 1, np.zeros_like)
        outcome = Yardstick(F32, ["output"]).compare(reference.evaluate(faulty, inputs), expected)
        assert outcome.error > 10 * outcome.tolerance, node


@pytest.mark.parametrize("arithmetic", [F32, F16, INT8], ids=lambda arithmetic: arithmetic.name)
def test_no_kind_of_nonsense_passes(arithmetic):
    yardstick = Yardstick(arithmetic)
    wanted = np.random.default_rng(0).random((1, 6, 50)) * np.array([640] * 4 + [1] * 2)[:, None]
    lost_scores = wanted * np.array([1] * 4 + [0] * 2)[:, None]
    one_nan = np.where(wanted == wanted.max(), np.nan, wanted)
    for got in (lost_scores, one_nan, wanted * 0, wanted[0], wanted[..., ::-1], wanted + np.inf):
        assert yardstick.compare({"y": got}, {"y": wanted}).differs
    assert yardstick.compare({}, {"y": wanted}).differs
    assert yardstick.compare({"y": wanted.astype(np.float32)}, {"y": wanted}).agrees


def test_one_value_of_a_wide_output_is_not_diluted():
    logits = np.random.default_rng(0).standard_normal((1, 1000))
    logits[0, 7] = 6
    without_winner = np.where(logits == 6, 0, logits)
    assert np.sqrt(np.mean((without_winner - logits) ** 2) / np.mean(logits**2)) < 0.25
    outcome = Yardstick(INT8, lowered=True).compare({"y": without_winner}, {"y": logits})
    assert (outcome.differs, outcome.place) == (True, "'y'[0, 7]")


def test_an_answer_of_zeros_is_called_a_weak_check():
    model = write_model("flat.py", "ActivationLayer(ActivationLayerInfo(Activation.TANH))")
    assert "weak-check" in codes(armbench.run(model, once=True))


@pytest.mark.parametrize(("offset", "is_weak"), [(1e6, True), (1, False)])
def test_a_pass_is_called_weak_where_rounding_swamps_the_answer(offset, is_weak):
    """Near a million, one f32 is a sixteenth from the next."""
    nodes = [make_node("Add", ["x", "c"], ["a"]), make_node("Abs", ["a"], ["b"]), make_node("Sub", ["b", "c"], ["y"])]
    save("cancels.onnx", nodes, {"x": [1, 64]}, weights={"c": np.float32([offset])})
    result = armbench.run("cancels.onnx", once=True)
    assert result.check.passed
    assert ("weak-check" in codes(result)) == is_weak
