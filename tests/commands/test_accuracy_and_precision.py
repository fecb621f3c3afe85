"""`eval`, FP16 and int8."""

import tracemalloc

import numpy as np
import pytest
from support import ROOT, cli, cli_json, codes, missing

import armbench
from armbench.loading.models import ModelOptions, load_model

RUNTIMES = ["litert", "onnxruntime"]
DETECTOR = ROOT / "tests" / "fixtures" / "detector.onnx"


@pytest.fixture(autouse=True)
def quantizer():
    try:
        import litert_quantizer  # noqa: F401
    except ImportError:
        missing("the int8 extra")


@pytest.mark.long
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_lenet_gets_its_known_score_and_lower_precision_costs_little(runtime, data, lenet_data):
    def scored(**options):
        result = armbench.evaluate("lenet", data / "mnist", runtime=runtime, data=lenet_data, threads=1, **options)
        assert result.check.passed
        return result

    exact = scored(batch=64).accuracy
    assert (exact.count, exact.metrics["top1"], exact.metrics["top5"]) == (10_000, 0.9916, 1.0)
    half, uncalibrated, calibrated = (
        scored(type="f16"),
        scored(type="int8", calibration="synthetic"),
        scored(type="QASYMM8", calibration=data / "mnist"),
    )
    assert min(result.accuracy.metrics["top1"] for result in (half, uncalibrated, calibrated)) >= 0.9916 - 0.003
    assert uncalibrated.config.precision == "int8"
    assert ("uncalibrated" in codes(uncalibrated), "uncalibrated" in codes(calibrated)) == (True, False)
    assert ("other-precision" in codes(half)) == (half.config.precision != "f16")


@pytest.mark.long
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_onnx_file_scores_alike_untouched_and_imported(runtime, data):
    result = cli_json(
        "eval", data / "onnx/mnist.onnx", "--dataset", data / "mnist", "--runtime", runtime, "--threads", 1
    )
    assert (result["accuracy"]["count"], result["accuracy"]["metrics"]["top1"]) == (10_000, 0.989)


def test_preprocessing_flags_override_the_models_own(data, lenet_data):
    screen = cli("eval", "lenet", "--data", lenet_data, "--dataset", data / "mnist", "--scale", 1, "--batch", 50).stdout
    assert "9,894 of 10,000" in screen


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "repository"), [("resnet18", "resnet18.a1_in1k"), ("resnet50_v1_5", "resnet50.a1_in1k")]
)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_real_resnets_know_the_photographs(name, repository, runtime, data):
    try:
        result = armbench.evaluate(name, data / "photos/map.txt", data=f"hf:timm/{repository}", runtime=runtime)
    except armbench.UsageError as error:
        missing(f"timm's weights ({error})")
    assert result.accuracy.metrics["top1"] >= 11 / 12
    assert result.accuracy.metrics["top5"] == 1


def test_ten_times_the_samples_need_no_more_memory(data, lenet_data):
    def peak(limit):
        tracemalloc.start()
        armbench.evaluate("lenet", data / "mnist", data=lenet_data, limit=limit, batch=50)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(50)
    assert peak(10_000) < 1.2 * peak(1000)


@pytest.mark.long
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_detector_loses_its_scores_in_the_vendors_int8_and_keeps_them_in_the_default(runtime):
    (spec,) = load_model(DETECTOR, ModelOptions()).inputs.values()
    np.save("samples.npy", np.random.default_rng(0).random((4, *spec.shape[1:]), np.float32))
    options = {"runtime": runtime, "type": "int8", "calibration": "samples.npy", "once": True}
    lossy, mended = (armbench.run(DETECTOR, quantiser=name, **options) for name in ("vendor", None))
    assert (lossy.status, lossy.gate, lossy.quality.loss > 0.5) == ("ok", "failed", True)
    assert (mended.check.passed, mended.quality.passed) == (True, True)
    assert "int8" in mended.config.precision


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_keep_float_takes_wildcards_and_shows_in_the_precision(runtime):
    assert (
        armbench.run("lenet", runtime=runtime, type="int8", keep_float="ip*", once=True).config.precision
        == "int8 and f32"
    )


def test_users_float_files_are_quantised_too(data):
    for path in (data / "onnx/mnist.onnx", data / "tflite/arm_simple_mnist.tflite"):
        result = armbench.run(path, type="int8", calibration=data / "mnist", once=True)
        assert result.check.passed, result.check
        assert "int8" in result.config.precision


@pytest.mark.parametrize(("type", "share"), [("f16", 0.55), ("int8", 0.3)])
@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
def test_exports_at_lower_precision_are_smaller_and_say_what_they_are(type, share, suffix):
    (path,) = armbench.export(
        "lenet", f"small.{suffix}", type=type, calibration="synthetic" if type == "int8" else None
    )
    assert path.stat().st_size < share * 4 * 431080
    result = armbench.run(path, once=True, save_output="y.npy")
    assert (result.model.type, result.status) == (type, "ok")
    assert np.load("y.npy").sum() == pytest.approx(1, abs=0.01)
