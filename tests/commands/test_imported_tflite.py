"""What the commands can do with a user's .tflite file, now that it has a graph."""

import hashlib
from collections import Counter

import numpy as np
import onnxruntime
import pytest
from real_models import MEDIAPIPE, mediapipe
from support import cli
from tflite_files import on_litert

import armbench
from armbench.formats.tflite.importing.source import TfliteFile

RUNTIMES = ("litert", "onnxruntime")
RUNNABLE = [name for name in MEDIAPIPE if name != "face_landmark_with_attention"]


def operators(path):
    source = TfliteFile(path)
    return Counter(map(source.kind, source.operators))


def test_an_onnx_export_takes_the_same_arrays_and_gives_the_same_answer(data):
    path, x = data / "tflite/pretrainedResnet.tflite", np.random.default_rng(0).random((1, 32, 32, 3), np.float32)
    cli("export", path, "-o", "net.onnx")
    (y,) = onnxruntime.InferenceSession("net.onnx").run(["Identity"], {"input_1": 255 * x})
    np.testing.assert_allclose(y, on_litert(path, {"input_1": 255 * x})["Identity"], atol=1e-5)


@pytest.mark.parametrize("name", ["tflite/pretrainedResnet", "tflite/kws_ref_model", "faults/conv_f16"])
def test_a_round_trip_gains_no_transposes(data, name):
    (again,) = armbench.export(data / f"{name}.tflite", "again.tflite", clean=True)
    before, after = operators(data / f"{name}.tflite"), operators(again)
    assert after["TRANSPOSE"] == 0 and after["CONV_2D"] == before["CONV_2D"]


@pytest.mark.parametrize(("name", "type"), [("f16w", "f32"), ("uint8_io", "int8"), ("dynrange", "int8-dynamic")])
def test_each_kind_of_file_runs_on_onnxruntime_in_its_own_type(data, name, type):
    result = armbench.run(data / f"faults/{name}.tflite", runtime="onnxruntime", once=True)
    assert (result.check.passed, result.model.type) == (True, type)


def test_another_signature_and_another_type(data):
    result = armbench.run(data / "faults/two_sigs.tflite", signature="encode", type="f16", once=True)
    assert (result.check.passed, result.model.type, result.model.macs) == (True, "f16", 129_184)


def test_a_detector_runs_on_onnxruntime_once_it_is_cut(data):
    path = data / "faults/ssd_int8.tflite"
    refusal = cli("run", path, "--runtime", "onnxruntime", status=2).stderr
    assert "TFLite_Detection_PostProcess" in refusal and "'Identity', 'Identity_1'" in refusal
    result = armbench.run(path, runtime="onnxruntime", outputs="Identity,Identity_1", once=True)
    assert (result.check.passed, result.model.type) == (True, "int8")


@pytest.mark.parametrize("name", ["pretrainedResnet", "kws_ref_model"])
def test_a_profile_of_the_file_itself_has_every_multiply(data, name):
    path = data / f"tflite/{name}.tflite"
    result = armbench.profile(path, runs=3)
    assert result.model.artifact_sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert all(bool(layer.macs) == ("CONV" in layer.op or "FULLY" in layer.op) for layer in result.profile.layers)
    assert sum(layer.macs or 0 for layer in result.profile.layers) == result.model.macs


@pytest.mark.parametrize("name", ["f16w", "uint8_io"])
def test_a_trace_has_the_file_s_layers(data, name):
    report = armbench.trace(data / f"faults/{name}.tflite", runtime="onnxruntime")
    assert report.status == "ok" and {"Relu;Conv2D", "Relu_1;Conv2D_1", "Mean"} < {x.name for x in report.layers}


@pytest.mark.slow
def test_a_quantised_mobilenet_on_onnxruntime_has_litert_s_top_1(data):
    path, photos = data / "modern/mobilenet_v1_0.25_128_quant.tflite", data / "photos"
    labels = dict(line.split() for line in (photos / "map.txt").read_text().splitlines())

    def top_1(runtime, photo):
        result = armbench.run(path, runtime=runtime, image=photos / photo, save_output="y.npy", once=True)
        assert (result.check.passed, result.config.precision) == (True, "int8"), result.check
        return np.load("y.npy").argmax() - 1  # class 0 is the background

    own, converted = (np.array([top_1(runtime, photo) for photo in labels]) for runtime in RUNTIMES)
    assert np.count_nonzero(own == converted) >= 11
    assert np.count_nonzero(converted == np.array(list(labels.values()), int)) >= 5  # it is a very small network


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNNABLE)
def test_mediapipe_s_models_pass_in_f32_and_gain_no_transposes(name, data):
    picture = {"image": data / "photos/chelsea.png", "scale": "1/255"}  # on noise, rounding swamps one model's mask
    for runtime in RUNTIMES:
        result = armbench.run(mediapipe(name), runtime=runtime, once=True, **picture)
        assert (result.check.passed, result.check.reference, result.model.type) == (True, "numpy", "f32"), result.check
    (again,) = armbench.export(mediapipe(name), "again.tflite")
    assert operators(again)["TRANSPOSE"] == 0
