"""What the planner knows of a device."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from armbench.graph.ops import Shape

Width = Literal[2, 4, 8, 16]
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
    def from_facts(cls, facts: Mapping[str, Any]) -> Device:
        """`facts` is an entry of the worker's `devices`."""
        is_cpu = facts["type"] == "cpu"
        width = facts["vector_width"] if is_cpu and facts["vector_width"] in (8, 16) else 4
        largest = min(facts["max_buffer_bytes"], LARGEST_BUFFER)
        return cls(facts["name"], facts["driver"], is_cpu, width, largest, facts["memory_bytes"])

    @property
    def span(self) -> int:
        """The floats for each work-item of a kernel that does little with each: a CPU needs to spread its setup."""
        return self.width * (32 if self.is_cpu else 1)

    def work_group(self, items: Shape) -> Shape:
        """Neighbouring items together. A CPU runs a group on one core, so there must be several."""
        room = min(max(math.prod(items) // 16, 1), 1024) if self.is_cpu else 64
        group = []
        for count in items:
            group.append(min(count if self.is_cpu else 1 << (count - 1).bit_length(), room))
            room //= group[-1]
        return tuple(group)
