"""--keep-float auto, on small models whose trouble is known because it was put there."""

import shlex

import numpy as np
import onnx
import pytest
from support import ROOT, cli, cli_json, codes, stored

import armbench
from armbench.quantising import quantiser

DETECTOR = ROOT / "tests" / "fixtures" / "detector.onnx"
RUNTIMES = ["onnxruntime", "litert"]
AUTO = {"type": "int8", "keep_float": "auto", "calibration": "samples.npy"}
FLAGS = ("--type", "int8", "--calibration", "samples.npy")


def write_chain(names="abcde"):
    """Five convolutions. One channel between the second and the third is 3,000 times the size of the rest."""
    random, nodes, weights = np.random.default_rng(0), [], []
    for index, name in enumerate(names):
        values = random.normal(0, 0.15, (8, 8, 3, 3))
        if index == 1:
            values[0] *= 3000
        if index == 2:
            values[:, 0] /= 3000
        weights.append(onnx.numpy_helper.from_array(np.float32(values), f"w{index}"))
        nodes.append(onnx.helper.make_node("Conv", [f"t{index}", f"w{index}"], [f"c{index}"], name, pads=[1] * 4))
        nodes.append(onnx.helper.make_node("Relu", [f"c{index}"], [f"t{index + 1}"], f"relu{index}"))
    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (1, 8, 8, 8))] for name in ("t0", "t5")]
    graph = onnx.helper.make_graph(nodes, "chain", *ends, weights)
    onnx.save(
        onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]), "chain.onnx"
    )
    np.save("samples.npy", np.float32(random.normal(size=(20, 8, 8, 8))))
    np.save("others.npy", np.float32(random.normal(size=(20, 8, 8, 8))))
    return "chain.onnx"


@pytest.fixture
def chain(in_empty_folder):
    return write_chain()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_two_layers_around_the_outlier_stay_float_and_the_list_repeats_the_file(chain, runtime):
    found = armbench.evaluate(chain, "others.npy", runtime=runtime, **AUTO)
    record = found.quantisation
    assert (sorted(record.keep_float), record.int8_share, record.search.reached) == (["b", "c"], 0.6, True)
    assert (found.status, found.check.passed, found.config.precision) == ("ok", True, "int8 and f32")
    assert found.accuracy.metrics["snr_db"] > 20 > 10 > record.search.before.metrics["snr_db"]
    assert stored()[0]["quantisation"]["keep_float"] == record.keep_float

    again = armbench.run(chain, runtime=runtime, once=True, **{**AUTO, "keep_float": record.keep_float})
    assert again.model.artifact_sha256 == found.model.artifact_sha256
    assert (again.quantisation.search, again.quantisation.ranges) == (None, "fitted")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_lone_layer_between_integer_ones_really_runs_in_floats(chain, runtime):
    result = armbench.run(chain, runtime=runtime, once=True, no_check=True, **{**AUTO, "keep_float": "d"})
    assert result.config.precision == "int8 and f32"


def test_the_vendors_int8_is_computed_rightly_but_is_ruined_and_trace_ranks_as_the_search_does(chain):
    options = {"runtime": "onnxruntime", "type": "int8", "calibration": "samples.npy"}
    vendors, ours = (armbench.run(chain, once=True, quantiser=name, **options) for name in ("vendor", None))
    assert (vendors.status, vendors.gate, vendors.quantisation) == ("ok", "failed", None)
    assert vendors.quality.loss > 0.5 > 0.01 > ours.quality.loss and ours.gate is None
    assert "Leave out --quantiser" in vendors.warnings[-1].remedy
    report = armbench.trace(chain, **options)
    assert (report.status, report.ranking) == ("ok", ours.quantisation.search.ranking)
    screen = cli("trace", chain, *FLAGS, "--runtime", "onnxruntime", "--keep-float", "none").stdout
    assert 0 < screen.index("drift, alone in int8") < screen.index("Every layer matches")


