"""onnxruntime: its CPU provider, and CUDA and TensorRT on a Jetson."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
from typing import Any, Callable, NamedTuple

import numpy as np
import onnxruntime as ort

from armbench.worker.adapter import Adapter, Event, Facts, Settings, Unavailable
from armbench.worker.tensors import precision_of

VERSION = ort.__version__

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_PROVIDERS = {"cuda": [_CUDA, _CPU], "tensorrt": [_TENSORRT, _CUDA, _CPU]}
_KERNELS = {_CPU: "MLAS", _CUDA: "cuDNN", _TENSORRT: "TensorRT"}
_HEAVY_OPERATORS = ("Conv", "Gemm", "MatMul")  # as parts of a name
_ON_THE_FLY = ("DynamicQuantize", "MatMulIntegerToFloat")
_LOG_INFO, _LOG_WARNINGS = 1, 2
_KERNEL_SUFFIX = "_kernel_time"
_LEVELS = {"disable": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED", "all": "ENABLE_ALL"}
_GPU_BUILD = (
    "Install NVIDIA's onnxruntime-gpu wheel for your JetPack release; PyPI's Arm wheel has only the CPU provider"
)


class _Step(NamedTuple):
    """A kernel's run in the profile. `reads` is the type of its first input."""

    event: Event
    provider: str
    reads: str | None


def bound_run(session: Any, binding: Any) -> Callable[[], object]:
    """The only use of onnxruntime's private API. The public call makes checks in Python, inside the clock."""
    return functools.partial(session._sess.run_with_iobinding, binding._iobinding, None)


