"""What machine this is, from /proc, /sys and /etc. A fact that cannot be read is None."""

from __future__ import annotations

import os
import re
import sys
from typing import TypedDict

from . import cgroups
from .folder import Folder

ARM_LTD = "0x41"
PART_NAMES = {
    "0xb76": "ARM1176",
    "0xc07": "Cortex-A7",
    "0xc09": "Cortex-A9",
    "0xc0f": "Cortex-A15",
    "0xd03": "Cortex-A53",
    "0xd04": "Cortex-A35",
    "0xd05": "Cortex-A55",
    "0xd07": "Cortex-A57",
    "0xd08": "Cortex-A72",
    "0xd09": "Cortex-A73",
    "0xd0a": "Cortex-A75",
    "0xd0b": "Cortex-A76",
    "0xd0c": "Neoverse-N1",
    "0xd0d": "Cortex-A77",
    "0xd40": "Neoverse-V1",
    "0xd41": "Cortex-A78",
    "0xd42": "Cortex-A78AE",
    "0xd46": "Cortex-A510",
    "0xd47": "Cortex-A710",
    "0xd49": "Neoverse-N2",
    "0xd4f": "Neoverse-V2",
    "0xd80": "Cortex-A520",
    "0xd81": "Cortex-A720",
}
IN_ORDER_CORES = {"Cortex-A7", "Cortex-A35", "Cortex-A53", "Cortex-A55", "Cortex-A510", "Cortex-A520"}
X86_VECTOR_FLAGS = ("sse4", "avx", "fma", "f16c", "amx")
ARCH_OF_32_BIT_PYTHON = {"aarch64": "armv7l", "armv8l": "armv7l", "x86_64": "i686"}


class CoreKind(TypedDict):
    name: str
    cpus: list[int]
    governor: str | None
    min_hz: int | None
    max_hz: int | None
    top_hz: int | None


class ScaledDevice(TypedDict):
    name: str
    governor: str | None
    hz: int | None
    max_hz: int | None


class BoardFacts(TypedDict):
    """The fields of a result's `system`, and `allowed_cpus`: the online cores that this process may use."""

    arch: str
    bits: int
    emulated: bool
    board: str | None
    os: str
    kernel: str
    python: str
    memory_bytes: int | None
    cores: list[CoreKind]
    features: list[str]
    dot_product: bool | None
    fp16: bool | None
    devices: list[ScaledDevice]
    power_mode: str | None
    jetson_release: str | None
    cpu_limit: float | None
    memory_limit_bytes: int | None
    allowed_cpus: list[int]


def facts(root: str = "/") -> BoardFacts:
    tree = Folder(root)
    cpuinfo = tree.text("proc/cpuinfo")
    processors = _processors(cpuinfo)
    arch, bits = _interpreter()
    features = _features(processors)
    has_arm_features = any("Features" in fields for fields in processors.values())
    memory_kib = _search(r"^MemTotal:\s*(\d+)", tree.text("proc/meminfo"))
    return {
        "arch": arch,
        "bits": bits,
        "emulated": _emulated(tree, arch, cpuinfo),
        "board": _board(tree, cpuinfo),
        "os": _search(r'^PRETTY_NAME="?([^"\n]+)', tree.text("etc/os-release")) or os.uname().sysname,
        "kernel": os.uname().release,
        "python": sys.version.split()[0],
        "memory_bytes": int(memory_kib) * 1024 if memory_kib else None,
        "cores": _cores(tree, processors),
        "features": features,
        "dot_product": "asimddp" in features if has_arm_features else None,
        "fp16": "asimdhp" in features if has_arm_features else None,
        "devices": [_device(folder) for folder in tree.find("sys/class/devfreq/*")],
        "power_mode": _power_mode(tree),
        "jetson_release": _jetson_release(tree),
        "cpu_limit": cgroups.cpu_limit(tree),
        "memory_limit_bytes": cgroups.memory_limit(tree),
        "allowed_cpus": _allowed_cpus(tree),
    }


def clock_policies(tree: Folder) -> list[tuple[Folder, list[int]]]:
    """Each cpufreq folder, and the cores that it drives."""
    policies = tree.find("sys/devices/system/cpu/cpufreq/policy*")
    return [(policy, _cpu_list(policy.text("related_cpus"))) for policy in policies]


def clock_steps(device: Folder) -> list[int]:
    """The Hz at which a devfreq device can run."""
    return [int(hz) for hz in re.findall(r"\d+", device.text("available_frequencies"))]


def _search(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def _cpu_list(text: str) -> list[int]:
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text)
    return [cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)]


def _allowed_cpus(tree: Folder) -> list[int]:
    allowed = set(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))
    return sorted(allowed.intersection(_cpu_list(tree.text("sys/devices/system/cpu/online")) or allowed))


def _interpreter() -> tuple[str, int]:
    arch = os.uname().machine.replace("arm64", "aarch64")
    return (arch, 64) if sys.maxsize > 2**32 else (ARCH_OF_32_BIT_PYTHON.get(arch, arch), 32)


def _is_arm(arch: str) -> bool:
    return arch.startswith(("aarch64", "arm"))


