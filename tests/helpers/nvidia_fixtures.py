"""A stand-in for a Jetson's GPU, from pretend_gpu.py and pretend_nvidia.c."""

import shutil
import subprocess

import pytest
from support import ROOT, missing


@pytest.fixture(scope="module")
def nvidia_libraries(tmp_path_factory):
    if not shutil.which("gcc"):
        missing("gcc")
    folder, source = tmp_path_factory.mktemp("nvidia"), ROOT / "tests" / "helpers" / "pretend_nvidia.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", source], check=True)
    shutil.copy(folder / "libcuda.so.1", folder / "libnvinfer.so.10")
    return folder


@pytest.fixture
def gpu(tmp_path, monkeypatch, nvidia_libraries):
    """An Orin with TensorRT 10.3."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(nvidia_libraries), prepend=":")
    for name, value in {"GPU_NAME": "Orin", "GPU_GENERATION": "8", "TENSORRT": "100300"}.items():
        monkeypatch.setenv(f"PRETEND_{name}", value)
    shutil.copy(ROOT / "tests" / "helpers" / "pretend_gpu.py", tmp_path / "sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PRETEND_GPU", "working")
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
