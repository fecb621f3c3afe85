"""CUDA and TensorRT. Only the first test meets the real thing; the others use tests/helpers/pretend_gpu.py."""

import json
import shutil
from pathlib import Path

import pytest
from support import ROOT

import armbench
from armbench.support.errors import UnsupportedError


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    shutil.copy(ROOT / "tests" / "helpers" / "pretend_gpu.py", tmp_path / "sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PRETEND_GPU", "working")
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)


@pytest.mark.parametrize("target", ["cuda", "tensorrt"])
def test_a_cpu_build_says_which_build_is_needed(target):
    with pytest.raises(UnsupportedError, match="onnxruntime-gpu wheel for your JetPack"):
        armbench.run("logreg", target=target, once=True)


def test_a_listed_provider_that_does_not_start_is_an_error(gpu, monkeypatch):
    monkeypatch.setenv("PRETEND_GPU", "unloadable")
    with pytest.raises(UnsupportedError, match="could not start CUDAExecutionProvider"):
        armbench.run("logreg", target="cuda", once=True)


@pytest.mark.parametrize(("options", "tf32", "tolerance"), [({}, True, 1e-2), ({"use_tf32": "0"}, False, 1e-4)])
def test_tf32_is_recorded_and_allowed_for(gpu, options, tf32, tolerance):
    result = armbench.run("logreg", target="cuda", once=True, runtime_option=options)
    assert (result.status, result.config.tf32, result.check.tolerance) == ("ok", tf32, tolerance)
    assert json.loads(Path("providers.json").read_text())["CUDAExecutionProvider"] == options


def test_an_engine_is_cached_for_each_model_and_set_of_options(gpu):
    def was_warm(**options):
        return armbench.run("logreg", target="tensorrt", once=True, **options).config.kernel_cache_warm

    other_settings = {"trt_builder_optimization_level": "5"}
    assert [was_warm(), was_warm(), was_warm(batch=2), was_warm(runtime_option=other_settings)] == [0, 1, 0, 0]
