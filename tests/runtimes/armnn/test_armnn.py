"""Arm NN 20.08 and 23.08, on emulated NEON."""

import platform
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import cli, cli_json, codes, job_for, missing, recording_for, virtual_python, write_model

import armbench
from armbench.support.errors import UnsupportedError

BOARDS = {"20.08": "pi4", "23.08": "pi4-trixie"}
# LeNet's TFLite operators: convolution, pool, convolution, pool, reshape, dense, dense, softmax.
LENET_STEPS = {
    "Convolution2d #0",
    "Pooling2d #1",
    "Convolution2d #2",
    "Pooling2d #3",
    "FullyConnected #5",
    "Softmax #7",
}


def on(version, **options):
    return {"runtime": "armnn", "target": "neon", "python": virtual_python(BOARDS[version]), **options}


def thread_count(instance):
    return psutil.Process(instance.worker._process.pid).num_threads()


@pytest.mark.long
@pytest.mark.parametrize("version", BOARDS)
def test_trained_lenet_runs_on_neon_with_its_threads_and_a_profile(version, lenet_data):
    with recording_for("lenet", **on(version, data=lenet_data, threads=5, strict=True)) as recording:
        instance = recording.start()
        recording.witness(instance)
        result = recording.judged().finished()
        steps = instance.profile(2)
        many = thread_count(instance)
        loaded = Path(f"/proc/{instance.worker._process.pid}/maps").read_text()
    assert result.status == "ok" and result.check.max_error < 1e-5
    assert "CpuAcc_backend" in loaded and "CpuRef_backend" not in loaded  # an unwanted one can crash
    config = result.config
    assert (config.runtime_version, config.backends, config.delegated_share) == (version, ["CpuAcc"], 1)
    assert (config.kernels, config.precision, config.fallback) == ("Compute Library NEON", "f32", False)
    names = [step.name for step in steps]
    assert all(names.count(name) == 2 for name in LENET_STEPS)
    assert all(0 < step.seconds < 60 for step in steps)
    with job_for("logreg", **on(version, threads=1)) as job:
        assert many - thread_count(job.start()) == 4


@pytest.mark.long
@pytest.mark.parametrize("version", BOARDS)
def test_a_quantised_file_takes_and_gives_real_values(version, data):
    model = data / "tflite/kws_ref_model.tflite"
    result, litert = armbench.run(model, **on(version, once=True)), armbench.run(model, once=True)
    assert (result.check.reference, result.config.precision) == ("numpy", "int8")
    # 20.08's NEON kernels are six steps from LiteRT and from its own CpuRef here, just past the check's tolerance.
    np.testing.assert_allclose(result.outputs["Identity"], litert.outputs["Identity"], atol=8 / 256)
    assert result.check.passed or version == "20.08"


@pytest.mark.slow
@pytest.mark.parametrize("version", BOARDS)
def test_int8_lenet_reads_a_seven(version, lenet_data, seven, data):
    options = on(version, data=lenet_data, input=seven, calibration=data / "mnist", once=True, save_output="y.npy")
    result = armbench.run("lenet", type="int8", **options)
    assert (result.check.passed, result.config.precision, result.config.delegated_share) == (True, "int8", 1)
    assert np.load("y.npy")[0, 7] > 0.99


@pytest.mark.long
@pytest.mark.parametrize("version", ["20.08", pytest.param("23.08", marks=pytest.mark.slow)])
@pytest.mark.parametrize("keep_float", [None, "none"])
def test_int8_is_padded_with_its_zero_point(version, keep_float):
    weights = "get_weights_accessor('', 'w.npy'), get_weights_accessor('', 'b.npy')"
    model = write_model("m.py", f"DepthwiseConvolutionLayer(3, 3, {weights}, PadStrideInfo(2, 2, 1, 1))")
    result = armbench.run(model, type="int8", keep_float=keep_float, **on(version, once=True))
    assert (result.check.passed, result.config.precision) == (True, "int8")


@pytest.mark.slow
def test_layers_that_all_fell_back_to_the_reference_ran_on_one_thread():
    options = on("20.08", once=True, runtime_option={"backends": "CpuRef,CpuAcc"}, threads=2)
    config = armbench.run("logreg", **options).config
    assert (config.backends, config.threads) == (["CpuRef"], 1)


@pytest.mark.long
def test_a_signature_names_the_ends(data):
    model = data / "tflite/hello_world_float.tflite"
    np.savez("in.npz", dense_input=np.float32([[np.pi / 2]]))
    armbench.run(model, **on("20.08", once=True, input="in.npz", save_output="out.npz"))
    assert np.load("out.npz")["dense_2"].item() == pytest.approx(1, abs=0.05)  # it was trained on the sine


@pytest.mark.long
def test_f16_on_a_core_without_fp16_says_that_it_ran_in_floats():
    result = armbench.run("logreg", **on("23.08", once=True, type="f16", fast_math=True))
    assert (result.status, result.config.precision, result.config.fast_math) == ("ok", "f32", True)
    assert "other-precision" in codes(result)


def test_the_reference_backend_is_not_passed_off_as_neon():
    result = armbench.run("logreg", **on("20.08", once=True, runtime_option={"backends": "cpuref"}, threads=1))
    assert (result.status, result.config.backends, result.config.delegated_share) == ("ok", ["CpuRef"], 0)
    assert "partial-fallback" in codes(result)


@pytest.mark.long
def test_a_refused_operator_is_named(data):
    case = data / "acl-cases/lrn_cross_map"
    python = virtual_python(BOARDS["20.08"])
    result = cli_json("run", case / "model.py", "--data", case, "--runtime=armnn", "--python", python, status=1)
    assert result["status"] == "failed" and "LOCAL_RESPONSE_NORMALIZATION" in result["error"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fast_math": True}, "20.08 has no fast maths"),
        ({"runtime_option": {"TuningLevel": "2"}}, "no option TuningLevel"),
        ({"runtime_option": {"backends": "CpuRef"}, "threads": 2}, "cannot use 2 threads on CpuRef"),
        ({"runtime_option": {"backends": "GpuAcc"}}, "apt install libarmnn-gpuacc-backend22"),
    ],
)
def test_what_cannot_be_honoured_is_refused(options, message):
    with pytest.raises(UnsupportedError, match=message):
        armbench.run("logreg", **on("20.08", once=True, **options))


def test_cl_without_a_gpu_is_an_error_on_arm(arm_python):
    done = cli("run", "logreg", "--runtime=armnn", "--target=cl", "--python", arm_python, status=2)
    assert "no OpenCL device" in done.stderr


def test_on_x86_the_system_python_runs_the_reference_backend_and_says_so():
    probe = subprocess.run(["/usr/bin/python3", "-c", "import pyarmnn"], capture_output=True)
    if platform.machine() != "x86_64":
        pytest.skip("only x86 falls back")
    if probe.returncode:
        missing("Debian's python3-pyarmnn and libarmnn-cpuref-backend22")
    result = armbench.run("logreg", runtime="armnn", target="neon", once=True)
    assert (result.status, result.config.backends, result.config.fallback) == ("ok", ["CpuRef"], True)
    assert {"system-python", "target-fallback"} <= codes(result)
