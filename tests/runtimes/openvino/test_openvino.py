import os
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import armbench
from armbench.results.record import System
from armbench.runtimes.openvino import RUNTIME
from armbench.support.errors import UnsupportedError, UsageError

OPENVINO = {"runtime": "openvino", "threads": 1, "once": True}
PORT = '<port id="{}" precision="FP32"><dim>-1</dim><dim>-1</dim></port>'
RELU = f"""<net name="relu" version="11"><layers>
<layer id="0" name="x" type="Parameter" version="opset1">
  <data shape="?,1..8" element_type="f32"/><output>{PORT.format(0)}</output></layer>
<layer id="1" name="relu" type="ReLU" version="opset1">
  <input>{PORT.format(0)}</input><output>{PORT.format(1)}</output></layer>
<layer id="2" name="y" type="Result" version="opset1"><input>{PORT.format(0)}</input></layer>
</layers><edges>
<edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
<edge from-layer="1" from-port="1" to-layer="2" to-port="0"/>
</edges></net>"""


def written(text):
    Path("net.xml").write_text(text)
    Path("net.bin").touch()
    return "net.xml"


def test_its_own_file_may_have_free_sizes_and_nameless_tensors():
    np.save("x.npy", np.float32([[-1, 2, -3], [4, -5, 6]]))
    result = armbench.run(written(RELU), input="x.npy", save_output="y.npy", once=True)
    assert (result.status, result.config.runtime, result.check.passed) == ("ok", "openvino", None)
    assert np.load("y.npy").tolist() == [[0, 2, 0], [4, 0, 6]]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (RELU, "--shape"),
        (RELU[:200], "not well-formed XML"),
        ("<opencv_storage/>", "not an OpenVINO model"),
        (RELU.replace("shape=", "form="), "damaged"),
        (RELU.replace('"f32"', '"u4"'), "'x' is u4"),
        ("<net/>", "has no inputs"),
    ],
)
def test_a_file_that_cannot_be_run_says_why(text, problem):
    with pytest.raises(UsageError, match=problem) as error:
        armbench.run(written(text))
    assert "net.xml" in str(error.value)


def test_f16_weights_are_not_taken_for_f16_arithmetic(lenet_data, seven):
    armbench.run("lenet", data=lenet_data, input=seven, save_output="y.npy", once=True)
    assert armbench.export("lenet", "net.xml", data=lenet_data, type="f16") == [Path("net.xml"), Path("net.bin")]
    assert Path("net.bin").stat().st_size < 2.1 * 431_080
    result = armbench.profile("net.xml", type="f32", input=seven, expect="y.npy", threads=1, runs=3)
    assert (result.config.precision, result.check.passed) == ("f32", True)
    armbench.export("lenet", "batch.xml", data=lenet_data, type="f16", batch=64)  # it omits layers of under 1 µs
    layers = armbench.profile("batch.xml", type="f32", threads=1, runs=3).profile.layers
    assert len(layers) >= 7 and all(layer.time_s >= 0 for layer in layers)


def test_options_reach_it_and_cannot_falsify_the_label():
    with pytest.raises(UnsupportedError, match="INFERENCE_PRECISION_HINT is set by --type"):
        armbench.run("logreg", runtime_option={"INFERENCE_PRECISION_HINT": "bf16"}, **OPENVINO)
    result = armbench.run("logreg", runtime_option={"NUM_STREAMS": "many"}, **OPENVINO)
    assert result.status == "failed" and "many" in result.error and ".cpp" not in result.error


def test_it_never_imports_its_telemetry_and_says_where_its_default_is_not_f32(monkeypatch):
    Path("openvino_telemetry.py").write_text(f"open({os.path.abspath('imported')!r}, 'w')")
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    result = armbench.run("logreg", **OPENVINO)
    assert result.status == "ok" and not Path("imported").exists()

    def messages(**system):
        return " ".join(notice.message for notice in RUNTIME.notices(replace(result, system=System(**system))))

    assert "computes in f16" in messages(fp16=True)
    assert "computes in bf16" in messages(features=["avx2", "avx512_bf16"])
    assert not messages(fp16=False, features=["asimd"])
    result.config.kernels = "acl, ref_any"
    assert "reference kernels" in messages()


@pytest.mark.slow
def test_a_layer_can_stay_in_floats():
    result = armbench.run("lenet", type="int8", keep_float="ip2", **OPENVINO)
    assert (result.check.passed, result.config.precision) == (True, "int8 and f32")
