"""Readings of the board's state. Nothing is written, and a sensor that fails or hangs is only a missing key."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
import threading
import time
from typing import Any, Callable, Iterator, TypedDict, cast

from . import timings
from .board import clock_policies
from .folder import Folder, named
from .throttling import Throttles

INTERVAL_S = 0.25
SPAWN_EVERY = 4  # readings
PATIENCE_S = 1.0

# By name, best first. Neither zone 0 nor the hottest zone is the CPU on a Jetson Nano.
CPU_ZONES = ("cpu|core|x86_pkg_temp|k10temp", "soc")
TOTAL_RAILS = ("VDD_IN", "POM_5V_IN")
PARENT_RAILS = {"VDDQ_VDD2_1V8AO": "VIN_SYS_5V0"}


class Reading(TypedDict, total=False):
    """It always has `time` and `end`. Cores are keyed by their numbers as text, as JSON's keys are."""

    time: float  # time.monotonic() before the reading
    end: float  # and after it
    celsius: float  # the hottest CPU zone
    clocks: dict[str, int]  # Hz by core
    gpu_hz: int
    ceilings: dict[str, int]  # the highest Hz that the kernel now allows, by core and for "gpu"
    capped: dict[str, bool]  # whether a cooling device is holding the clock down, by the same keys
    over_current_events: int  # how often since boot a Jetson has throttled for its current
    throttle_bits: int  # the mask of a Raspberry Pi's `get_throttled`
    under_voltage: bool  # the Raspberry Pi's voltage alarm
    swapped_pages: int  # pages swapped in or out since boot
    busy_s: float  # CPU time spent since boot, over all cores
    watts: dict[str, float]  # by rail; no rail is part of another, so they add up
    timings: list[str]  # the names of the runs of armbench that are timing here


class Source:
    """One way to get one key of a reading. `read` gives None when there is no value."""

    def __init__(self, key: str, read: Callable[[], Any], spawns: bool = False) -> None:
        self.key, self.read, self.spawns = key, read, spawns
        self.waiting = False


class Sensors:
    """For each key of a reading, the best source that answers on this board."""

    def __init__(self, root: str = "/") -> None:
        self._sources: list[Source] = []
        for source in _candidates(Folder(root)):
            if all(source.key != known.key for known in self._sources) and _gather([source]):
                self._sources.append(source)

    def read(self, spawn: bool = True) -> Reading:
        """One reading. Without `spawn`, it lacks what only vcgencmd can tell."""
        start = time.monotonic()
        values = _gather([source for source in self._sources if spawn or not source.spawns])
        return cast(Reading, {"time": start, "end": time.monotonic(), **values})


