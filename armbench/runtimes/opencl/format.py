"""The `opencl` runtime's artifact: a plan for one device and type."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from armbench.formats.format import Format, Precision
from armbench.graph.model import Model
from armbench.results.identity import Part
from armbench.runtimes.opencl.device import DeviceTraits
from armbench.runtimes.opencl.planner import write_plan
from armbench.runtimes.opencl.tuning import Tuning


@dataclass(frozen=True)
class Plan(Format):
    """`method` overrides each convolution's own hint."""

    device: DeviceTraits
    method: str | None
    tuning: Tuning

    name = "plan"

    def make(self, model: Model, precision: Precision, path: Path) -> list[Path]:
        assert model.graph and precision.type == self.device.type
        return write_plan(model.graph, path, self.device, self.method, self.tuning)

    def shaped_by(self, model: Model, precision: Precision) -> Part:
        assert model.graph
        return {"tuning": self.tuning.key(model.graph, self.device, self.method)}