def test_the_printed_option_repeats_an_export_whatever_the_layers_are_called():
    model = write_chain(["a", "auto", "it's [1, 2]", "d", "e"])
    screen = cli("export", model, *FLAGS, "--keep-float", "auto", "-o", "found.tflite").stdout
    assert "60.0% of the multiply-adds" in screen
    assert "a drift of at most 2% on 20 calibration samples: reached" in screen
    option = shlex.split(screen.split("Repeat it with: ")[1].splitlines()[0])
    repeated = cli_json("export", model, *FLAGS, *option, "-o", "repeated.tflite")
    assert repeated["quantisation"]["int8_share"] == 0.6
    with open("found.tflite", "rb") as found, open("repeated.tflite", "rb") as again:
        assert found.read() == again.read()


def test_a_fidelity_minimum_is_the_goal_and_one_out_of_reach_is_said_to_be(chain):
    def searched(least, **options):
        return armbench.run(chain, runtime="onnxruntime", once=True, min={"snr_db": least}, **{**AUTO, **options})

    assert searched(-10).quantisation.keep_float == ["none"]
    assert sorted(searched(20, keep_float="e,auto").quantisation.keep_float) == ["b", "c", "e"]
    missed = searched(100)
    assert (missed.quantisation.search.reached, "goal-missed" in codes(missed)) == (False, True)
    assert missed.quantisation.int8_share >= 0.5
    assert missed.identity.precision["min"] == {"snr_db": 100}


def test_the_search_is_cached_and_blind_to_the_scored_samples(chain, monkeypatch):
    first = armbench.evaluate(chain, "others.npy", runtime="onnxruntime", **AUTO)
    for slow in ("run_each", "fitted_ranges"):
        monkeypatch.setattr(quantiser, slow, None)
    np.save("others.npy", 3 * np.load("others.npy"))
    assert armbench.evaluate(chain, "others.npy", runtime="onnxruntime", **AUTO).quantisation == first.quantisation
    with pytest.raises(TypeError, match="not callable"):
        armbench.run(chain, **{**AUTO, "calibration": "others.npy"})


@pytest.mark.slow
def test_compare_and_sweep_say_what_the_search_found(chain):
    shared = ("--runtime", "onnxruntime", "--threads", 1, "--processes", 2, "--runs", 3, "--warmup", 0)
    compared = cli("compare", chain, shlex.join([chain, *FLAGS, "--keep-float", "auto"]), *shared)
    swept = cli("sweep", chain, *FLAGS, "--keep-float", "auto", *shared)
    for done in (compared, swept):
        assert "60.0% of the multiply-adds in int8.\nRepeat it with: --keep-float" in done.stdout


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_model_with_boxes_and_scores_in_one_tensor_keeps_its_scores(runtime):
    pictures = np.random.default_rng(0).random((5, 3, 128, 128), np.float32)
    np.save("x.npy", pictures[:1])
    np.save("samples.npy", pictures[1:])

    def scores(**options):
        result = armbench.run(DETECTOR, runtime=runtime, input="x.npy", once=True, **options)
        return result, result.outputs["detections"][0, 4:]

    (_, exact), (result, mixed) = scores(), scores(task="detect:yolo", **AUTO)
    assert result.check.passed
    assert result.quantisation.int8_share > 0.65
    assert np.linalg.norm(mixed - exact) < 0.25 * np.linalg.norm(exact)  # plain int8 loses them all


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "f32", "calibration": None}, "--keep-float is for taking a float model to a lower --type"),
        (
            {"type": "int8-dynamic", "calibration": None},
            "this --keep-float auto is only for --type int8",
        ),
        ({"keep_float": "auto,nothing"}, "chain has no layer 'nothing'"),
        ({"keep_float": "*"}, "--keep-float leaves no convolution or matrix product"),
        ({"min": "map=0.2"}, "the search sees no labels"),
        ({"min": "cosine:nothing=0.9"}, "the calibration samples give no such metric"),
        ({"keep_float": "b", "min": "snr_db=20"}, "only as the goal of int8's --keep-float auto"),
        ({"quantiser": "vendor"}, "does not go with --quantiser vendor"),
    ],
)
def test_what_cannot_be_searched_is_refused(chain, options, message):
    with pytest.raises(armbench.UsageError, match=message):
        armbench.export(chain, "out.onnx", **{**AUTO, **options})


def test_a_file_without_layers_cannot_be_searched():
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[1, 40] x) => (float[1, 40] y) { y = Atan(x) }'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    with pytest.raises(armbench.UsageError, match="needs the layers of model, which cannot be imported"):
        armbench.run("model.onnx", type="int8", keep_float="auto")
