"""The worker in interpreters that have no armbench."""

import numpy as np
import pytest
from support import cli_json, codes, prepared_python

import armbench


@pytest.mark.long
@pytest.mark.parametrize("runtime", ["litert", "onnxruntime"])
def test_neon_is_real_on_emulated_arm(runtime, arm_python, lenet_data, seven):
    result = cli_json(
        *("run", "lenet", "--target", "neon", "--strict", "--python", arm_python, "--runtime", runtime),
        *("--data", lenet_data, "--input", seven, "--save-output", "y.npy", "--processes", 1),
    )
    assert result["check"]["passed"]
    assert np.load("y.npy").argmax() == 7
    assert (result["system"]["arch"], result["system"]["emulated"]) == ("aarch64", True)
    assert (result["config"]["target"], result["config"]["fallback"]) == ("neon", False)
    assert "emulated" in codes(result)


@pytest.mark.long
@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ("numpy117", ("3.8", "1.17", "opencl", "2022")),
        ("jetpack5", ("3.8", "1.", "litert", "2.13")),
        ("jetpack5", ("3.8", "1.", "onnxruntime", "1.19")),
        ("tflite-runtime", ("3.", "1.", "litert", "2.14")),
    ],
)
def test_old_runtimes_open_the_exports(environment, expected):
    python = prepared_python(f"{environment}/bin/python")
    for model in ["lenet"] if expected[2] == "opencl" else ["lenet", "mobilenet_v2"]:
        result = armbench.run(model, python=python, runtime=expected[2], processes=1)
        assert result.check and result.check.passed, result.error
        found = (result.system.python, result.system.numpy, result.config.runtime, result.config.runtime_version)
        assert all(map(str.startswith, found, expected)), found


def test_a_missing_runtime_says_how_to_get_it():
    with pytest.raises(armbench.UsageError, match=r"has no onnxruntime\. .* setup --python \S+ --runtime onnxruntime$"):
        armbench.run("lenet", python=prepared_python("tflite-runtime/bin/python"), runtime="onnxruntime")
