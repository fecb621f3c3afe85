"""Run as sitecustomize, this makes the CPU build of onnxruntime claim CUDA and TensorRT. No GPU code runs.

With PRETEND_GPU=unloadable they are listed but do not start, as when a CUDA library is missing.
"""

import json
import os
from pathlib import Path

import onnxruntime as ort

CPU = "CPUExecutionProvider"
on_cpu = ort.OrtValue.ortvalue_from_numpy
bind_output = ort.IOBinding.bind_output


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
        path.write_text(path.read_text().replace(CPU, self.pretended[0]))
        return str(path)


ort.InferenceSession = Session
ort.get_available_providers = lambda: ["TensorrtExecutionProvider", "CUDAExecutionProvider", CPU]
ort.OrtValue.ortvalue_from_numpy = lambda array, *device: on_cpu(array)
ort.IOBinding.bind_output = lambda binding, name, device: bind_output(binding, name)