class Sampler:
    """Takes readings in the background, the first of them as it starts."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors = sensors
        self._readings: list[Reading] = []
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)

    def start(self) -> None:
        self._readings.append(self._sensors.read())
        self._thread.start()

    def take(self) -> list[Reading]:
        """The readings since the last call, in time order, ending with a fresh one."""
        with self._lock:
            readings, self._readings = self._readings, []
            return [*readings, self._sensors.read()]

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def _sample(self) -> None:
        count = 0
        while not self._stopped.wait(INTERVAL_S):
            count += 1
            with self._lock:
                self._readings.append(self._sensors.read(spawn=count % SPAWN_EVERY == 0))


def _gather(sources: list[Source]) -> dict[str, object]:
    """A read stuck in a driver cannot be cancelled, so its thread is left behind and its source skipped."""
    values: dict[str, object] = {}
    remaining = iter([source for source in sources if not source.waiting])

    def read_remaining() -> None:
        for source in remaining:
            source.waiting = True
            values[source.key] = source.read()
            source.waiting = False

    while True:
        thread = threading.Thread(target=read_remaining, daemon=True)
        thread.start()
        thread.join(PATIENCE_S)
        if not thread.is_alive():
            return {key: value for key, value in values.copy().items() if value is not None}


def _candidates(tree: Folder) -> Iterator[Source]:
    """Every source that the board may have, the better of two for one key first."""
    policies = clock_policies(tree)
    monitors = tree.find("sys/class/hwmon/hwmon*")
    throttles = Throttles(tree)
    vcgencmd = shutil.which("vcgencmd", path=None if tree.path == "/" else os.path.join(tree.path, "usr/bin"))

    yield Source("busy_s", lambda: _busy_s(tree))
    yield Source("swapped_pages", lambda: _swapped_pages(tree))
    yield Source("timings", lambda: timings.announced(tree))
    for pattern in CPU_ZONES:
        yield _temperature(named(tree.find("sys/class/thermal/thermal_zone*"), "type", pattern), "temp")
        yield _temperature(named(monitors, "name", pattern), "temp1_input")
    yield Source("capped", throttles.capped)
    yield Source("gpu_hz", throttles.gpu_hz)
    yield Source("ceilings", throttles.ceilings)
    yield Source("over_current_events", throttles.over_current_events)
    yield _flag("under_voltage", named(monitors, "name", "^rpi_volt$"), "in0_lcrit_alarm")
    if vcgencmd:
        # cpufreq shows the clock that was asked for, and a Pi's firmware may run another.
        cpus = [cpu for _, driven in policies for cpu in driven] or list(range(os.cpu_count() or 1))
        yield Source("clocks", lambda: _pi_clocks(vcgencmd, cpus), spawns=True)
        yield Source("throttle_bits", lambda: _pi_throttle_bits(vcgencmd), spawns=True)
        yield Source("watts", lambda: _pi_watts(vcgencmd), spawns=True)
    # This file is deprecated, and holds only what the kernel last heard, with the history cleared every two seconds.
    for firmware in tree.find("sys/devices/platform/soc*/soc*:firmware"):
        yield Source("throttle_bits", functools.partial(firmware.number, "get_throttled", base=16))
    yield Source("clocks", lambda: _hz_by_core(policies))
    rails = _jetson_rails(tree)
    yield Source("watts", lambda: _jetson_watts(rails))


def _numbers(folders: list[Folder], file: str) -> list[int]:
    return [number for number in (folder.number(file) for folder in folders) if number is not None]


def _temperature(zones: list[Folder], file: str) -> Source:
    # A zone that is powered down reads -256 C.
    return Source("celsius", lambda: max((n / 1000 for n in _numbers(zones, file) if n > -100_000), default=None))


def _flag(key: str, folders: list[Folder], file: str) -> Source:
    return Source(key, lambda: max((state > 0 for state in _numbers(folders, file)), default=None))


def _busy_s(tree: Folder) -> float | None:
    match = re.match(r"cpu" + r" +(\d+)" * 8, tree.text("proc/stat"))
    if not match:
        return None
    user, nice, system, _idle, _iowait, irq, softirq, steal = map(int, match.groups())
    return (user + nice + system + irq + softirq + steal) / os.sysconf("SC_CLK_TCK")


def _swapped_pages(tree: Folder) -> int | None:
    counts = re.findall(r"\bpswp(?:in|out) (\d+)", tree.text("proc/vmstat"))
    return sum(map(int, counts)) if counts else None


def _hz_by_core(policies: list[tuple[Folder, list[int]]]) -> dict[str, int] | None:
    clocks = [(policy.number("scaling_cur_freq"), cpus) for policy, cpus in policies]
    return {str(cpu): khz * 1000 for khz, cpus in clocks if khz for cpu in cpus} or None


def _ask(*command: str) -> str:
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_S * 0.8)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return answer.stdout.decode(errors="replace")


def _pi_clocks(vcgencmd: str, cpus: list[int]) -> dict[str, int] | None:
    match = re.match(r"frequency\(\d+\)=([1-9]\d*)", _ask(vcgencmd, "measure_clock", "arm"))
    return {str(cpu): int(match[1]) for cpu in cpus} if match else None


def _pi_throttle_bits(vcgencmd: str) -> int | None:
    match = re.match(r"throttled=0x([0-9a-fA-F]+)", _ask(vcgencmd, "get_throttled"))
    return int(match[1], 16) if match else None


def _pi_watts(vcgencmd: str) -> dict[str, float] | None:
    answer = _ask(vcgencmd, "pmic_read_adc")
    volts = dict(re.findall(r"(\w+)_V volt\(\d+\)=(\d+\.\d+)V", answer))
    currents = re.findall(r"(\w+)_A current\(\d+\)=(\d+\.\d+)A", answer)
    return {f"PMIC {rail}": float(volts[rail]) * float(amps) for rail, amps in currents if rail in volts} or None


def _jetson_rails(tree: Folder) -> dict[str, tuple[Folder, list[str]]]:
    """The rails that add up to the whole, each with the files whose product is its power."""
    rails = {}
    for chip in tree.find("sys/bus/i2c/drivers/ina3221x/*/iio:device*"):  # JetPack 4
        for channel in (0, 1, 2):
            rails[chip.text(f"rail_name_{channel}")] = chip, [f"in_power{channel}_input"]
    for chip in named(tree.find("sys/bus/i2c/devices/*/hwmon/hwmon*"), "name", "^ina3221$"):
        for channel in (1, 2, 3):  # The later channels are shunt voltages.
            rails[chip.text(f"in{channel}_label")] = chip, [f"in{channel}_input", f"curr{channel}_input"]
    parts = [name for name in rails if name not in ("", "NC") and PARENT_RAILS.get(name) not in rails]
    return {name: rails[name] for name in [name for name in rails if name in TOTAL_RAILS] or parts}


def _jetson_watts(rails: dict[str, tuple[Folder, list[str]]]) -> dict[str, float] | None:
    watts = dict.fromkeys(rails, 1.0)
    for name, (chip, files) in rails.items():
        for file in files:
            thousandths = chip.number(file)
            if thousandths is None:
                return None  # The other rails alone would pass for the whole.
            watts[name] *= thousandths / 1000
    return watts or None
