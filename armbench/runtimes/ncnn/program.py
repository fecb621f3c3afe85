"""Runs the model on ncnn, as it was timed. Left to itself, it would compute in f16 where it can."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def load(path: Path, settings: Any) -> Callable[[Any], Any]:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute = settings["threads"], settings["target"] == "vulkan"
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = settings["type"] == "f16"
    for name, value in settings["options"].items():
        setattr(net.opt, name, int(value) if value.isdecimal() else value.lower() == "true")
    if net.opt.use_vulkan_compute and not ncnn.get_gpu_count():
        raise RuntimeError("ncnn finds no Vulkan device")
    if net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin"))):
        raise RuntimeError("ncnn cannot load the model")

    # The last line of armbench's exports gives ncnn's name for each tensor, and the axis that is its batch.
    _, has_note, note = path.read_text(encoding="utf-8").partition("\n# armbench ")
    own = {"inputs": net.input_names(), "outputs": net.output_names()}
    ends = json.loads(note) if has_note else {end: {b: {"blob": b, "batch_axis": 0} for b in own[end]} for end in own}

    def give(extractor: Any, end: Any, values: Any) -> None:
        values = np.ascontiguousarray(values, np.int32 if values.dtype.kind == "i" else np.float32)
        no_batch = 233  # ncnn's own number
        mat = ncnn.Mat(values, batch_index=end["batch_axis"] if values.ndim > 1 else no_batch)
        extractor.input(end["blob"], mat.clone())  # only a clone is aligned as the kernels need

    def take(extractor: Any, end: Any) -> Any:
        failed, mat = extractor.extract(end["blob"])
        if failed:
            raise RuntimeError(f"ncnn could not compute '{end['blob']}'; check the shapes of the inputs")
        values = mat.numpy(batch_index=end["batch_axis"]).copy()
        return values if end.get("shape") is None else values.reshape(end["shape"])

    def infer(inputs: Any) -> Any:
        with net.create_extractor() as extractor:  # a new one each time, since it keeps its answers
            for name, end in ends["inputs"].items():
                give(extractor, end, inputs[name])
            return {name: take(extractor, end) for name, end in ends["outputs"].items()}

    return infer
