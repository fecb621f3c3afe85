"""Runs the model on MNN, as it was timed. Its session API would write over the input."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def load(path: Path, settings: Any) -> Callable[[Any], Any]:
    import MNN  # never MNN.tools, whose import runs pip and uploads the machine's id

    cpu, high_precision, low_precision, winograd_level, smallest_tiles = 0, 1, 2, 3, 0  # MNN's own numbers
    config = {
        "backend": cpu,
        "numThread": settings["threads"],
        "precision": low_precision if settings["type"] == "f16" else high_precision,
        "memory": {"normal": 0, "high": 1, "low": 2}[settings["options"].get("memory", "normal")],
    }
    expr, manager = MNN.expr, MNN.nn.create_runtime_manager((config,))
    if not settings["fast_math"]:
        manager.set_hint(winograd_level, smallest_tiles)  # larger ones are right only to 4e-4
    net = MNN.nn.load_module_from_file(str(path), [], [], runtime_manager=manager, shape_mutable=False)
    about = net.get_info()

    def variable(values: Any, like: Any) -> Any:
        dtype = {expr.float: np.float32, expr.uint8: np.uint8}.get(like.dtype, np.int32)
        order = expr.NHWC if like.data_format == expr.NHWC else expr.NCHW
        return expr.convert(
            expr.const(np.asarray(values, dtype, "C"), values.shape, order, like.dtype), like.data_format
        )

    def array(answer: Any) -> Any:
        plain = expr.convert(answer, expr.NCHW) if answer.data_format == expr.NC4HW4 else answer
        return np.array(plain.read()).reshape(plain.shape) if plain.size else np.zeros(plain.shape, np.float32)

    def infer(inputs: Any) -> Any:
        variables = [variable(inputs[name], like) for name, like in zip(about["inputNames"], about["inputs"])]
        if not (answers := net.forward(variables)):
            raise RuntimeError("MNN gave no answer; check the shapes of the inputs")
        return dict(zip(about["outputNames"], map(array, answers)))

    return infer
