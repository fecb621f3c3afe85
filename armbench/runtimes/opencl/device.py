"""What the planner knows of a device."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from armbench.graph.ops import Shape
from armbench.runtimes.opencl.records import DeviceFacts

Width = Literal[2, 4, 8, 16]
CPU_GROUPS = 24  # A core runs a whole work-group, so sharing a launch evenly takes many.
LARGEST_BUFFER = 2**31 - 1  # Kernels index with int.


@dataclass(frozen=True)
class Device:
    """`width` is the vector that suits it, in floats. The worker shrinks work-groups to each kernel's own limit."""

    name: str
    driver: str
    is_cpu: bool
    width: Width
    max_buffer_bytes: int
    memory_bytes: int

    @classmethod
    def from_facts(cls, facts: DeviceFacts) -> Device:
        """`facts` is an entry of the worker's `devices`."""
        is_cpu = facts["type"] == "cpu"
        width: Any = facts["vector_width"] if is_cpu and facts["vector_width"] in (8, 16) else 4
        largest = min(facts["max_buffer_bytes"], LARGEST_BUFFER)
        return cls(facts["name"], facts["driver"], is_cpu, width, largest, facts["memory_bytes"])

    @property
    def span(self) -> int:
        """The floats for each work-item of a kernel that does little with each: a CPU needs to spread its setup."""
        return self.width * (32 if self.is_cpu else 1)

    def work_group(self, items: Shape, most: Shape | None) -> Shape:
        """Groups of neighbouring items, within `most` where the kernel has a preference."""
        group = list((*most, 1, 1)[:3]) if most else _filled(items, 1024 if self.is_cpu else 64)
        if not self.is_cpu:  # A GPU runs items in bundles, so a round size matters more than idle items.
            return tuple(map(min, items, group))
        group = list(map(evened, items, group))
        for axis in (2, 0, 1):
            while group[axis] > 1 and math.prod(items) < CPU_GROUPS * math.prod(group):
                group[axis] = evened(items[axis], group[axis] // 2)
        return tuple(group)


def evened(length: int, most: int) -> int:
    """The size of the fewest equal parts, none above `most`, that cover `length`."""
    return math.ceil(length / math.ceil(length / most))


def _filled(items: Shape, room: int) -> list[int]:
    group = []
    for count in items:
        group.append(min(count, room))
        room //= group[-1]
    return group
