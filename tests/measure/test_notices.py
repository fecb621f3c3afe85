"""What a result says of its inputs and of what ran is true."""

import numpy as np
import pytest
from PIL import Image
from support import cli, codes, write_model

import armbench
from armbench.formats.tflite.file import with_signatures_mended
from armbench.worker.tensors import precision_of_half


@pytest.fixture
def faults(data):
    return data / "faults"


def warning(result, code):
    (found,) = (notice for notice in result.warnings if notice.code == code)
    return f"{found.message} {found.remedy}"


@pytest.mark.parametrize(
    ("options", "warns"), [({}, True), ({"crop_ratio": 0.9}, True), ({"scale": 1}, False), ({"mean": 127}, False)]
)
def test_a_picture_for_a_model_of_unknown_preprocessing(faults, options, warns):
    result = armbench.run(faults / "conv.onnx", image=faults / "up.png", once=True, **options)
    assert ("unknown-preprocessing" in codes(result)) == warns


def test_such_a_model_is_not_calibrated_on_pictures_and_one_that_has_its_own_is(faults):
    options = {"type": "int8", "runtime": "onnxruntime", "calibration": faults / "up.png", "once": True}
    with pytest.raises(armbench.UsageError, match=r"(?s)cannot be calibrated on.*--scale 1/255 "):
        armbench.run(faults / "conv.onnx", **options)
    assert "unknown-preprocessing" not in codes(armbench.run("lenet", **options))


def test_a_quantised_input_takes_a_pictures_bytes_as_they_are_and_says_when_it_clips(faults):
    options = {"image": faults / "up.png", "crop_ratio": 1, "once": True}
    result = armbench.run(faults / "uint8_io.tflite", **options)
    assert (result.predictions[0].id, result.predictions[0].score) == (0, pytest.approx(0.1992, abs=1e-4))
    assert not codes(result) & {"clipped-input", "unknown-preprocessing"}
    assert "were clipped" in warning(armbench.run(faults / "uint8_io.tflite", scale=1, **options), "clipped-input")


def test_an_input_beyond_the_calibrations_range_is_said_to_clip():
    Image.new("L", (28, 28), 40).save("dark.png")
    Image.new("L", (28, 28), 250).save("bright.png")
    result = armbench.run("lenet", type="int8", calibration="dark.png", image="bright.png", once=True)
    assert "100% of its values" in warning(result, "clipped-input")


def test_an_integer_input_that_was_made_up_is_named(faults):
    assert "'n'" in warning(armbench.run(faults / "length_in.onnx", once=True), "made-up-input")
    assert "made-up-input" not in codes(armbench.run(faults / "length_in.onnx", input=faults / "n200.npz", once=True))


def test_the_original_is_told_from_a_conversion_and_the_runtimes_warning_is_shown(faults):
    path = faults / "weights_as_inputs.onnx"
    original = armbench.run(path, runtime="onnxruntime", once=True)
    assert original.model.artifact == "original"
    assert all(words in warning(original, "runtime-warning") for words in ("appears in graph inputs", "--clean"))
    cleaned = armbench.run(path, runtime="onnxruntime", clean=True, once=True)
    assert (cleaned.model.artifact, cleaned.check.passed) == ("converted", True)
    assert "runtime-warning" not in codes(cleaned)
    screen = cli("compare", f"{path} --runtime onnxruntime", f"{path} --runtime litert", "--processes", 1).stdout
    assert "converted" in screen and "appears in graph inputs" in screen


def test_an_opset_that_is_too_new_gets_one_line(faults):
    error = armbench.run(faults / "too_new.onnx", once=True).error
    assert "opset, 29, is above" in error and "--runtime litert" in error and ".cc" not in error and len(error) < 250
    assert armbench.run(faults / "too_new.onnx", runtime="litert", once=True).check.passed


def test_dynamic_int8_is_named_and_gets_no_warning(faults):
    result = armbench.run(faults / "dynrange.tflite", once=True)
    assert (result.model.type, result.check.passed) == ("int8-dynamic", True)
    assert "int8-dynamic" in result.config.precision and "other-precision" not in codes(result)
    assert armbench.run(faults / "dynrange.tflite", type="int8", once=True).status == "ok"


def test_nor_does_a_file_with_16_bit_activations():
    from litert_quantizer import quantizer, recipe

    (path,) = armbench.export(
        write_model("m.py", "FullyConnectedLayer(8, DummyAccessor(), None)", shape="8"), "m.tflite"
    )
    tool = quantizer.Quantizer(str(path), recipe.static_wi8_ai16())
    ranges = tool.calibrate({"serving_default": [{"input": np.linspace(0, 1, 8, dtype=np.float32)[None]}]})
    path.write_bytes(with_signatures_mended(tool.quantize(ranges).quantized_model, path.read_bytes()))
    result = armbench.run(path, once=True)
    assert (result.status, result.config.precision) == ("ok", "int16x8")
    assert "other-precision" not in codes(result)


@pytest.mark.parametrize("signature", ["encode", "decode"])
def test_every_signature_is_seen_to_use_xnnpack(faults, signature):
    result = armbench.run(faults / "two_sigs.tflite", signature=signature, once=True)
    assert (result.config.kernels, result.config.precision, result.check.passed) == ("XNNPACK", "f32", True)
    assert result.identity.network["signature"] == signature


def test_an_export_that_leaves_operators_outside_the_delegate_says_so():
    layers = ["ConvolutionLayer(3, 3, 8, DummyAccessor(), None, PadStrideInfo())"]
    assert "outside-delegate" not in codes(armbench.run(write_model("a.py", *layers), once=True))
    layers.append("NormalizationLayer(NormalizationLayerInfo(NormType.CROSS_MAP))")
    assert "50%" in warning(armbench.run(write_model("b.py", *layers), once=True), "outside-delegate")


@pytest.mark.parametrize(
    ("values", "precision"),
    [([7], None), ([0, 1, 0.5, 6], None), ([np.float16(0.1234), 3], "f16"), ([0.1234, 3], "f32"), ([1e-9], "f32")],
)
def test_labels_and_saturated_values_do_not_prove_f16(values, precision):
    assert precision_of_half([np.float32(values)]) == precision
