"""What a result says of its inputs and of what ran is true."""

import numpy as np
import pytest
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