class Model(Adapter):
    def __init__(self, path: str, settings: Settings) -> None:
        self._path, self._settings = path, settings
        self._providers = _PROVIDERS.get(settings.target, [_CPU])
        self._device = "cpu" if self._providers == [_CPU] else "cuda"
        # TensorRT names an engine after the graph and reuses it whatever else changed, so each case has its own folder.
        case = repr([settings.key, settings.shapes, sorted(settings.options.items()), VERSION]).encode()
        self._engines = os.path.join(settings.cache, "entries", "tensorrt-" + hashlib.sha256(case).hexdigest()[:32])
        self._engine_was_cached = os.path.isdir(self._engines) and bool(os.listdir(self._engines))
        self._arrays: dict[str, np.ndarray] = {}
        self._open()

    def _open(self, profile_prefix: str = "") -> None:
        wanted = self._providers[0]
        if wanted not in ort.get_available_providers():
            raise Unavailable(f"this build of onnxruntime {VERSION} has no {wanted}. {_GPU_BUILD}")
        options, self._provider_options = self._options()
        options.enable_profiling, options.profile_file_prefix = bool(profile_prefix), profile_prefix
        providers = [(name, self._provider_options.get(name, {})) for name in self._providers]
        try:
            self._session = session = ort.InferenceSession(self._path, options, providers, enable_fallback=0)
        except Exception as error:  # its own types are private, and one of them serves for every refusal
            raise RuntimeError(_without_cpp(str(error))) from error
        if session.get_providers()[0] != wanted:  # a provider that is listed may still fail to load
            raise Unavailable(f"onnxruntime could not start {wanted}; check that its CUDA libraries load. {_GPU_BUILD}")
        session.disable_fallback()
        self._binding = session.io_binding()
        self._values: dict[str, object] = {}
        self._bind_outputs()
        self._fixed_outputs = all(isinstance(n, int) for output in session.get_outputs() for n in output.shape)
        self._run = bound_run(session, self._binding)
        all_tensors = all(
            output.type.startswith("tensor(") and "string" not in output.type for output in session.get_outputs()
        )
        self._answers: list[object] | None = None
        if not all_tensors:
            self.infer = self._run_unbound
        elif self._settings.random and not self._fixed_outputs:
            self.infer = self._run_with_new_outputs
        else:
            self.infer = self._run

    def _bind_outputs(self) -> None:
        """Outputs that are bound to no buffer get one at the next run, and keep it."""
        for output in self._session.get_outputs():
            self._binding.bind_output(output.name, self._device)

    def _run_with_new_outputs(self) -> None:
        self._bind_outputs()
        self._run()

    def _run_unbound(self) -> None:
        """Sequences, maps and text cannot be read from a binding."""
        self._answers = self._session.run(None, self._arrays)

    def _options(self) -> tuple[Any, dict[str, dict[str, str]]]:
        """Keys with a dot are the session's, trt_* are TensorRT's, and the rest are CUDA's."""
        options = ort.SessionOptions()
        options.intra_op_num_threads = self._settings.threads
        options.log_severity_level = _LOG_INFO if self._settings.verbose else _LOG_WARNINGS
        providers: dict[str, dict[str, str]] = {_CUDA: {}, _TENSORRT: {}}
        if self._settings.target == "tensorrt":
            os.makedirs(self._engines, exist_ok=True)
            os.utime(self._engines)
            providers[_TENSORRT] = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": self._engines}
            providers[_TENSORRT]["trt_fp16_enable"] = str(self._settings.type == "f16")
            providers[_TENSORRT]["trt_int8_enable"] = str(self._settings.type == "int8")
        for key, value in self._settings.options.items():
            provider = _TENSORRT if key.startswith("trt_") else _CUDA
            if key == "graph_optimization_level" and value.lower() in _LEVELS:
                options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, "ORT_" + _LEVELS[value.lower()])
            elif "." in key:
                options.add_session_config_entry(key, value)
            elif provider in self._providers:
                providers[provider][key] = value
            else:
                known = f"graph_optimization_level={'|'.join(_LEVELS)} and session keys such as session.*"
                raise Unavailable(f"onnxruntime has no option {key}={value} for this target; it takes {known}")
        return options, providers

    def set_inputs(self, arrays: dict[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            self._values[name] = ort.OrtValue.ortvalue_from_numpy(array, self._device, 0)
            self._binding.bind_ortvalue_input(name, self._values[name])
        if self._arrays and not self._fixed_outputs:  # other inputs may give outputs of another size
            self._bind_outputs()
        self._arrays = arrays

    def outputs(self) -> dict[str, np.ndarray]:
        names = [output.name for output in self._session.get_outputs()]
        answers = self._binding.copy_outputs_to_cpu() if self._answers is None else self._answers
        arrays = {name: _as_array(answer) for name, answer in zip(names, answers)}
        return {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}

    def describe(self) -> Facts:
        if self._device == "cpu" and self._settings.type == "f32":
            return Facts(kernels=_KERNELS[_CPU], backends=[_CPU], precision="f32")
        steps = self._profiled_steps(1)
        used = [name for name in self._providers if any(step.provider == name for step in steps)]
        heavy = [step for step in steps if any(word in step.event.operator for word in _HEAVY_OPERATORS)]
        kernels = " and ".join(_KERNELS[name] for name in used)
        precision = precision_of(step.reads for step in heavy if step.reads)
        if any(word in step.event.operator for step in steps for word in _ON_THE_FLY):
            precision = "int8-dynamic"
        if self._device == "cpu":
            return Facts(kernels=kernels, backends=used, precision=precision)
        return Facts(
            kernels=kernels,
            backends=used,
            precision=precision,
            tf32=self._allows_tf32(used),
            delegated_share=sum(step.provider == self._providers[0] for step in steps) / len(steps),
            kernel_cache_warm=self._engine_was_cached if _TENSORRT in used else None,
        )

    def _allows_tf32(self, used: list[str]) -> bool:
        if os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
            return False
        return _TENSORRT in used or self._provider_options[_CUDA].get("use_tf32") != "0"

    def profile(self, count: int) -> list[Event]:
        return [step.event for step in self._profiled_steps(count)]

    def _profiled_steps(self, count: int) -> list[_Step]:
        """The kernels' runs over `count` warm inferences, from a new session: profiling cannot start later."""
        import tempfile

        del self.infer, self._run, self._binding, self._session
        with tempfile.TemporaryDirectory() as folder:
            self._open(os.path.join(folder, "profile"))
            self.set_inputs(self._arrays)
            for _ in range(1 + count):
                self.infer()
            with open(self._session.end_profiling(), encoding="utf-8") as file:
                entries = json.load(file)
        first_run = next(entry for entry in entries if entry["name"] == "model_run")
        warm = [entry for entry in entries if entry["ts"] >= first_run["ts"] + first_run["dur"]]
        return [_step(entry) for entry in warm if entry["name"].endswith(_KERNEL_SUFFIX)]


def _step(entry: Any) -> _Step:
    details = entry["args"]
    event = Event(entry["name"][: -len(_KERNEL_SUFFIX)], details["op_name"], entry["dur"] * 1e-6)
    input_types = [name for tensor in details.get("input_type_shape", []) for name in tensor]
    return _Step(event, details["provider"], input_types[0] if input_types else None)


def _as_array(answer: Any) -> np.ndarray:
    """scikit-learn's classifiers give a map from class to score for each sample. Other sequences are joined."""
    if not isinstance(answer, list):
        return np.array(answer)
    if answer and isinstance(answer[0], dict):
        return np.array([list(scores.values()) for scores in answer], np.float32)
    return np.concatenate([np.ravel(item) for item in answer]) if answer else np.zeros(0, np.float32)


def _without_cpp(message: str) -> str:
    """onnxruntime puts the file, line and signature of the C++ function before the reason."""
    too_new = re.search(r"Unsupported model IR version: (\d+)|Opset (\d+) is under development", message)
    if too_new:
        what = f"IR version, {too_new[1]}," if too_new[1] else f"opset, {too_new[2]},"
        remedy = "Upgrade onnxruntime, or run armbench's export of it: --clean, or --runtime litert"
        return f"the file's {what} is above that of onnxruntime {VERSION}. {remedy}"
    return re.sub(r"/\S+\.(?:cc|h):\d+ .*?\) (?:const )?(?=[A-Z\[])", "", message, flags=re.DOTALL)
