"""A plan while it is being built: its constants, which go straight to the file, and its launches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from armbench.graph.ops import FLOAT, Shape
from armbench.runtimes.opencl import sources
from armbench.runtimes.opencl.device import DeviceTraits
from armbench.runtimes.opencl.records import EndEntry, LaunchEntry, PlanFile, Work
from armbench.runtimes.opencl.storage import C_NAMES, at_the_ends, converted
from armbench.runtimes.opencl.tensor import Buffer, Tensor, natural
from armbench.support.errors import UnsupportedError

Arguments = dict[str, Any]
End = tuple[Tensor, str]  # An input or an output, with the dtype that the model gives it.
SPARE = 64  # Bytes after every buffer's data, so that the widest vector can be loaded from its last element.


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
    def __init__(self, device: DeviceTraits, file: BinaryIO) -> None:
        self.device = device
        self.capacity = (device.max_buffer_bytes - SPARE) // 4  # in floats
        self.layer = self.operator = ""
        self.copies: dict[tuple[Tensor, Shape, str], Tensor] = {}
        self.arithmetic: set[str] = set()
        self._file = file
        self._work: list[tuple[str, str, Work]] = []
        self._zeros: dict[int, Tensor] = {}
        self._launches: list[Launch] = []

    def begin(self, layer: str, operator: str) -> None:
        """Label the launches and the work that are added next."""
        self.layer, self.operator = layer, operator

    def add_work(self, work: Work) -> None:
        self._work.append((self.layer, self.operator, work))

    def stored(self, dtype: str) -> str:
        """The dtype that holds values of one of the graph's."""
        return self.device.real if dtype == FLOAT else at_the_ends(dtype)

    def empty(self, shape: Shape, order: Shape | None = None, dtype: str = FLOAT) -> Tensor:
        return Tensor.empty(shape, order, self.stored(dtype))

    def constant(self, values: np.ndarray, order: Shape | None = None, dtype: str | None = None) -> Tensor:
        order = order or natural(values.shape)
        flat = self.stream([values.transpose(order)], dtype or self.stored(values.dtype.name))
        return Tensor.over(flat.buffer, values.shape, order)

    def zeros(self, count: int) -> Tensor:
        if count not in self._zeros:
            self._zeros[count] = self.constant(np.zeros(count, FLOAT))
        return self._zeros[count]

    def stream(self, chunks: Iterable[np.ndarray], dtype: str) -> Tensor:
        """A flat constant, written a chunk at a time."""
        start, size = self._file.tell(), 0
        for chunk in chunks:
            self._file.write(converted(chunk, dtype).reshape(-1).data)
            size += chunk.size
        return Tensor.over(Buffer(size, dtype, start), (size,), (0,))

    def launch(
        self,
        kernel: str,
        items: Shape,
        arguments: Arguments,
        defines: Mapping[str, object] | None = None,
        group: Shape | None = None,
    ) -> None:
        """Run `kernel` once for each of `items`. A tensor argument passes its buffer, and None a null pointer."""
        assert arguments.keys() == sources.parameters(kernel).keys(), arguments.keys() ^ sources.parameters(kernel)
        items, device = (*items, 1, 1)[:3], self.device
        defines = {"WIDTH": device.width, "ON_CPU": int(device.is_cpu), "real": C_NAMES[device.real], **(defines or {})}
        options = " ".join(f"-D{name}={value}" for name, value in sorted(defines.items()))
        group = self.device.work_group(items, group)
        launch = Launch(self.layer, self.operator, kernel, options, items, group, arguments)
        for buffer in launch.buffers:
            self._check_fits(buffer, f"the layer '{self.layer}'")
        self._launches.append(launch)

    def describe(self, inputs: Mapping[str, End], outputs: Mapping[str, End]) -> PlanFile:
        """All that the worker needs, as JSON data."""
        for name, (tensor, _) in (*inputs.items(), *outputs.items()):
            self._check_fits(tensor.buffer, f"'{name}'")
        slots, buffers = _share_buffers(
            self._launches, *([t.buffer for t, _ in end.values()] for end in (inputs, outputs))
        )
        total = sum(buffer.bytes + SPARE for buffer in buffers)
        if total > self.device.memory_bytes:
            raise UnsupportedError(
                f"the model needs {total / 1e6:,.1f} MB on {self.device.name}, which has "
                f"{self.device.memory_bytes / 1e6:,.1f} MB. Try a smaller batch, or the direct convolution method"
            )

        def encoded(kind: str, value: Any) -> tuple[str, Any]:
            return kind, slots[value.buffer] if isinstance(value, Tensor) else value

        def ends(tensors: Mapping[str, End]) -> dict[str, EndEntry]:
            return {
                name: EndEntry(buffer=slots[tensor.buffer], shape=tensor.shape, dtype=dtype, stored=tensor.dtype)
                for name, (tensor, dtype) in tensors.items()
            }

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
            "buffers": [{"size": b.bytes, "spare": SPARE, "position": b.position} for b in buffers],
            "launches": [entry(launch) for launch in self._launches],
            "inputs": ends(inputs),
            "outputs": ends(outputs),
            "work": self._work,
            "arithmetic": sorted(self.arithmetic) or [FLOAT],
        }

    def _check_fits(self, buffer: Buffer, user: str) -> None:
        if buffer.bytes + SPARE > self.device.max_buffer_bytes:
            raise UnsupportedError(
                f"{user} needs a buffer of {buffer.bytes + SPARE:,} bytes, but the largest on {self.device.name} "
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
            spare = {i: shared[i].bytes - buffer.bytes for i in reversed(free)}
            slot = min(spare, key=lambda i: (spare[i] < 0, abs(spare[i])))
            free.remove(slot)
            slots[buffer], shared[slot] = slot, buffer if spare[slot] < 0 else shared[slot]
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


def matrix(name: str, rows: Tensor | None) -> Arguments:
    """The arguments of a matrix that a kernel uses in place, even as some columns of a wider one."""
    offset, pitch = (rows.offset, rows.strides[0]) if rows else (0, 0)
    return {name: rows, f"{name}_offset": offset, f"{name}_pitch": pitch}
