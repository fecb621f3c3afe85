"""Asks the Vulkan loader for its devices, with no runtime involved. A driver may crash, so this gets its own worker."""

from __future__ import annotations

import ctypes
import struct
from typing import TypedDict

LOADER = "libvulkan.so.1"
_INSTANCE_CREATE_INFO, _MOST_DEVICES = 1, 32
_TYPES = {1: "gpu", 2: "gpu", 3: "gpu", 4: "cpu"}  # integrated, discrete, virtual, and software
# VkPhysicalDeviceProperties starts with the API's version, three identifiers, the type and the name.
_PROPERTIES, _PROPERTIES_BYTES = struct.Struct("I12xI256s"), 4096


class VulkanDevice(TypedDict):
    name: str
    type: str
    version: str


class Survey(TypedDict):
    devices: list[VulkanDevice]
    loader_error: str | None


class _InstanceInfo(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_uint32),
        ("next", ctypes.c_void_p),
        ("flags", ctypes.c_uint32),
        ("application", ctypes.c_void_p),
        ("layer_count", ctypes.c_uint32),
        ("layers", ctypes.c_void_p),
        ("extension_count", ctypes.c_uint32),
        ("extensions", ctypes.c_void_p),
    )


def survey() -> Survey:
    try:
        loader = ctypes.CDLL(LOADER)
    except OSError as error:
        return {"devices": [], "loader_error": str(error)}
    instance = ctypes.c_void_p()
    if loader.vkCreateInstance(ctypes.byref(_InstanceInfo(_INSTANCE_CREATE_INFO)), None, ctypes.byref(instance)):
        return {"devices": [], "loader_error": None}  # it has no driver
    count, handles = ctypes.c_uint32(_MOST_DEVICES), (ctypes.c_void_p * _MOST_DEVICES)()
    failed = loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0
    devices = [] if failed else [_device(loader, handle) for handle in handles[: count.value]]
    loader.vkDestroyInstance(instance, None)
    return {"devices": devices, "loader_error": None}


def _device(loader: ctypes.CDLL, handle: int | None) -> VulkanDevice:
    properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
    loader.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
    version, kind, name = _PROPERTIES.unpack_from(properties.raw)
    return {
        "name": name.partition(b"\0")[0].decode(errors="replace"),
        "type": _TYPES.get(kind, "other"),
        "version": f"{version >> 22 & 0x7F}.{version >> 12 & 0x3FF}",
    }
