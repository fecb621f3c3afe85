"""Run as sitecustomize, this makes the CPU build of onnxruntime claim CUDA and TensorRT. No GPU code runs.

With PRETEND_GPU=unloadable they are listed but do not start, as when a CUDA library is missing. Profiles are reshaped
as the real providers give them: see `as_on_a_gpu`. PRETEND_REFUSED names an operator that only the CPU has.
"""

import itertools
import json
import os
from pathlib import Path

import onnxruntime as ort

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
LAUNCH_US = 7
on_cpu = ort.OrtValue.ortvalue_from_numpy
bind_output = ort.IOBinding.bind_output


def as_on_a_gpu(entries, provider):
    """Neighbouring operators become one TensorRT step, a refused one needs a copy, and a launch does not wait."""

    def place(entry):
        if "provider" not in entry["args"]:
            return None
        return CPU if entry["args"]["op_name"] == os.environ.get("PRETEND_REFUSED") else provider

    def step(entry, name, operator, where):
        details = entry["args"] | {"op_name": operator, "provider": where}
        duration = entry["dur"] if where == CPU or os.environ.get("CUDA_LAUNCH_BLOCKING") == "1" else LAUNCH_US
        return entry | {"name": name, "args": details, "dur": duration}

    for where, group in itertools.groupby(entries, place):
        first, *rest = group
        if where == TENSORRT:
            yield step(first, f"{TENSORRT}_TRTKernel_graph_0_kernel_time", "TRTKernel_graph_0", where)
        elif where == CUDA:
            yield from (step(entry, entry["name"], entry["args"]["op_name"], where) for entry in [first, *rest])
        else:
            if where == CPU:
                yield step(first, "Memcpy_kernel_time", "MemcpyToHost", CUDA)
            yield from [first, *rest]


class Session(ort.InferenceSession):
    def __init__(self, path, options, providers, **settings):
        super().__init__(path, options, [CPU], **settings)
        self.pretended = [CPU] if os.environ["PRETEND_GPU"] == "unloadable" else [name for name, _ in providers]
        Path("providers.json").write_text(json.dumps(dict(providers)))
        if folder := providers[0][1].get("trt_engine_cache_path"):
            Path(folder, "model.engine").touch()

    def get_providers(self):
        return self.pretended

    def end_profiling(self):
        path = Path(super().end_profiling())
        path.write_text(json.dumps(list(as_on_a_gpu(json.loads(path.read_text()), self.pretended[0]))))
        return str(path)


ort.InferenceSession = Session
ort.get_available_providers = lambda: [TENSORRT, CUDA, CPU]
ort.OrtValue.ortvalue_from_numpy = lambda array, *device: on_cpu(array.copy())
ort.IOBinding.bind_output = lambda binding, name, device: bind_output(binding, name)
