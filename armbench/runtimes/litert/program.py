"""Runs the model on LiteRT, as it was timed."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def load(path: Path, settings: Any) -> Callable[[Any], Any]:
    package = "ai_edge_litert" if importlib.util.find_spec("ai_edge_litert") else "tflite_runtime"
    litert = importlib.import_module(f"{package}.interpreter")
    options = dict(settings["options"])
    more: Any
    if settings["delegate"]:
        kernels, more = "builtin", {"experimental_delegates": [litert.load_delegate(settings["delegate"], options)]}
    else:
        kernels = options.pop("kernels", "xnnpack").lower()
        more = {name: value.lower() in ("1", "true") for name, value in options.items()}
    resolver = {"xnnpack": "AUTO", "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "reference": "BUILTIN_REF"}[kernels]
    interpreter = litert.Interpreter(
        str(path),
        num_threads=settings["threads"],
        experimental_op_resolver_type=litert.OpResolverType[resolver],
        **more,
    )
    if settings["signature"]:
        run = interpreter.get_signature_runner(settings["signature"])
        inputs, outputs = run.get_input_details(), run.get_output_details()
    else:
        inputs = {tensor["name"]: tensor for tensor in interpreter.get_input_details()}
        outputs = {tensor["name"]: tensor for tensor in interpreter.get_output_details()}
        for name, tensor in inputs.items():
            interpreter.resize_tensor_input(tensor["index"], settings["shapes"][name])
        interpreter.allocate_tensors()

        def run(**arrays: Any) -> Any:
            for name, values in arrays.items():
                interpreter.set_tensor(inputs[name]["index"], values)
            interpreter.invoke()
            return {name: interpreter.get_tensor(tensor["index"]) for name, tensor in outputs.items()}

    def infer(arrays: Any) -> Any:
        answers = run(**{name: to_steps(arrays[name], tensor) for name, tensor in inputs.items()})
        return {name: from_steps(answers[name], tensor) for name, tensor in outputs.items()}

    return infer


def to_steps(values: Any, tensor: Any) -> Any:
    """A quantised file may take and give integers, where armbench's arrays hold the real values."""
    scale, zero_point = tensor["quantization"]
    if scale:
        limits = np.iinfo(tensor["dtype"])
        values = np.clip(np.round(values / scale) + zero_point, limits.min, limits.max)
    return np.asarray(values, tensor["dtype"])


def from_steps(steps: Any, tensor: Any) -> Any:
    scale, zero_point = tensor["quantization"]
    return (steps.astype(np.float32) - zero_point) * scale if scale else steps
