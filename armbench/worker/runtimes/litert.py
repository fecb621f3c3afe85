"""LiteRT, or tflite-runtime where that is what is installed."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

import numpy as np

from . import Adapter, Unavailable
from .tensors import precision_of_half, quantised, real

_PACKAGE = "ai_edge_litert" if importlib.util.find_spec("ai_edge_litert") else "tflite_runtime"
_api: Any = importlib.import_module(_PACKAGE + ".interpreter")
VERSION = importlib.import_module(_PACKAGE).__version__

_HEAVY_OPERATORS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL")
_TYPE_NAMES = {"float32": "f32", "float16": "f16", "uint8": "int8"}
_RESOLVERS = {"xnnpack": "AUTO", "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "reference": "BUILTIN_REF"}


class Runtime(Adapter):
    def __init__(self, path: str, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._interpreter = interpreter = _api.Interpreter(
            path, num_threads=settings["threads"], **_arguments(settings)
        )
        signature = settings.get("signature")
        # The public signature runner copies its inputs and outputs at every call, so this uses what lies beneath it.
        self._subgraph = interpreter._interpreter.GetSubgraphIndexFromSignature(signature) if signature else 0
        wrapper = interpreter._interpreter
        for name, detail in self._details("inputs").items():
            shape = np.array(settings["shapes"][name], np.int32)
            if list(shape) != list(detail["shape"]):
                wrapper.ResizeInputTensor(detail["index"], shape, False, self._subgraph)
        wrapper.AllocateTensors(self._subgraph)
        self._inputs, self._outputs = self._details("inputs"), self._details("outputs")
        self.infer = (lambda: wrapper.Invoke(self._subgraph)) if self._subgraph else wrapper.Invoke
        if settings.get("delegate") and self._delegated_share() == 0:
            raise RuntimeError(f"the delegate {settings['delegate']} took none of the model's operators")

    def _details(self, end: str) -> dict[str, Any]:
        interpreter, signature = self._interpreter, self._settings.get("signature")
        if signature:
            indices = interpreter._get_full_signature_list()[signature][end]
            return {
                name: interpreter._get_tensor_details(index, self._subgraph) for name, index in dict(indices).items()
            }
        details = interpreter.get_input_details() if end == "inputs" else interpreter.get_output_details()
        return {detail["name"]: detail for detail in details}

    def set_inputs(self, arrays: dict[str, np.ndarray]) -> None:
        for name, detail in self._inputs.items():
            values = quantised(arrays[name], detail["dtype"], *detail["quantization"])
            self._interpreter._interpreter.SetTensor(detail["index"], values, self._subgraph)

    def outputs(self) -> dict[str, np.ndarray]:
        read = self._interpreter._interpreter.GetTensor
        return {
            name: real(np.asarray(read(detail["index"], self._subgraph)), *detail["quantization"])
            for name, detail in self._outputs.items()
        }

    def describe(self) -> dict[str, Any]:
        share = self._delegated_share()
        delegate = (self._settings.get("delegate") or "XNNPACK").rpartition("/")[2]
        kernels = [delegate] * bool(share) + ["LiteRT's own"] * (share != 1)
        return {
            "kernels": None if share is None else " and ".join(kernels),
            "delegated_share": share,
            "precision": self._precision(),
        }

    def _operators(self) -> list[dict[str, Any]]:
        """The file's operators, followed by one DELEGATE for each part that a delegate took."""
        return [] if self._subgraph else self._interpreter._get_ops_details()

    def _delegated_share(self) -> float | None:
        operators = self._operators()
        producers = {t: op for op in operators if op["op_name"] != "DELEGATE" for t in op["outputs"]}
        taken = set()
        for part in (op for op in operators if op["op_name"] == "DELEGATE"):
            tensors = list(part["outputs"])
            while tensors:
                tensor = tensors.pop()
                if tensor in producers and tensor not in part["inputs"] and producers[tensor]["index"] not in taken:
                    taken.add(producers[tensor]["index"])
                    tensors.extend(producers[tensor]["inputs"])
        count = len({op["index"] for op in producers.values()})
        return len(taken) / count if count else None

    def _precision(self) -> str | None:
        if self._settings["type"] == "f16":
            return precision_of_half(self.outputs().values())
        types = {detail["index"]: np.dtype(detail["dtype"]).name for detail in self._interpreter.get_tensor_details()}
        used = {types[op["inputs"][0]] for op in self._operators() if op["op_name"] in _HEAVY_OPERATORS}
        return " and ".join(sorted({_TYPE_NAMES.get(name, name) for name in used}, reverse=True)) or None


def _arguments(settings: dict[str, Any]) -> dict[str, Any]:
    """A delegate takes all the options. Otherwise they are `kernels`, and the interpreter's own switches."""
    options = dict(settings["options"])
    if settings.get("delegate"):
        try:
            delegate = _api.load_delegate(settings["delegate"], options)
        except (OSError, ValueError, AttributeError) as error:
            raise Unavailable(f"cannot load the delegate {settings['delegate']}: {error}") from None
        arguments, options = {"experimental_delegates": [delegate]}, {"kernels": "builtin"}
    else:
        switches = [key for key in options if key.startswith("experimental_")]
        arguments = {key: options.pop(key).lower() in ("1", "true") for key in switches}  # type: ignore[misc]
    kernels = options.pop("kernels", "xnnpack").lower()
    if options or kernels not in _RESOLVERS:
        raise Unavailable("LiteRT's options are kernels=xnnpack|builtin|reference and its experimental_* switches")
    return {**arguments, "experimental_op_resolver_type": _api.OpResolverType[_RESOLVERS[kernels]]}
