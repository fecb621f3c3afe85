"""Arm NN through PyArmNN, 20.08 and 23.08."""

from __future__ import annotations

import functools
import glob
import os
import platform
import tempfile
from dataclasses import replace
from typing import Any, Callable, Mapping

import numpy as np
import pyarmnn as ann

from armbench.worker.adapter import Adapter, Event, Facts, Settings, Unavailable
from armbench.worker.scratch import temporary_folder
from armbench.worker.system import opencl_driver
from armbench.worker.tensors import quantised, real

from . import steps
from .scheduler import loaded_library, set_threads
from .signature import tensor_names

VERSION = {"22.0.0": "20.08", "33.0.0": "23.08"}.get(ann.ARMNN_VERSION, ann.ARMNN_VERSION)

_KERNELS = {"CpuAcc": "Compute Library NEON", "GpuAcc": "Compute Library OpenCL", "CpuRef": "Arm NN's reference"}
_HAS_BACKEND_OPTIONS = hasattr(ann, "BackendOptions")
_GPU_OPTIONS: dict[str, Callable[[str], object]] = {
    "SaveCachedNetwork": lambda text: text.lower() in ("1", "true"),
    "CachedNetworkFilePath": str,
}
_MAX_THREADS = 64  # Arm NN ignores a larger number


class Model(Adapter):
    def __init__(self, path: str, settings: Settings) -> None:
        self._path, self._wanted = path, _backend_for(settings.target)
        self._threads, options = settings.threads, dict(settings.options)
        self._backends = _backend_list(options.pop("backends", self._wanted))
        self._runtime = _open(*self._backends)
        self._options = _optimizer_options(settings, self._backends, options)
        parser, network = self._optimised()
        inputs, outputs = tensor_names(path, settings.signature)
        self._inputs = {name: parser.GetNetworkInputBindingInfo(0, tensor) for name, tensor in inputs.items()}
        self._outputs = {name: parser.GetNetworkOutputBindingInfo(0, tensor) for name, tensor in outputs.items()}
        self._buffers = ann.make_output_tensors(list(self._outputs.values()))
        self._input_types = {inputs[name]: _dtype(info).name for name, (_, info) in self._inputs.items()}
        for name, (_, info) in self._inputs.items():
            if info.GetNumElements() != np.prod(settings.shapes[name]):
                shape = ",".join(map(str, info.GetShape()))
                raise Unavailable(f"Arm NN cannot resize '{name}' from the file's {shape}; use --runtime litert")
        self._id, _ = self._runtime.LoadNetwork(network)

    def _optimised(self) -> tuple[Any, Any]:
        parser = ann.ITfLiteParser()
        network = parser.CreateNetworkFromBinaryFile(self._path)
        backends = [ann.BackendId(name) for name in self._backends]
        try:
            return parser, ann.Optimize(network, backends, self._runtime.GetDeviceSpec(), self._options)[0]
        except RuntimeError as error:
            if "CpuRef" in self._backends:
                raise
            advice = f"--runtime-option backends={','.join(self._backends)},CpuRef lets such layers fall back"
            raise RuntimeError(f"{str(error)[:800].strip()}. {advice}") from None

    def set_inputs(self, arrays: dict[str, np.ndarray]) -> None:
        values = [quantised(arrays[name], _dtype(info), *_scale(info)) for name, (_, info) in self._inputs.items()]
        tensors = ann.make_input_tensors(list(self._inputs.values()), values)
        self.infer = functools.partial(self._runtime.EnqueueWorkload, self._id, tensors, self._buffers)

    def outputs(self) -> dict[str, np.ndarray]:
        arrays = ann.workload_tensors_to_ndarray(self._buffers)
        return {name: real(x.copy(), *_scale(info)) for (name, (_, info)), x in zip(self._outputs.items(), arrays)}

    def describe(self) -> Facts:
        layers = self._layers()
        ran_on = [step.backend for step in self._steps(1, layers) if step.backend in _KERNELS]
        used = [name for name in self._backends if name in ran_on]
        facts = Facts(
            kernels=" and ".join(_KERNELS[name] for name in used) or None,
            backends=used,
            threads=1 if used and "CpuAcc" not in used else self._threads,  # only CpuAcc has a pool of them
            delegated_share=ran_on.count(self._wanted) / len(ran_on) if ran_on else None,
            precision=steps.precision(layers, self._input_types),
        )
        devices = opencl_driver.survey()["devices"] if "GpuAcc" in used else []
        if len(devices) != 1:  # Arm NN does not say which of several it took
            return facts
        return replace(facts, device=devices[0]["name"], device_type=devices[0]["type"])

    def profile(self, count: int) -> list[Event] | None:
        if "GpuAcc" in self._backends:  # its events time the queueing of kernels, not their work
            return None
        return [Event(step.name, step.operator, step.seconds) for step in self._steps(count, self._layers())]

    def _layers(self) -> dict[str, steps.Layer]:
        """Loading uses up an optimised network, and looking at it first would count as setup, so this makes another."""
        with temporary_folder() as folder:
            path = os.path.join(folder, "layers.dot")
            self._optimised()[1].SerializeToDot(path)
            with open(path, encoding="utf-8", errors="replace") as file:
                return steps.layers_in(file.read())

    def _steps(self, count: int, layers: dict[str, steps.Layer]) -> list[steps.Step]:
        profiler = self._runtime.GetProfiler(self._id)
        profiler.EnableProfiling(True)
        for _ in range(count):
            self.infer()
        profiler.EnableProfiling(False)
        return steps.steps_in(profiler.event_log(), count, layers)


