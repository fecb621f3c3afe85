"""LiteRT, or tflite-runtime where that is what is installed."""

from __future__ import annotations

import importlib
import importlib.util
import os
from typing import Any

import numpy as np

from armbench.worker.adapter import Adapter, Facts, Settings, Unavailable
from armbench.worker.tensors import precision_beside_f32, precision_of, precision_of_half, quantised, real

from .subgraph import Operator, Subgraph, with_first_subgraph

_PACKAGE = "ai_edge_litert" if importlib.util.find_spec("ai_edge_litert") else "tflite_runtime"
_api: Any = importlib.import_module(_PACKAGE + ".interpreter")
VERSION = importlib.import_module(_PACKAGE).__version__

_HEAVY_OPERATORS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL")
_RESOLVERS = {"xnnpack": "AUTO", "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "reference": "BUILTIN_REF"}


class Model(Adapter):
    def __new__(cls, path: str, settings: Settings) -> Any:
        if settings.target != "vulkan" or settings.delegate:
            return super().__new__(cls)
        from .gpu import GpuModel

        return GpuModel(path, settings)

    def __init__(self, path: str, settings: Settings) -> None:
        self._path, self._settings = path, settings
        self._load(model_path=path)

    def _load(self, **source: object) -> None:
        settings = self._settings
        interpreter = _api.Interpreter(**source, num_threads=settings.threads, **_arguments(settings))
        self._subgraph = subgraph = Subgraph(interpreter, settings.signature)
        for name, tensor in subgraph.ends("inputs").items():
            if settings.shapes[name] != tensor.shape:
                subgraph.resize(tensor, settings.shapes[name])
        subgraph.allocate()
        self._inputs, self._outputs = subgraph.ends("inputs"), subgraph.ends("outputs")
        self.infer = subgraph.bound_invoke()
        if settings.delegate and not subgraph.index and _delegated_share(subgraph.operators()) == 0:
            raise RuntimeError(f"the delegate {settings.delegate} took none of the model's operators")

    def set_inputs(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        for name, tensor in self._inputs.items():
            self._subgraph.write(tensor, quantised(arrays[name], tensor.dtype, tensor.scale, tensor.zero_point))

    def outputs(self) -> dict[str, np.ndarray]:
        read = self._subgraph.read
        return {name: real(read(tensor), tensor.scale, tensor.zero_point) for name, tensor in self._outputs.items()}

    def describe(self) -> Facts:
        subgraph = self._inspectable()
        share = _delegated_share(subgraph.operators())
        return Facts(kernels=self._kernels(share), delegated_share=share, precision=self._precision(subgraph))

    def _inspectable(self) -> Subgraph:
        """LiteRT lists only the first subgraph's operators, so any other is loaded again in that place."""
        if not self._subgraph.index:
            return self._subgraph
        content = with_first_subgraph(self._path, self._subgraph.index)
        subgraph = Subgraph(_api.Interpreter(model_content=content, **_arguments(self._settings)), None)
        subgraph.allocate()
        return subgraph

    def _kernels(self, share: float | None) -> str | None:
        if share is None:
            return None
        delegate = os.path.basename(self._settings.delegate or "XNNPACK")
        if share == 1:
            return delegate
        return f"{delegate} and LiteRT's own" if share else "LiteRT's own"

    def _precision(self, subgraph: Subgraph) -> str | None:
        if self._settings.type == "f16":
            return precision_of_half(self.outputs().values()) if self._settings.delegate else self._half_precision()
        heavy = [operator for operator in subgraph.operators() if operator.kind in _HEAVY_OPERATORS]
        return precision_of(_arithmetic(subgraph, operator) for operator in heavy)

    def _half_precision(self) -> str:
        """XNNPACK computes in FP16 only by the file's leave, and then perhaps in only some of its parts."""
        with open(self._path, "rb") as file:
            without_leave = file.read().replace(b"reduced_precision_support", b"reduced_precision_ignored")
        twin = Model.__new__(Model, self._path, self._settings)
        twin._settings = self._settings
        twin._load(model_content=without_leave)
        twin.set_inputs(self._arrays)
        twin.infer()
        return precision_beside_f32(self.outputs(), twin.outputs())


def _arithmetic(subgraph: Subgraph, operator: Operator) -> str:
    values, weights = (subgraph.tensor(number).dtype for number in operator.inputs[:2])
    if values.kind == "f" and weights.kind in "iu":
        return "int8-dynamic"
    return "int16x8" if values == np.int16 else values.name


def _delegated_share(operators: list[Operator]) -> float | None:
    """A delegate's part holds the operators that lie between its outputs and its inputs."""
    own = [operator for operator in operators if operator.kind != "DELEGATE"]
    parts = [operator for operator in operators if operator.kind == "DELEGATE"]
    producers = {tensor: number for number, operator in enumerate(own) for tensor in operator.outputs}
    taken = set()
    for part in parts:
        tensors = list(part.outputs)
        while tensors:
            tensor = tensors.pop()
            if tensor in producers and tensor not in part.inputs and producers[tensor] not in taken:
                taken.add(producers[tensor])
                tensors.extend(own[producers[tensor]].inputs)
    return len(taken) / len(own) if own else None


def _arguments(settings: Settings) -> dict[str, object]:
    """A delegate takes all the options. Otherwise they are `kernels`, and the interpreter's own switches."""
    if settings.delegate:
        return {"experimental_delegates": [_load_delegate(settings)], **_resolver("builtin")}
    options = dict(settings.options)
    kernels = options.pop("kernels", "xnnpack").lower()
    if kernels not in _RESOLVERS or not all(key.startswith("experimental_") for key in options):
        raise Unavailable("LiteRT's options are kernels=xnnpack|builtin|reference and its experimental_* switches")
    switches = {key: value.lower() in ("1", "true") for key, value in options.items()}
    return {**switches, **_resolver(kernels)}


def _load_delegate(settings: Settings) -> object:
    try:
        return _api.load_delegate(settings.delegate, settings.options)
    except (OSError, ValueError, AttributeError) as error:
        raise Unavailable(f"cannot load the delegate {settings.delegate}: {error}") from None


def _resolver(kernels: str) -> dict[str, object]:
    return {"experimental_op_resolver_type": _api.OpResolverType[_RESOLVERS[kernels]]}
