"""The `opencl` runtime through the commands."""

import re

import pytest
from support import cli, codes, missing

import armbench


@pytest.fixture(autouse=True)
def device():
    try:
        armbench.run("logreg", runtime="opencl", once=True, results="probe")
    except armbench.UsageError as error:
        missing(f"pyopencl and an OpenCL device ({error})")


def test_cl_chooses_it_and_compiling_is_told_apart_from_a_warm_setup(own_cache):
    cold, warm = (armbench.run("lenet", target="cl", strict=True, processes=3) for _ in range(2))
    assert (cold.config.runtime, cold.config.target, cold.check.passed) == ("opencl", "cl", True)
    assert (cold.config.threads is None) == (cold.config.device_type != "cpu")
    assert (cold.config.kernel_cache_warm, warm.config.kernel_cache_warm) == (False, True)
    assert (cold.cold_setup_s, warm.cold_setup_s) == (cold.processes[0].setup_s, None)
    assert cold.setup_s.median == pytest.approx((cold.processes[1].setup_s + cold.processes[2].setup_s) / 2)


def test_the_method_reaches_the_layers_and_tuning_is_remembered():
    result = armbench.run("lenet", runtime="opencl", convolution_method="gemm", once=True)
    assert result.config.layer_methods["conv2"] == "gemm"
    assert "hint-ignored" not in codes(result)
    settings = {"runtime": "opencl", "tuner_file": "tuning.json", "once": True}
    tuned = [armbench.run("logreg", **settings, enable_tuner=tuner).config.tuned for tuner in (False, True, False)]
    assert tuned == [False, True, True]


def test_profile_and_trace():
    assert re.search(r"conv2 .* \d+% of \d+ G", cli("profile", "lenet", "--runtime", "opencl", "--runs", 3).stdout)
    assert "Every layer matches" in cli("trace", "lenet", "--runtime", "opencl").stdout
