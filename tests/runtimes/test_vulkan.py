"""--target vulkan on both runtimes that have it. lavapipe stands for a GPU."""

import inside_the_worker
import numpy as np
import pytest
from direct import assert_close
from lavapipe import use_lavapipe, use_no_driver
from support import cli, codes, job_for, virtual, write_model

import armbench
from armbench.machines.machine import Machine
from armbench.options import MachineOptions
from armbench.runtimes import vulkan
from armbench.runtimes.choosing import NoDevice
from armbench.support.errors import UnsupportedError

LOGITS = np.array([-2.0397, -0.5914, -0.3814, 4.0849, -0.8526, -4.5151, -11.3697, 15.9292, -1.3552, 3.1776])  # Caffe's
CONVOLUTION = "ConvolutionLayer(3, 3, 16, DummyAccessor(), DummyAccessor(), PadStrideInfo(1, 1, 1, 1))"
both = pytest.mark.parametrize("runtime", ["litert", "ncnn"])


@both
@pytest.mark.parametrize("type", ["f32", pytest.param("f16", marks=pytest.mark.slow)])
def test_lenet_is_right_and_the_device_is_named_as_software(runtime, type, monkeypatch, lenet_data, seven):
    use_lavapipe(monkeypatch)
    options = {"data": lenet_data, "input": seven, "save_output": "y.npy", "once": True, "strict": True}
    result = armbench.run("lenet", runtime=runtime, target="vulkan", type=type, threads=1, **options)
    config, y = result.config, np.load("y.npy")[0]
    assert (result.status, result.check.passed) == ("ok", True)
    assert (config.target, config.precision, config.delegated_share, config.device_type) == ("vulkan", type, 1, "cpu")
    assert config.device.startswith("llvmpipe")
    assert config.threads == (None if runtime == "litert" else 1)  # ncnn's are for the layers that its GPU lacks
    assert "runtime-warning" not in codes(result)
    assert (y.astype(np.float16) == y).all() == (type == "f16")
    assert_close(y, np.exp(LOGITS) / np.exp(LOGITS).sum(), 1e-6 if type == "f32" else 2e-3)


@both
@pytest.mark.slow
def test_the_clock_waits_for_the_work(runtime, monkeypatch):
    """Queueing costs the same at any size."""
    use_lavapipe(monkeypatch)

    def fastest(side):
        model = write_model(f"side{side}.py", *[CONVOLUTION] * 4, shape=f"{side}, {side}, 16")
        with job_for(model, runtime=runtime, target="vulkan", threads=1) as job:
            instance = job.start()
            x = np.ones((1, 16, side, side), np.float32)
            feeds = job.artifact.to_file_layout({"input": x})
            early = instance.worker.call("test", inside_the_worker.outputs_without_inferring, feeds)["output"]
            assert not np.allclose(
                early, instance.worker.call("test", inside_the_worker.outputs_after_inferring)["output"]
            )
            return instance.time(0.1, 3).fastest

    assert fastest(128) > 4 * fastest(8)


@both
def test_without_a_driver_nothing_runs_on_the_cpu_instead(runtime, monkeypatch):
    use_no_driver(monkeypatch)
    with pytest.raises(NoDevice, match=f"{runtime} finds no vulkan device"):
        armbench.run("logreg", runtime=runtime, target="vulkan", once=True)


@pytest.mark.slow
def test_litert_refuses_an_operator_that_its_gpu_lacks(monkeypatch, data):
    use_lavapipe(monkeypatch)
    case = data / "acl-cases/lrn_cross_map"
    with pytest.raises(UnsupportedError, match="through Vulkan: LOCAL_RESPONSE_NORMALIZATION"):
        armbench.run(case / "model.py", data=case, runtime="litert", target="vulkan", once=True)


@pytest.mark.slow
def test_litert_names_each_kind_of_operator_that_it_refuses_once(monkeypatch, data):
    use_lavapipe(monkeypatch)
    with pytest.raises(UnsupportedError, match=r"RESHAPE: .* \(and \d+ more\); SLICE: .*; TRANSPOSE: ") as refusal:
        armbench.run(data / "modern/mobilevit_xxs_random.onnx", runtime="litert", target="vulkan", once=True)
    assert str(refusal.value).count("RESHAPE") == 1


def test_litert_does_not_load_its_gpu_library_for_the_cpu():
    with job_for("logreg", runtime="litert") as job:
        instance = job.start()
        instance.describe()
        libraries = instance.worker.call("test", inside_the_worker.mapped_files)
    assert "_pywrap_litert_interpreter_wrapper" in libraries and "GpuAccelerator" not in libraries


def test_litert_is_refused_on_armv8_0_before_it_can_crash():
    done = cli("run", "logreg", "--runtime=litert", "--target=vulkan", "--host", virtual("pi4"), status=2)
    assert "crashes on an ARMv8.0 one" in done.stderr


@pytest.mark.parametrize(("use", "detail"), [(use_lavapipe, "software, on the CPU"), (use_no_driver, "no driver")])
def test_doctor_does_not_take_a_software_device_for_a_gpu(use, detail, monkeypatch):
    use(monkeypatch)
    with Machine(MachineOptions()) as machine:
        finding = vulkan.examine(machine)
    assert finding.status == "missing" and detail in finding.detail
