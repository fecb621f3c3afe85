"""What Arm NN really ran, from its drawing of the optimised network and from its profiler's log."""

from __future__ import annotations

import re
from typing import NamedTuple

from armbench.worker.tensors import precision_of

_LAYER = re.compile(r"^\s*(\d+) \[label=.*LayerName : (.*)\\lLayerType : (\w+)", re.MULTILINE)
_EDGE = re.compile(r"^\s*(\d+) -> (\d+)", re.MULTILINE)
_EVENT = re.compile(
    r"^ *(.*?)_?(?:CopyMemGeneric|(?:Neon|Cl|Ref)([A-Za-z0-9]+?)(?:Workload)?)_Execute +([\d.]+) .* (\w+)$",
    re.MULTILINE,
)
_OPERATOR_INDEX = re.compile(r":0:(\d+)")  # the parser names a layer KIND:SUBGRAPH:OPERATOR
_MAY_NOT_RUN = ("Input", "Output", "Constant", "MemCopy", "Concat", "Splitter")
_HEAVY = ("Convolution2d", "DepthwiseConvolution2d", "TransposeConvolution2d", "FullyConnected", "BatchMatMul")
_MAKES = {"ConvertFp32ToFp16": "f16", "ConvertFp16ToFp32": "f32", "Quantize": "int8", "Dequantize": "f32"}


class Layer(NamedTuple):
    """`source` is the key of the layer that feeds its first input."""

    name: str
    type: str
    source: str | None


class Step(NamedTuple):
    name: str
    operator: str
    seconds: float
    backend: str


def layers_in(drawing: str) -> dict[str, Layer]:
    """In the order in which they run."""
    sources = {sink: source for source, sink in reversed(_EDGE.findall(drawing))}
    return {key: Layer(name, type, sources.get(key)) for key, name, type in _LAYER.findall(drawing)}


def precision(layers: dict[str, Layer], input_types: dict[str, str]) -> str | None:
    """Asked for FP16, Arm NN silently widens again around each layer that the backend has only in floats."""

    def type_of(layer: Layer) -> str | None:
        while layer.type not in _MAKES and layer.source:
            layer = layers[layer.source]
        return _MAKES.get(layer.type) or input_types.get(layer.name)

    types = [type_of(layer) for layer in layers.values() if layer.type in _HEAVY]
    return precision_of(name for name in types if name)


def steps_in(log: str, count: int, layers: dict[str, Layer]) -> list[Step]:
    """The steps of the last `count` inferences. A name ends in # and the TFLite operator's index, where it has one."""
    steps = []
    for inference in log.partition("Event Stats")[0].split("EnqueueWorkload")[-count:]:
        events = [event for event in _EVENT.findall(inference) if event[1] != "Constant"]
        in_order = iter(_names_in_order([kind for _, kind, _, _ in events if kind], list(layers.values())))
        for own_name, kind, microseconds, backend in events:  # the log's heading says ms
            name = own_name or (next(in_order, "") if kind else "")
            index, operator = _OPERATOR_INDEX.search(name), kind or "Copy"
            label = f"{operator} #{index.group(1)}" if index else operator
            steps.append(Step(label, operator, float(microseconds) * 1e-6, backend if kind else ""))
    return steps


def _names_in_order(kinds: list[str], layers: list[Layer]) -> list[str]:
    """20.08's events have no layer names, so they are paired with the layers. Nothing, if the two do not agree."""
    names: list[str] = []
    for layer in layers:
        upcoming = kinds[len(names)] if len(names) < len(kinds) else ""
        if layer.type not in _MAY_NOT_RUN or upcoming.startswith(layer.type):
            names.append(layer.name)
    return names if len(names) == len(kinds) else []
