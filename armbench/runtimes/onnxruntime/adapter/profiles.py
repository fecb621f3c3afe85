"""What onnxruntime's profile says about the kernels that ran."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from armbench.worker.adapter import Event
from armbench.worker.tensors import precision_of

_KERNEL_SUFFIX = "_kernel_time"
_HEAVY_OPERATORS = ("Conv", "Gemm", "MatMul")  # as parts of a name
_ON_THE_FLY = ("DynamicQuantize", "MatMulIntegerToFloat")
_ON_PACKED_WEIGHTS = "MatMulNBits"  # the profile does not say of how many bits
_COPIES = ("MemcpyFromHost", "MemcpyToHost")


class Step(NamedTuple):
    """A kernel's run. `reads` is the type of its first input."""

    event: Event
    provider: str
    reads: str | None


def warm_steps(path: str) -> list[Step]:
    """Those of every inference but the first."""
    with open(path, encoding="utf-8") as file:
        entries = json.load(file)
    first_run = next(entry for entry in entries if entry["name"] == "model_run")
    warm = [entry for entry in entries if entry["ts"] >= first_run["ts"] + first_run["dur"]]
    return [_step(entry) for entry in warm if entry["name"].endswith(_KERNEL_SUFFIX)]


def operators(steps: list[Step]) -> list[Step]:
    """Without the copies that onnxruntime puts between devices, which are no part of the model."""
    return [step for step in steps if step.event.operator not in _COPIES]


def precision(steps: list[Step], stored: str) -> str | None:
    if any(step.event.operator == _ON_PACKED_WEIGHTS for step in steps):
        return stored
    if any(word in step.event.operator for step in steps for word in _ON_THE_FLY):
        return "int8-dynamic"
    heavy = [step for step in steps if any(word in step.event.operator for word in _HEAVY_OPERATORS)]
    return precision_of(step.reads for step in heavy if step.reads)


def _step(entry: Any) -> Step:
    details = entry["args"]
    event = Event(entry["name"][: -len(_KERNEL_SUFFIX)], details["op_name"], entry["dur"] * 1e-6)
    input_types = [name for tensor in details.get("input_type_shape", []) for name in tensor]
    return Step(event, details["provider"], input_types[0] if input_types else None)
