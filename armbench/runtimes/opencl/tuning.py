"""The tuner's findings, and the file that keeps them."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from armbench.graph.graph import Graph
from armbench.runtimes.opencl.choices import Choice, Problem, problems_in
from armbench.runtimes.opencl.device import DeviceTraits
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, read_text, reading, text_hash, write_file
from armbench.support.versioned import Versioned

VERSION = 1


class _File(msgspec.Struct):
    armbench_tuning: int
    devices: dict[str, dict[str, Choice]]


_FORMAT = Versioned("a tuner file", _File, VERSION, field="armbench_tuning")


@dataclass
class Tuning:
    """The best choice for each layer shape, for each device, driver and type."""

    devices: dict[str, dict[str, Choice]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: PathLike) -> Tuning:
        """A file that is missing or empty holds nothing yet."""
        with reading(path):
            text = read_text(path).strip() if Path(path).exists() else ""
        if not text:
            return cls()
        if not text.startswith("{") and ";" in text.splitlines()[0]:
            raise UsageError(
                f"{path} looks like a Compute Library tuner file. Its work-groups are for that library's kernels, "
                "not armbench's: give --tuner-file another name, and --enable-tuner to fill it"
            )
        return cls(_FORMAT.decode(text, path).devices)

    def save(self, path: PathLike) -> None:
        """Add these findings to those in the file."""
        merged = Tuning.load(path).devices
        for name, choices in self.devices.items():
            merged[name] = merged.get(name, {}) | choices
        encoded = msgspec.json.encode(_File(VERSION, merged), order="deterministic")
        write_file(path, msgspec.json.format(encoded) + b"\n")

    def key(self, graph: Graph, device: DeviceTraits, method: str | None) -> str:
        """Changes with all that shapes the graph's plan, apart from the graph itself and the code."""
        return text_hash(device, method, [self.get(device, p) for p in problems_in(graph, method, device)])

    def get(self, device: DeviceTraits, problem: Problem) -> Choice | None:
        """An entry that does not suit its layer, as after an edit, counts as missing."""
        choice = self.devices.get(_name(device), {}).get(problem.key)
        return choice if choice and problem.accepts(choice) else None

    def put(self, device: DeviceTraits, problem: Problem, choice: Choice) -> None:
        self.devices.setdefault(_name(device), {})[problem.key] = choice


def _name(device: DeviceTraits) -> str:
    return f"{device.name}, driver {device.driver}" + ("" if device.type == "f32" else f", {device.type}")
