"""Runs the model on onnxruntime, as it was timed."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def load(path: Path, settings: Any) -> Callable[[Any], Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = settings["threads"]
    cuda: Any = {}
    tensorrt = {
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(path.parent / "engine"),
        "trt_fp16_enable": str(settings["type"] == "f16"),
        "trt_int8_enable": str(settings["type"] == "int8"),
    }
    for key, value in settings["options"].items():
        if key == "graph_optimization_level":
            level = "DISABLE_ALL" if value.lower() == "disable" else f"ENABLE_{value.upper()}"
            options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{level}")
        elif "." in key:
            options.add_session_config_entry(key, value)
        else:
            (tensorrt if key.startswith("trt_") else cuda)[key] = value
    providers: Any = [("CPUExecutionProvider", {})]
    if settings["target"] in ("cuda", "tensorrt"):
        providers.insert(0, ("CUDAExecutionProvider", cuda))
    if settings["target"] == "tensorrt":
        providers.insert(0, ("TensorrtExecutionProvider", tensorrt))
    session = ort.InferenceSession(str(path), options, providers)
    if session.get_providers()[0] != providers[0][0]:
        raise RuntimeError(f"onnxruntime could not start {providers[0][0]}")
    session.disable_fallback()  # or a run that fails on the GPU is done again on the CPU
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, map(as_array, session.run(names, inputs))))


def as_array(answer: Any) -> Any:
    """scikit-learn's classifiers give a map from class to score for each sample. Other sequences are joined."""
    if not isinstance(answer, list):
        return answer
    if answer and isinstance(answer[0], dict):
        return np.array([list(scores.values()) for scores in answer], np.float32)
    return np.concatenate([np.ravel(item) for item in answer] or [np.zeros(0, np.float32)])
