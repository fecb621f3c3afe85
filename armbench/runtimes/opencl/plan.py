"""A plan while it is being built: its constants, which go straight to the file, and its launches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from armbench.graph.ops import Shape
from armbench.runtimes.opencl import sources
from armbench.runtimes.opencl.device import Device
from armbench.runtimes.opencl.records import EndEntry, LaunchEntry, PlanFile
from armbench.runtimes.opencl.tensor import Buffer, Tensor, natural
from armbench.support.errors import UnsupportedError

Arguments = dict[str, Any]
SPARE = 16  # Floats after every buffer's data, so that the widest vector can be loaded from its last element.


@dataclass(frozen=True)
class Launch:
    layer: str
    operator: str
    kernel: str
    options: str
    items: Shape
    group: Shape
    arguments: Arguments

    @property
    def buffers(self) -> list[Buffer]:
        return [value.buffer for value in self.arguments.values() if isinstance(value, Tensor)]


class Plan:
    """`layer` and `operator` label the launches that are added next."""

    def __init__(self, device: Device, file: BinaryIO) -> None:
        self.device = device
        self.capacity = device.max_buffer_bytes // 4 - SPARE
        self.layer = self.operator = ""
        self.copies: dict[tuple[Tensor, Shape], Tensor] = {}
        self._file = file
        self._launches: list[Launch] = []

    def constant(self, values: np.ndarray, order: Shape | None = None) -> Tensor:
        order = order or natural(values.shape)
        return Tensor.over(self.stream([values.transpose(order)]).buffer, values.shape, order)

    def stream(self, chunks: Iterable[np.ndarray]) -> Tensor:
        """A flat constant, written a chunk at a time."""
        start = self._file.tell()
        for chunk in chunks:
            self._file.write(np.ascontiguousarray(chunk, "<f4").reshape(-1).data)
        size = (self._file.tell() - start) // 4
        return Tensor.over(Buffer(size, start), (size,), (0,))

    def launch(
        self, kernel: str, items: Shape, arguments: Arguments, group: Shape | None = None, **defines: object
    ) -> None:
        """Run `kernel` once for each of `items`. A tensor argument passes its buffer, and None a null pointer."""
        assert arguments.keys() == sources.parameters(kernel).keys(), arguments.keys() ^ sources.parameters(kernel)
        items = (*items, 1, 1)[:3]
        defines = {"WIDTH": self.device.width, "ACTIVATION": "unary_clip", **defines}
        options = " ".join(f"-D{name}={value}" for name, value in sorted(defines.items()))
        group = self.device.work_group(items, group)
        launch = Launch(self.layer, self.operator, kernel, options, items, group, arguments)
        for buffer in launch.buffers:
            self._check_fits(buffer, f"the layer '{self.layer}'")
        self._launches.append(launch)

    def describe(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> PlanFile:
        """All that the worker needs, as JSON data."""
        for name, tensor in (*inputs.items(), *outputs.items()):
            self._check_fits(tensor.buffer, f"'{name}'")
        slots, buffers = _share_buffers(
            self._launches, *([t.buffer for t in end.values()] for end in (inputs, outputs))
        )
        total = 4 * sum(buffer.size + SPARE for buffer in buffers)
        if total > self.device.memory_bytes:
            raise UnsupportedError(
                f"the model needs {total / 1e6:,.1f} MB on {self.device.name}, which has "
                f"{self.device.memory_bytes / 1e6:,.1f} MB. Try a smaller batch, or the direct convolution method"
            )

        def encoded(kind: str, value: Any) -> tuple[str, Any]:
            return kind, slots[value.buffer] if isinstance(value, Tensor) else value

        def ends(tensors: Mapping[str, Tensor]) -> dict[str, EndEntry]:
            return {name: {"buffer": slots[t.buffer], "shape": t.shape} for name, t in tensors.items()}

        def entry(launch: Launch) -> LaunchEntry:
            parameters = sources.parameters(launch.kernel)
            return LaunchEntry(
                layer=launch.layer,
                operator=launch.operator,
                kernel=launch.kernel,
                options=launch.options,
                items=launch.items,
                group=launch.group,
                arguments=[encoded(kind, launch.arguments[name]) for name, kind in parameters.items()],
            )

        return {
            "sources": {launch.kernel: sources.source(launch.kernel) for launch in self._launches},
            "buffers": [{"size": b.size, "spare": SPARE, "position": b.position} for b in buffers],
            "launches": [entry(launch) for launch in self._launches],
            "inputs": ends(inputs),
            "outputs": ends(outputs),
        }

    def _check_fits(self, buffer: Buffer, user: str) -> None:
        if buffer.size > self.capacity:
            raise UnsupportedError(
                f"{user} needs a buffer of {4 * (buffer.size + SPARE):,} bytes, but the largest on {self.device.name} "
                f"is {self.device.max_buffer_bytes:,}. Try a smaller batch"
            )


def _share_buffers(
    launches: list[Launch], inputs: list[Buffer], outputs: list[Buffer]
) -> tuple[dict[Buffer, int], list[Buffer]]:
    """Let values whose lives do not overlap take turns in one buffer. Returns each value's index, and the buffers."""
    last_use = {buffer: time for time, launch in enumerate(launches) for buffer in launch.buffers}
    slots: dict[Buffer, int] = {}
    shared: list[Buffer] = []
    free: list[int] = []

    def place(buffer: Buffer) -> None:
        if buffer in slots:
            return
        if free and buffer.position is None:
            # The smallest that is large enough, else the largest. Among equals, the last one freed is still in cache.
            slot = min(reversed(free), key=lambda i: (shared[i].size < buffer.size, abs(shared[i].size - buffer.size)))
            free.remove(slot)
            slots[buffer], shared[slot] = slot, Buffer(max(shared[slot].size, buffer.size))
        else:
            slots[buffer] = len(shared)
            shared.append(buffer)

    kept = {*inputs, *outputs}
    for buffer in inputs:
        place(buffer)
    for time, launch in enumerate(launches):
        used = dict.fromkeys(launch.buffers)
        for buffer in used:
            place(buffer)
        free += [slots[b] for b in used if last_use[b] == time and b.position is None and b not in kept]
    for buffer in outputs:
        place(buffer)
    return slots, shared