def _emulated(tree: Folder, arch: str, cpuinfo: str) -> bool:
    # qemu-user fakes uname and may fake cpuinfo, but these two files stay the kernel's own, in a container too.
    modalias = tree.text("sys/devices/system/cpu/modalias")
    kernel_arch = tree.text("proc/sys/kernel/arch") or _search(r"^cpu:type:(\w+)", modalias)
    if kernel_arch and _is_arm(kernel_arch) != _is_arm(arch):
        return True
    if (_is_arm(arch) and "vendor_id" in cpuinfo) or tree.text("proc/self/comm").startswith("qemu-"):
        return True
    # KVM guests run on QEMU's machine too. Only a translated CPU has no maker, or QEMU's own 62.5 MHz timer.
    machine = tree.text("sys/firmware/devicetree/base/compatible") + tree.text("sys/class/dmi/id/sys_vendor")
    if "linux,dummy-virt" in machine or "QEMU" in machine:
        return bool(re.search(r"CPU implementer\s*: 0x00|BogoMIPS\s*: 125\.00|QEMU TCG", cpuinfo))
    return False


def _board(tree: Folder, cpuinfo: str) -> str | None:
    return (
        tree.text("sys/firmware/devicetree/base/model")
        or tree.text("proc/device-tree/model")
        or _search(r"^Model\s*: (.+)", cpuinfo)  # Containers mask the device tree.
        or tree.text("sys/class/dmi/id/product_name")
        or None
    )


def _processors(cpuinfo: str) -> dict[int, dict[str, str]]:
    processors: dict[int, dict[str, str]] = {}
    fields: dict[str, str] = {}
    for line in cpuinfo.splitlines():
        key, _, value = (part.strip() for part in line.partition(":"))
        if key == "processor" and value.isdigit():
            fields = processors[int(value)] = {}
        fields[key] = value
    return processors


def _features(processors: dict[int, dict[str, str]]) -> list[str]:
    first = next(iter(processors.values()), {})
    vector_flags = [flag for flag in first.get("flags", "").split() if flag.startswith(X86_VECTOR_FLAGS)]
    return first.get("Features", "").split() or vector_flags


def _core_name(fields: dict[str, str]) -> str:
    maker, part = fields.get("CPU implementer"), fields.get("CPU part")
    if part is None:
        return fields.get("model name", "unknown")
    return PART_NAMES[part] if maker == ARM_LTD and part in PART_NAMES else f"implementer {maker} part {part}"


def _cores(tree: Folder, processors: dict[int, dict[str, str]]) -> list[CoreKind]:
    """Cores are of one kind if they have the same design and the same top clock."""
    policies = clock_policies(tree)
    top_khz = {cpu: policy.number("cpuinfo_max_freq") for policy, driven in policies for cpu in driven}
    kinds: dict[tuple[str, int | None], list[int]] = {}
    for cpu, fields in sorted(processors.items()):
        kinds.setdefault((_core_name(fields), top_khz.get(cpu)), []).append(cpu)

    def describe(name: str, khz: int | None, cpus: list[int]) -> CoreKind:
        own = [policy for policy, driven in policies if set(driven) & set(cpus)]
        governors = sorted({policy.text("scaling_governor") for policy in own} - {""})
        return {
            "name": name,
            "cpus": cpus,
            "governor": "/".join(governors) or None,
            "min_hz": min(_limits_hz(own, "min"), default=None),
            "max_hz": max(_limits_hz(own, "max"), default=None),
            "top_hz": khz * 1000 if khz else None,
        }

    def speed(kind: CoreKind) -> tuple[int, bool, int]:
        # Old kernels have no capacity, and a little core's clock can be as high as a big one's.
        capacity = tree.number(f"sys/devices/system/cpu/cpu{kind['cpus'][0]}/cpu_capacity")
        return capacity or 0, kind["name"] not in IN_ORDER_CORES, kind["top_hz"] or 0

    return sorted((describe(name, khz, cpus) for (name, khz), cpus in kinds.items()), key=speed, reverse=True)


def _limits_hz(policies: list[Folder], end: str) -> list[int]:
    """The limits in force, which a power mode or `jetson_clocks` narrows, or else the hardware's."""
    limits = [policy.number(f"scaling_{end}_freq") or policy.number(f"cpuinfo_{end}_freq") for policy in policies]
    return [khz * 1000 for khz in limits if khz]


def _device(folder: Folder) -> ScaledDevice:
    return {
        "name": folder.name,
        "governor": folder.text("governor") or None,
        "hz": folder.number("cur_freq") or None,
        "max_hz": folder.number("max_freq") or max(clock_steps(folder), default=None),
    }


def _power_mode(tree: Folder) -> str | None:
    mode = _search(r"pmode:0*(\d+)", tree.text("var/lib/nvpmodel/status"))
    if mode is None:
        return None
    name = _search(rf"^\s*<\s*POWER_MODEL\s+ID={mode}\s+NAME=([^\s>]+)", tree.text("etc/nvpmodel.conf"))
    return name or f"mode {mode}"


def _jetson_release(tree: Folder) -> str | None:
    text = tree.text("etc/nv_tegra_release")
    release, revision = _search(r"^# (R\d+)", text), _search(r"REVISION: ([\d.]+)", text)
    return f"{release}.{revision}" if release and revision else release
