"""What NVIDIA's own libraries know and onnxruntime does not tell: the GPU, and TensorRT's version."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import os
from typing import NamedTuple

from armbench.worker.adapter import Settings

TF32_OVERRIDE = "NVIDIA_TF32_OVERRIDE"
_AMPERE = 8  # the first generation with TF32. Xavier is 7
_GENERATION = 75  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
_TENSORRT_MAJORS = range(7, 20)


class Gpu(NamedTuple):
    name: str
    generation: int

    @property
    def allows_tf32(self) -> bool:
        return self.generation >= _AMPERE and os.environ.get(TF32_OVERRIDE) != "0"


def gpu() -> Gpu | None:
    """The first one, which is where inputs are put. None if the driver does not answer."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, generation, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceGetAttribute(ctypes.byref(generation), _GENERATION, device)
    )
    return None if failed else Gpu(name.value.decode(errors="replace"), generation.value)


def wait_for_each_kernel() -> None:
    """Call it before CUDA starts. A profiler on the CPU otherwise sees only how long a kernel took to queue."""
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"


def engine_folder(settings: Settings, runtime_version: str) -> str:
    """onnxruntime names an engine after the graph and reuses it whatever else changed, so each case has a folder."""
    if settings.built:
        return os.path.join(settings.built, "engine")
    model = [settings.key, settings.type, settings.shapes, sorted(settings.options.items())]
    machine = [runtime_version, _tensorrt_versions(), gpu(), os.environ.get(TF32_OVERRIDE)]
    digest = hashlib.sha256(repr([model, machine]).encode()).hexdigest()
    folder = os.path.join(settings.cache, "entries", "tensorrt-" + digest[:32])
    os.makedirs(folder, exist_ok=True)
    os.utime(folder)  # so that the cache keeps it
    return folder


def _tensorrt_versions() -> list[int]:
    """Nearly always one. If there are more, any of them may be the one that onnxruntime was built for."""
    versions = []
    for major in _TENSORRT_MAJORS:
        with contextlib.suppress(OSError):
            versions.append(ctypes.CDLL(f"libnvinfer.so.{major}").getInferLibVersion())
    return versions
