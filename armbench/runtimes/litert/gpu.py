"""Whether LiteRT can use a machine's Vulkan device. It asks more of a driver than Vulkan does, so this tries it."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from armbench.formats.tflite import TFLITE
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.machines.shipping import OnBoard
from armbench.runtimes import vulkan
from armbench.runtimes.choosing import NoDevice
from armbench.runtimes.runtime import Device
from armbench.support.files import file_hash

if TYPE_CHECKING:
    from armbench.runtimes.litert.adapter import gpu as on_board
else:
    on_board = OnBoard("armbench.runtimes.litert.adapter.gpu")

_OTHERS = "Try another --runtime that has --target vulkan"


def find_gpu(machine: Machine) -> Device | None:
    """None if Vulkan has no device, and NoDevice if the fault is LiteRT's."""
    if not machine.has("ai_edge_litert"):
        raise NoDevice("tflite-runtime has no GPU backend, which only ai-edge-litert brings", _OTHERS)
    if machine.system.arch == "aarch64" and machine.system.features and "atomics" not in machine.system.features:
        cause = "LiteRT's GPU library needs a newer CPU, and crashes on an ARMv8.0 one such as a Raspberry Pi 4's"
        raise NoDevice(cause, _OTHERS)
    if not (device := vulkan.find_device(machine)):
        return None
    try:
        name = _try_small_model(machine)
    except WorkerFailure as failure:
        raise NoDevice(f"LiteRT's GPU does not start: {failure.cause}", f"Upgrade ai-edge-litert. {_OTHERS}") from None
    if not name:
        raise NoDevice(f"LiteRT cannot use {device.name}, whose driver lacks what it needs", f"Update it. {_OTHERS}")
    return Device(name)


def _try_small_model(machine: Machine) -> str | None:
    x = Node(ops.Input((1, 4)))
    with tempfile.TemporaryDirectory() as folder, machine.start_worker() as worker:
        (path,) = TFLITE.write(Graph("small", {"x": x}, {"y": Node(ops.RELU, (x,))}), Path(folder, "small.tflite"))
        worker.send_module("armbench.runtimes.litert.adapter")
        return worker.call("Vulkan", on_board.chosen_device, machine.place({path: file_hash(path)}))
