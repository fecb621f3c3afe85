"""A fresh worker with one model loaded."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from armbench.graph.reference import Arrays
from armbench.machines.machine import Machine
from armbench.measure.artifacts import Artifact
from armbench.options import MachineOptions
from armbench.support import progress

TENSORRT_BUILD_S = 1500


@dataclass(frozen=True)
class Block:
    """Inferences timed in one request, on the machine's monotonic clock. `samples` is thinned when there are many."""

    start: float
    end: float
    count: int
    cpu_s: float
    missed: int
    fastest: float
    samples: np.ndarray

    @property
    def median(self) -> float:
        return float(np.median(self.samples))


class Instance:
    """Making one imports the runtime and sets it up for `inputs`. `settings` are the adapter's."""

    first_s = 0.0
    first_outputs: Arrays

    def __init__(
        self, machine: Machine, runtime: str, artifact: Artifact, path: str, settings: dict[str, Any], inputs: Arrays
    ) -> None:
        self._artifact, self._feeds = artifact, artifact.to_file_layout(inputs)
        self._build_s = settings.get("build_time", 0)  # an engine may be built at setup or at the first inference
        self.worker = worker = machine.start_worker()
        worker.call("start", "inference.pin", cpus=settings["cpus"])
        self.numpy_version: str = worker.call("import numpy", "inference.import_numpy")
        imported = worker.call(f"import {runtime}", "inference.import_runtime", name=runtime)
        self.import_s, self.version = imported["seconds"], imported["version"]
        shapes = {name: x.shape for name, x in self._feeds.items()}
        self._settings = settings = {
            **settings,
            "shapes": shapes,
            "signature": artifact.signature,
            "key": artifact.hash[:32],
        }
        with progress.task("Building or loading the TensorRT engine") if self._build_s else nullcontext():
            self.setup_s: float = worker.call("setup", "inference.set_up", self._build_s, path=path, settings=settings)
        self.loaded_rss_bytes: int = self.memory()["peak_rss_bytes"]

    def run_first(self) -> Instance:
        first = self.worker.call("first", "inference.run_once", self._build_s, inputs=self._feeds)
        self.first_s, self.first_outputs = first["seconds"], self._artifact.to_declared_layout(first["outputs"])
        return self

    def replace_model(self, path: str, feeds: Arrays) -> None:
        """Load and run another file in this process, for work in which the process does not matter."""
        settings = {**self._settings, "shapes": {name: x.shape for name, x in feeds.items()}, "signature": None}
        self.worker.call("setup", "inference.set_up", path=path, settings=settings)
        self.worker.call("first", "inference.run_once", inputs=feeds)

    def __enter__(self) -> Instance:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.worker.close()

    def run(self, inputs: Arrays) -> Arrays:
        return self.run_each([inputs])[0]

    def run_each(self, batches: list[Arrays]) -> list[Arrays]:
        feeds = [self._artifact.to_file_layout(inputs) for inputs in batches]
        answers = self.worker.call("test", "inference.run_each", self.first_s * len(feeds), batches=feeds)
        return [self._artifact.to_declared_layout(outputs) for outputs in answers]

    def time(self, seconds: float, at_least: int, phase: str = "test", **manner: Any) -> Block:
        expected_s = seconds + at_least * max(self.first_s, manner.get("period") or 0)
        request = {"seconds": seconds, "at_least": at_least, **manner}
        return Block(**self.worker.call(phase, "inference.time_block", expected_s, **request))

    def outputs(self) -> Arrays:
        return self._artifact.to_declared_layout(self.worker.call("test", "inference.outputs"))

    def memory(self) -> dict[str, int]:
        return self.worker.call("test", "inference.memory")

    def describe(self) -> dict[str, Any]:
        """Ask this last: a runtime may load the model again, with its profiler on, to find out."""
        return self.worker.call("describe", "inference.describe", self.setup_s + 2 * self.first_s)

    def profile(self, count: int) -> list[tuple[str, str, float]] | None:
        return self.worker.call("profile", "inference.profile", self.setup_s + count * self.first_s, count=count)


def run_on_reference_kernels(artifact: Artifact, inputs: Arrays) -> Arrays:
    """A TFLite file's answer from LiteRT's plain kernels: here, and in a worker, since a bad file can crash them."""
    with Machine(MachineOptions()) as machine:
        settings = {"cpus": machine.allowed_cpus, "threads": 1, "type": "f32", "options": {"kernels": "reference"}}
        with Instance(machine, "litert", artifact, machine.place(artifact.files), settings, inputs) as instance:
            return instance.run_first().first_outputs
