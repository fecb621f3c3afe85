"""What armbench knows of each runtime without importing it. The adapters are in armbench/worker/runtimes."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Runtime:
    """It is installed when one of `modules` is. `options` names the options that only some runtimes honour."""

    name: str
    modules: tuple[str, ...]
    format: str
    targets: tuple[str, ...]
    types: tuple[str, ...]
    install: str
    options: tuple[str, ...] = ()


# In order of preference.
RUNTIMES = {
    runtime.name: runtime
    for runtime in (
        Runtime(
            "litert",
            ("ai_edge_litert", "tflite_runtime"),
            "tflite",
            ("cpu", "neon"),
            ("f32", "f16", "int8"),
            "pip install ai-edge-litert (on a 32-bit OS: pip install tflite-runtime 'numpy<2')",
            ("delegate",),
        ),
        Runtime(
            "onnxruntime",
            ("onnxruntime",),
            "onnx",
            ("cpu", "neon", "cuda", "tensorrt"),
            ("f32", "f16", "int8"),
            "pip install onnxruntime (it needs a 64-bit OS)",
        ),
        Runtime(
            "armnn",
            ("pyarmnn",),
            "tflite",
            ("cpu", "neon", "cl"),
            ("f32", "f16", "int8"),
            "sudo apt install python3-pyarmnn 'libarmnn-cpuacc-backend*' 'libarmnn-cpuref-backend*'",
            ("fast_math",),
        ),
        Runtime(
            "opencl",
            ("pyopencl",),
            "plan",
            ("cl",),
            ("f32",),
            "pip install pyopencl, and an OpenCL driver",
            ("device", "enable_tuner", "tuner_file"),
        ),
    )
}