def gpu_works() -> bool:
    """GpuAcc is listed even with no OpenCL library, so this runs one layer on it. A bad driver may crash the worker."""
    try:
        runtime, network = _open("GpuAcc"), ann.INetwork()
        info = ann.TensorInfo(ann.TensorShape((1, 64)), ann.DataType_Float32)
        chain = [network.AddInputLayer(0), network.AddAdditionLayer(), network.AddOutputLayer(0)]
        for source, sink, slot in ((0, 1, 0), (0, 1, 1), (1, 2, 0)):
            chain[source].GetOutputSlot(0).SetTensorInfo(info)
            chain[source].GetOutputSlot(0).Connect(chain[sink].GetInputSlot(slot))
        optimised, _ = ann.Optimize(network, [ann.BackendId("GpuAcc")], runtime.GetDeviceSpec(), ann.OptimizerOptions())
        number, _ = runtime.LoadNetwork(optimised)
        outputs, values = ann.make_output_tensors([(0, info)]), np.arange(64, dtype=np.float32)
        runtime.EnqueueWorkload(number, ann.make_input_tensors([(0, info)], [values]), outputs)
    except (RuntimeError, Unavailable):
        return False
    return bool((outputs[0][1].get_memory_area() == 2 * values).all())


def _backend_for(target: str) -> str:
    if target == "cl":
        return "GpuAcc"
    return "CpuAcc" if platform.machine().startswith(("arm", "aarch64")) else "CpuRef"


def _backend_list(text: str) -> list[str]:
    known = {name.lower(): name for name in _KERNELS}
    words = [word.strip().lower() for word in text.split(",")]
    if not set(words) <= set(known):
        raise Unavailable(f"Arm NN's backends are {', '.join(_KERNELS)}, not '{text}'")
    return [known[word] for word in dict.fromkeys(words)]


@functools.lru_cache(maxsize=None)  # a runtime that is freed takes the backends away from the others
def _open(*backends: str) -> Any:
    """Debian's Arm NN loads every backend that is installed, and GpuAcc crashes on some OpenCL drivers even when
    it is not used. So it is shown a folder with only the wanted ones."""
    options = ann.CreationOptions()
    libraries = glob.escape(os.path.dirname(loaded_library("libarmnn.so") or "/"))
    with tempfile.TemporaryDirectory() as folder:
        for name in backends:
            for path in glob.glob(f"{libraries}/armnn{ann.GetMajorVersion()}/Arm_{name}_backend.so"):
                os.symlink(path, os.path.join(folder, os.path.basename(path)))
        options.m_DynamicBackendsPath = folder
        runtime = ann.IRuntime(options)
    present = {str(backend) for backend in runtime.GetDeviceSpec().GetSupportedBackends()}
    for name in backends:
        if name not in present:
            package = f"libarmnn-{name.lower()}-backend{ann.GetMajorVersion()}"
            limit = " (it needs a 64-bit Arm OS)" if name == "CpuAcc" else ""
            raise Unavailable(f"this Arm NN has no {name} backend. Install it with: sudo apt install {package}{limit}")
    return runtime


def _optimizer_options(settings: Settings, backends: list[str], own: dict[str, str]) -> Any:
    threads = settings.threads
    accelerated = [name for name in backends if name != "CpuRef"]
    limit = _MAX_THREADS if "CpuAcc" in backends else 1
    if threads > limit:
        raise Unavailable(f"Arm NN cannot use {threads} threads on {backends[0]}; pass --threads {limit}")
    if settings.fast_math and not (accelerated and _HAS_BACKEND_OPTIONS):
        problem = f"Arm NN {VERSION} has no fast maths on {backends[0]}"
        raise Unavailable(f"{problem}: --fast-math, or a model's hint, needs CpuAcc or GpuAcc of a release after 20.08")
    for key in own:
        if key not in _GPU_OPTIONS or "GpuAcc" not in backends or not _HAS_BACKEND_OPTIONS:
            known = f"backends=LIST and, for GpuAcc after 20.08, {' and '.join(_GPU_OPTIONS)}"
            raise Unavailable(
                f"Arm NN {VERSION} has no option {key} here; besides --threads and --fast-math it takes {known}"
            )
    options = ann.OptimizerOptions()
    options.m_ReduceFp32ToFp16 = settings.type == "f16"
    if _HAS_BACKEND_OPTIONS:
        for_gpu = {key: _GPU_OPTIONS[key](text) for key, text in own.items()}
        values: dict[str, dict[str, object]] = {"CpuAcc": {"NumberOfThreads": threads}, "GpuAcc": for_gpu}
        groups = [_group(name, {"FastMathEnabled": settings.fast_math, **values[name]}) for name in accelerated]
        options.m_ModelOptions = tuple(groups)
    elif "CpuAcc" in backends and not set_threads(threads):
        raise Unavailable(f"this build of Arm NN {VERSION} has no way to set its threads; use Debian's, or a newer one")
    return options


def _group(backend: str, values: Mapping[str, object]) -> Any:
    group = ann.BackendOptions(ann.BackendId(backend))
    for key, value in values.items():
        group.AddOption(ann.BackendOption(key, value))
    return group


def _dtype(info: Any) -> np.dtype:
    return ann.Tensor(info).get_memory_area().dtype


def _scale(info: Any) -> tuple[float, int]:
    return (info.GetQuantizationScale(), info.GetQuantizationOffset()) if info.IsQuantized() else (0, 0)
