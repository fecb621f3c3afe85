"""The only place that calls Compute Library by its C++ symbols.

Arm NN 20.08 has no option for threads and ignores affinity, so this tells the library's scheduler itself.
"""

from __future__ import annotations

import ctypes

_CPP_SCHEDULER = 1


def loaded_library(name: str) -> str | None:
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as file:
        for line in file:
            if f"/{name}" in line:
                return line[line.index("/") :].strip()
    return None


def set_threads(threads: int) -> bool:
    """Returns whether this build allows it."""
    path = loaded_library("libarm_compute.so")
    if not path:
        return False
    library = ctypes.CDLL(path)
    if library._ZN11arm_compute9Scheduler8get_typeEv() != _CPP_SCHEDULER:
        return False
    get_scheduler = library._ZN11arm_compute9Scheduler3getEv
    get_scheduler.restype = ctypes.c_void_p
    library._ZN11arm_compute12CPPScheduler15set_num_threadsEj(ctypes.c_void_p(get_scheduler()), ctypes.c_uint(threads))
    return True
