"""Runs the model on OpenVINO, as it was timed. Left to itself, it would compute in 16 bits where it can."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def load(path: Path, settings: Any) -> Callable[[Any], Any]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or importing OpenVINO sends an event
    import openvino

    properties = {
        "PERFORMANCE_HINT": "LATENCY",
        "EXECUTION_MODE_HINT": "ACCURACY" if settings["type"] == "f32" and not settings["fast_math"] else "PERFORMANCE",
        "INFERENCE_PRECISION_HINT": "f16" if settings["type"] == "f16" else "f32",
        "INFERENCE_NUM_THREADS": settings["threads"],
        "ENABLE_CPU_PINNING": False,
        **settings["options"],
    }
    core = openvino.Core()
    model = core.read_model(path)
    if any(port.get_partial_shape().is_dynamic for port in model.inputs):
        model.reshape(settings["shapes"])
    request = core.compile_model(model, "CPU", properties).create_infer_request()
    taken = {name for port in model.inputs for name in port.get_names()}

    def infer(inputs: Any) -> Any:
        answers = request.infer({name: values for name, values in inputs.items() if name in taken})
        return {name: np.array(values) for port, values in answers.items() for name in port.get_names()}

    return infer
