"""LiteRT's GPU: WebGPU over Vulkan, through CompiledModel.

Making a CompiledModel loads the GPU's library, which kills the process on an ARMv8.0 core. The CPU never comes here.
"""

from __future__ import annotations

import math
import os
import re
import sys
import tempfile
from contextlib import contextmanager
from typing import Any, Iterator, NamedTuple

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import GpuOptions, Options

from armbench.worker.adapter import Adapter, Facts, Settings, Unavailable
from armbench.worker.tensors import precision_of_half

# Only its log says which device it chose, or why it failed.
_ADAPTER = re.compile(r"Selected adapter: (?P<name>.+?), arch=.*adapterType=(?P<type>.*)")
_REFUSED = re.compile(r"not supported by GPU delegate:\n(.+?)\n\w+ operations will run", re.DOTALL)


class _End(NamedTuple):
    buffer: Any
    shape: list[int]
    dtype: np.dtype


class GpuModel(Adapter):
    def __init__(self, path: str, settings: Settings) -> None:
        if settings.type not in ("f32", "f16"):
            raise Unavailable(f"LiteRT's GPU computes in f32 or f16, and not {settings.type}")
        if settings.options:
            raise Unavailable("LiteRT has no options for --target vulkan")
        self._type = settings.type
        self._model, self._log = _compile(path, settings)
        model = self._model
        self._index = model.get_signature_index(settings.signature) if settings.signature else 0
        names = model.get_signature_by_index(self._index)
        self._input_buffers = model.create_input_buffers(self._index)
        self._output_buffers = model.create_output_buffers(self._index)
        with _captured_log(settings.verbose):  # asking for a buffer's details makes LiteRT look for NPUs again
            self._inputs = dict(zip(names["inputs"], map(_end, self._input_buffers)))
            self._outputs = dict(zip(names["outputs"], map(_end, self._output_buffers)))
        for name, end in self._inputs.items():
            if end.shape != settings.shapes[name]:
                problem = f"LiteRT's GPU takes '{name}' only at the size in the file, {tuple(end.shape)}"
                raise Unavailable(f"{problem}. --clean runs armbench's export, which has the size that you ask for")
        self._answers: dict[str, np.ndarray] = {}

    def set_inputs(self, arrays: dict[str, np.ndarray]) -> None:
        self._feeds = [(end.buffer, np.asarray(arrays[name], end.dtype)) for name, end in self._inputs.items()]

    def infer(self) -> None:
        """Running only queues the work, and reading waits for it."""
        for buffer, values in self._feeds:
            buffer.write(values)
        self._model.run_by_index(self._index, self._input_buffers, self._output_buffers)
        self._answers = {name: end.buffer.read(math.prod(end.shape), end.dtype) for name, end in self._outputs.items()}

    def outputs(self) -> dict[str, np.ndarray]:
        return {name: values.reshape(self._outputs[name].shape) for name, values in self._answers.items()}

    def describe(self) -> Facts:
        adapter = _ADAPTER.search(self._log)
        return Facts(
            kernels="LiteRT's WebGPU",
            precision="f32" if self._type == "f32" else precision_of_half(self._answers.values()),
            threads=0,
            delegated_share=1.0,
            device=adapter["name"] if adapter else None,
            device_type=("cpu" if "CPU" in adapter["type"] else "gpu") if adapter else None,
        )


def chosen_device(path: str) -> str | None:
    """The name of the one that it takes for this small model, or None if it will have none."""
    try:
        _, log = _compile(path, Settings())
    except Unavailable:
        return None
    adapter = _ADAPTER.search(log)
    return adapter["name"] if adapter else "unnamed"


def _compile(path: str, settings: Settings) -> tuple[Any, str]:
    """With the CPU as well, it would run what the GPU refuses there, and still call the model fully accelerated."""
    options = Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=settings.type == "f32"))
    try:
        with _captured_log(settings.verbose) as log:
            model = CompiledModel.from_file(path, options=options)
    except RuntimeError as error:
        refused = _REFUSED.search(log[0])
        reason = _once_for_each_operator(refused[1]) if refused else " ".join(str(error).split())
        raise Unavailable(f"LiteRT cannot run this model through Vulkan: {reason}") from None
    return model, log[0]


def _once_for_each_operator(refusals: str) -> str:
    """The log has a line for every tensor, which starts with the operator's kind."""
    by_operator: dict[str, list[str]] = {}
    for line in refusals.splitlines():
        by_operator.setdefault(line.partition(":")[0], []).append(line.strip(" ."))
    return "; ".join(f"{first} (and {len(more)} more)" if more else first for first, *more in by_operator.values())


def _end(buffer: Any) -> _End:
    details = buffer.get_tensor_details()
    return _End(buffer, list(details["shape"]), np.dtype(details["dtype"]))


@contextmanager
def _captured_log(verbose: bool) -> Iterator[list[str]]:
    """Gives a list, whose one item is what LiteRT printed, once the block has ended.

    LiteRT warns of every NPU that the machine lacks. With a prefix, those lines are not taken for warnings.
    """
    log: list[str] = []
    stderr = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield log
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            file.seek(0)
            log.append(file.read())
            if verbose:
                sys.stderr.writelines(f"GPU: {line}" for line in log[0].splitlines(keepends=True))
