import json
import warnings
from pathlib import Path

import pytest
from support import cli, write_model

import armbench


@pytest.fixture
def unknown():
    """A file that does not say how its pictures are preprocessed."""
    convolution = "ConvolutionLayer(1, 1, 2, get_weights_accessor('', ''), None, PadStrideInfo(1, 1, 0, 0))"
    (path,) = armbench.export(write_model("m.py", convolution), "m.onnx")
    return path


def test_pictures_with_no_preprocessing_are_warned_of(unknown, data):
    done = cli("export", unknown, "--type", "int8", "--calibration", data / "photos", "-o", "q.onnx", "--json")
    (warning,) = json.loads(done.stdout)["warnings"]
    assert "--scale" in warning["remedy"]
    assert done.stderr == f"warning: {warning['message']} {warning['remedy']}\n"


def test_python_is_warned_at_its_own_line_and_still_gets_the_paths(unknown):
    with pytest.warns(UserWarning, match="--calibration") as caught:
        assert armbench.export(unknown, "q.onnx", type="int8") == [Path("q.onnx")]
    assert __file__ in [warning.filename for warning in caught]


def test_no_warning_without_a_reason(unknown, data):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        armbench.export(unknown, "q.onnx", type="int8", calibration=data / "photos", scale=1 / 255)
        armbench.export(unknown, "h.onnx", type="f16")
