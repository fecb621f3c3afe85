"""What the planner knows of a device."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from armbench.graph.ops import Shape
from armbench.runtimes.opencl.records import DeviceFacts
from armbench.runtimes.opencl.storage import REALS

Width = Literal[2, 4, 8, 16]
GROUPS_A_CORE = 6  # A core runs a whole work-group, so sharing a launch evenly takes several.
LARGEST_BUFFER = 2**31 - 1  # Kernels index with int.


@dataclass(frozen=True)
class DeviceTraits:
    """`width` is the vector that suits it, in floats. The worker shrinks work-groups to each kernel's own limit.

    `type` is the --type that it is to run. `half_products` says that matrices are multiplied in half precision.
    """

    name: str
    driver: str
    is_cpu: bool
    cores: int
    width: Width
    max_buffer_bytes: int
    memory_bytes: int
    type: str
    half_products: bool

    @classmethod
    def from_facts(cls, facts: DeviceFacts, type: str = "f32") -> DeviceTraits:
        """`facts` is an entry of the worker's `devices`."""
        is_cpu = facts["type"] == "cpu"
        width: Any = facts["vector_width"] if is_cpu and facts["vector_width"] in (8, 16) else 4
        largest = min(facts["max_buffer_bytes"], LARGEST_BUFFER)
        in_half = type == "f16" and facts["fp16"]
        name, driver, cores = facts["name"], facts["driver"], facts["compute_units"]
        return cls(name, driver, is_cpu, cores, width, largest, facts["memory_bytes"], type, in_half)

    @property
    def real(self) -> str:
        """The dtype in which the model's floats are stored."""
        return REALS[self.type]

    @property
    def span(self) -> int:
        """The floats for each work-item of a kernel that does little with each: a CPU needs to spread its setup."""
        return self.width * (32 if self.is_cpu else 1)

    def work_group(self, items: Shape, most: Shape | None) -> Shape:
        """Groups of neighbouring items, within `most` where the kernel has a preference."""
        if not self.is_cpu:  # A GPU runs items in bundles, so a round size matters more than idle items.
            items = tuple(1 << (count - 1).bit_length() for count in items)
        group = list((*most, 1, 1)[:3]) if most else _filled(items, 1024 if self.is_cpu else 64)
        if not self.is_cpu:
            return tuple(map(min, items, group))
        group = list(map(evened, items, group))
        for axis in (2, 0, 1):
            while group[axis] > 1 and math.prod(items) < GROUPS_A_CORE * self.cores * math.prod(group):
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
