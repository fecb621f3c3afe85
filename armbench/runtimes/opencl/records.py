"""The JSON that the planner and the adapter exchange. Only the type checker reads this file on the adapter's side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypedDict


class DeviceFacts(TypedDict):
    index: int
    name: str
    type: str
    platform: str
    version: str
    driver: str
    compute_units: int
    vector_width: int
    max_work_group: int
    max_buffer_bytes: int
    memory_bytes: int
    fp16: bool


class BufferEntry(TypedDict):
    """Sizes are in bytes. `position` is where a constant's values start in the plan's file."""

    size: int
    spare: int
    position: int | None


class LaunchEntry(TypedDict):
    """Each argument is its kind (buffer, int, int8 or float) and its value."""

    layer: str
    operator: str
    kernel: str
    options: str
    items: Sequence[int]
    group: Sequence[int]
    arguments: list[tuple[str, Any]]


class EndEntry(TypedDict):
    """`dtype` is the model's own, and `stored` is the buffer's."""

    buffer: int
    shape: Sequence[int]
    dtype: str
    stored: str


class Work(TypedDict):
    macs: int
    bytes: int


class PlanFile(TypedDict, total=False):
    """A model's plan has `tuned` and `probes`. One that the tuner tries has `constants`: which set is its.

    `arithmetic` has the dtypes in which it multiplies matrices. `work` goes by layer and operator.
    """

    sources: dict[str, str]
    buffers: list[BufferEntry]
    launches: list[LaunchEntry]
    inputs: dict[str, EndEntry]
    outputs: dict[str, EndEntry]
    layer_methods: dict[str, str]
    tuned: bool
    probes: PlanFile
    work: list[tuple[str, str, Work]]
    arithmetic: list[str]
    constants: int
