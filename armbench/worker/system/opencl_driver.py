"""OpenCL beneath any runtime: the drivers that are registered, the loader, and the devices that it finds."""

from __future__ import annotations

import ctypes
import glob
import os
from typing import Any, TypedDict

SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "lavapipe", "swiftshader", "basic render", "oclgrind")
# Mesa's driver for each of the kernel's.
_MESA_NAMES = {"v3d": "v3d", "panfrost": "panfrost", "panthor": "panfrost", "i915": "iris", "amdgpu": "radeonsi"}
_TYPE, _NAME, _ALL, _GPU, _CPU, _MOST = 0x1000, 0x102B, 0xFFFFFFFF, 4, 2, 16


class OpenClDevice(TypedDict):
    name: str
    type: str


class Survey(TypedDict):
    loader_error: str | None
    devices: list[OpenClDevice]


def is_software(name: str) -> bool:
    """These call themselves GPUs, and run on the CPU."""
    return any(renderer in name.lower() for renderer in SOFTWARE_RENDERERS)


def drivers() -> list[str]:
    folder = os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors"
    return sorted(map(os.path.basename, glob.glob(os.path.join(glob.escape(folder), "*.icd"))))


def rusticl_name(root: str = "/") -> str:
    """What RUSTICL_ENABLE calls this machine's GPU. Without a GPU, Mesa has only its software renderer."""
    links = glob.glob(os.path.join(glob.escape(root), "sys/class/drm/renderD*/device/driver"))
    kernel_drivers = {os.path.basename(os.path.realpath(link)) for link in links}
    return ",".join(sorted({_MESA_NAMES[name] for name in kernel_drivers if name in _MESA_NAMES})) or "llvmpipe"


def survey(rusticl_enable: str | None = None) -> Survey:
    """A bad driver may crash the worker. Drivers read their variables only once in a process."""
    if rusticl_enable:
        os.environ["RUSTICL_ENABLE"] = rusticl_enable
    try:
        loader = ctypes.CDLL("libOpenCL.so.1")
    except OSError as error:
        return {"loader_error": str(error), "devices": []}
    platforms = _handles(loader.clGetPlatformIDs)
    devices = [device for one in platforms for device in _handles(loader.clGetDeviceIDs, one, ctypes.c_uint64(_ALL))]
    return {"loader_error": None, "devices": [_facts(loader, device) for device in devices]}


def _handles(function: Any, *arguments: Any) -> list[ctypes.c_void_p]:
    handles, count = (ctypes.c_void_p * _MOST)(), ctypes.c_uint()
    failed = function(*arguments, _MOST, handles, ctypes.byref(count))
    return [] if failed else [ctypes.c_void_p(handle) for handle in handles[: count.value]]


def _facts(loader: Any, device: ctypes.c_void_p) -> OpenClDevice:
    text, bits = ctypes.create_string_buffer(1024), ctypes.c_uint64()
    for key, value in ((_NAME, text), (_TYPE, bits)):
        loader.clGetDeviceInfo(device, key, ctypes.c_size_t(ctypes.sizeof(value)), ctypes.byref(value), None)
    name = text.value.decode(errors="replace").strip()
    if bits.value & _CPU or is_software(name):
        return {"name": name, "type": "cpu"}
    return {"name": name, "type": "gpu" if bits.value & _GPU else "accelerator"}
