"""armbench's own OpenCL kernels. The planner and tuner here turn a graph into buffers and launches."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

from armbench.formats.format import Format
from armbench.graph.model import Model
from armbench.machines.machine import Machine
from armbench.machines.shipping import OnBoard
from armbench.options import Options
from armbench.runtimes.opencl.records import DeviceFacts
from armbench.runtimes.runtime import Backend, Device, Runtime
from armbench.support import cache, progress
from armbench.worker import inference, store
from armbench.worker.messages import Settings
from armbench.worker.system import opencl_driver

if TYPE_CHECKING:
    from armbench.runtimes.opencl import adapter as on_board
    from armbench.runtimes.opencl import device
    from armbench.runtimes.opencl.tuning import Tuning
else:
    on_board = OnBoard("armbench.runtimes.opencl.adapter")


class _AnyPlan(Format):
    name = "plan"


class OpenCl(Runtime):
    name = "opencl"
    adapter = "armbench.runtimes.opencl.adapter"
    format = _AnyPlan()
    modules = ("pyopencl",)
    install = "pip install pyopencl, and an OpenCL driver"
    targets = ("cl",)
    types = ("f32", "f16")
    options = ("device", "enable_tuner", "tuner_file", "convolution_method")
    packages = ("pyopencl",)
    # pip judges a wheel's needs by this Python, so it misses an older one's.
    wheels = (("pyopencl", "typing-extensions", "importlib-resources"),)
    wheels_32_bit = ()

    def suits(self, machine: Machine) -> bool:
        return bool(machine.monitor.call("start", opencl_driver.drivers))

    def find_device(self, machine: Machine, target: str, options: Options) -> Device | None:
        with machine.start_worker() as worker:
            devices = worker.call("import opencl", on_board.devices, options.device)
        return Device(devices[0]["name"], devices[0]) if devices else None

    def list_devices(self, machine: Machine) -> list[Mapping[str, object]]:
        """pyopencl brings a loader of its own, and its numbers are those of --device."""
        with machine.start_worker() as worker:
            return list(worker.call("import opencl", on_board.devices))

    def tuner_file(self, options: Options) -> Path:
        return Path(options.tuner_file or cache.folder() / "tuning.json")

    def format_for(self, model: Model, backend: Backend, options: Options) -> Format:
        """A plan for the chosen device, tuned on it if asked."""
        from armbench.runtimes.opencl import device
        from armbench.runtimes.opencl.format import Plan
        from armbench.runtimes.opencl.tuning import Tuning

        assert backend.device
        type = options.type or model.hints.type or (model.file.type if model.file else "f32")
        target = device.DeviceTraits.from_facts(cast(DeviceFacts, backend.device.facts), type)
        path = self.tuner_file(options)
        tuning = Tuning.load(path)
        if options.enable_tuner:
            try:
                _tune(model, backend, target, options, tuning)
            finally:  # an interrupted search keeps the layers that it finished
                tuning.save(path)
        return Plan(target, options.convolution_method, tuning)


def _tune(model: Model, backend: Backend, target: device.DeviceTraits, options: Options, tuning: Tuning) -> None:
    from armbench.runtimes.opencl.tuner import tune

    assert model.graph
    with backend.machine.start_worker() as worker, progress.task(f"Tuning {model.name}") as update:
        worker.call("start", inference.pin, backend.cpus)
        folder = worker.call("start", store.cache_folder)
        settings = Settings(device=options.device, threads=backend.threads, cache=folder)
        trial = functools.partial(worker.bound("tuning", on_board.trial), settings)
        layer_times = functools.partial(worker.bound("tuning", on_board.layer_times), settings)
        tune(model.graph, target, options.convolution_method, tuning, trial, layer_times, update)


RUNTIME = OpenCl()
