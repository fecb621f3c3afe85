"""What the runtimes that have `--target vulkan` share, and `doctor`'s look at it."""

from __future__ import annotations

from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.results.reports import Diagnostic
from armbench.runtimes.runtime import Device
from armbench.worker.system import vulkan_driver

TARGET = "vulkan"
BUILD_S = 300  # shaders are compiled as a model loads
REMEDY = "It needs Vulkan's loader and a driver, such as: sudo apt install libvulkan1 mesa-vulkan-drivers"

_NAME = "Vulkan"
_DRIVER = (
    "A Raspberry Pi 4 or 5 and a recent Mali need `sudo apt install mesa-vulkan-drivers`, and a Jetson has NVIDIA's. "
    "This user must be in the video and render groups"
)


def find_device(machine: Machine) -> Device | None:
    """Runtimes take a GPU before a software device."""
    devices = sorted(_survey(machine)["devices"], key=lambda device: device["type"] == "cpu")
    return Device(devices[0]["name"]) if devices else None


def examine(machine: Machine) -> Diagnostic:
    try:
        survey = _survey(machine)
    except WorkerFailure as error:
        return Diagnostic(_NAME, "broken", str(error), "Update its driver, or remove that from /usr/share/vulkan/icd.d")
    if survey["loader_error"]:
        return Diagnostic(_NAME, "missing", f"there is no {vulkan_driver.LOADER}", "sudo apt install libvulkan1")
    listing = "; ".join(map(_described, survey["devices"]))
    if all(device["type"] == "cpu" for device in survey["devices"]):
        return Diagnostic(
            _NAME, "missing", f"no GPU, only {listing}" if listing else "no driver gives a device", _DRIVER
        )
    return Diagnostic(_NAME, "ok", listing)


def _described(device: vulkan_driver.VulkanDevice) -> str:
    kind = "software, on the CPU" if device["type"] == "cpu" else device["type"]
    return f"{device['name']} ({kind}, Vulkan {device['version']})"


def _survey(machine: Machine) -> vulkan_driver.Survey:
    with machine.start_worker() as worker:
        return worker.call("Vulkan", vulkan_driver.survey)
