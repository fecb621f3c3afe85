"""What the kernel is holding back. A unit is a core, by its number as text, or GPU."""

from __future__ import annotations

import re
from typing import NamedTuple

from .board import clock_policies, clock_steps
from .folder import Folder, named

GPU = "gpu"
# Among devfreq's devices. Tegra names some after the chip, and Thor's gpu-nvd is its video engine.
GPU_DEVICES = r"gpu(?!-nvd)|mali|\.g[apv]1\db$"


class _Clock(NamedTuple):
    """The units that share a clock, with the file that holds its ceiling, and its top in that file's terms."""

    units: list[str]
    folder: Folder
    file: str
    hz_per_count: int
    top: int | None

    def ceiling(self) -> int | None:
        return self.folder.number(self.file)

    def is_lowered(self) -> bool:
        ceiling = self.ceiling()
        return bool(ceiling and self.top and ceiling < self.top)


class Throttles:
    def __init__(self, tree: Folder) -> None:
        self._clusters = [
            _Clock([str(cpu) for cpu in cpus], policy, "scaling_max_freq", 1000, policy.number("cpuinfo_max_freq"))
            for policy, cpus in clock_policies(tree)
        ]
        self._gpus = [
            _Clock([GPU], device, "max_freq", 1, max(clock_steps(device), default=None))
            for device in tree.find("sys/class/devfreq/*")
            if re.search(GPU_DEVICES, device.name)
        ]
        coolers = [(cooler, cooler.text("type")) for cooler in tree.find("sys/class/thermal/cooling_device*")]
        self._coolers = [(cooler, kind) for cooler, kind in coolers if self._within_reach(kind)]
        self._alarms = [
            (chip, f"oc{number}_event_cnt")
            for chip in named(tree.find("sys/class/hwmon/hwmon*"), "name", "^soctherm_oc$")
            for number in (1, 2, 3)
            if chip.number(f"oc{number}_throt_en")
        ]

    def ceilings(self) -> dict[str, int] | None:
        """The highest Hz that each unit is now allowed."""
        found = [(clock, clock.ceiling()) for clock in self._clusters + self._gpus]
        return {unit: count * clock.hz_per_count for clock, count in found if count for unit in clock.units} or None

    def gpu_hz(self) -> int | None:
        return max((gpu.folder.number("cur_freq") or 0 for gpu in self._gpus), default=0) or None

    def capped(self) -> dict[str, bool] | None:
        """For each unit that has a cooling device, whether that is holding its clock down."""
        capped: dict[str, bool] = {}
        for cooler, kind in self._coolers:
            state = cooler.number("cur_state")
            if state is not None:
                held = self._held_by(kind) if state > 0 else []
                for clock in self._within_reach(kind):
                    capped.update({unit: capped.get(unit, False) or clock in held for unit in clock.units})
        return capped or None

    def over_current_events(self) -> int | None:
        """How often since boot a Jetson's hardware has cut the clocks of both its CPU and its GPU."""
        counts = [chip.number(file) for chip, file in self._alarms]
        known = [count for count in counts if count is not None]
        return sum(known) if counts and len(known) == len(counts) else None

    def _within_reach(self, kind: str) -> list[_Clock]:
        """The clocks that a cooling device of this type may act on. Fans and alerts act on none."""
        cpu = re.fullmatch(r"cpufreq-cpu(\d+)", kind)
        if cpu:
            return [cluster for cluster in self._clusters if cpu[1] in cluster.units]
        if re.fullmatch(r"thermal-cpufreq-\d+|cpu-balanced|Processor", kind):
            return self._clusters
        if re.fullmatch(r"thermal-devfreq-\d+|gpu-balanced", kind):
            return self._gpus
        return [gpu for gpu in self._gpus if kind == f"devfreq-{gpu.folder.name}"]

    def _held_by(self, kind: str) -> list[_Clock]:
        """Older kernels number their cooling devices and do not name them, so the ceilings have to tell."""
        reach = self._within_reach(kind)
        lowered = [clock for clock in reach if clock.is_lowered()]
        if kind.startswith("thermal-devfreq-"):  # It may as well be the memory's or the NPU's.
            return lowered
        return lowered or reach
