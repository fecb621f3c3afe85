"""What the sensors' readings say about a run. Readings are those of armbench.worker.system.sensors, in time order."""

from __future__ import annotations

import os
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import itemgetter
from statistics import fmean
from typing import Any, Literal, NamedTuple

from armbench.machines.machine import Machine
from armbench.results.record import Notice, Sensors
from armbench.results.warnings import warning
from armbench.worker.system import timings
from armbench.worker.system.sensors import Reading
from armbench.worker.system.throttling import GPU

# A Raspberry Pi sets these while the condition holds, and the same bits 16 places up once it has happened.
PI_UNDER_VOLTAGE = 0b0001
PI_THROTTLED = 0b1110
PI_HISTORY_SHIFT = 16

MAX_PAUSE_S = 0.005  # Blocks this close together are one stretch of work.
NEAR_S = 2.0
MIN_LOAD_WINDOW_S = 0.5  # The kernel counts CPU time in ticks of 10 ms on each core.
OTHER_LOAD_LIMIT = 0.5
SWAPPED_PAGES_LIMIT = 256

_time = itemgetter("time")
_NONCE = os.urandom(6).hex()  # tells apart the same process number on two machines

Cause = Literal["cpu", "gpu", "over-current"]


class Span(NamedTuple):
    """One timed block of `count` inferences, on the board's monotonic clock."""

    start: float
    end: float
    count: int  # type: ignore[assignment]
    cpu_s: float


def announce_timing(machine: Machine) -> None:
    """Let other runs of armbench on the machine see this one, until `machine` is closed."""
    machine.monitor.call("sensors", timings.announce, _own_run())


def _own_run() -> str:
    """What one thread starts, such as a comparison's candidates, takes turns. Two threads would time at once."""
    return f"{os.getpid()}-{threading.get_native_id()}-{_NONCE}"


def summarise(
    readings: list[Reading], spans: list[Span], cpus: list[int], own_cpu_s: float, on_gpu: bool = False
) -> Sensors:
    """`own_cpu_s` is the CPU time that armbench used on the board between the first reading and the last."""
    inside = _inside(readings, spans)
    clocks = [hz for reading in inside if (hz := _fastest(reading.get("clocks", {}), cpus))]
    gpu_clocks = _values(inside, "gpu_hz") if on_gpu else []
    power = [reading["watts"] for reading in inside if "watts" in reading]
    watts = fmean(sum(rails.values()) for rails in power) if power else None
    inferences = sum(span.count for span in spans)
    timed_s = sum(span.end - span.start for span in spans)
    celsius = _around(readings, spans, "celsius")
    swapped = _around(readings, spans, "swapped_pages")
    bits = _around(readings, spans, "throttle_bits")
    voltage_signs = _pi_flags(bits, PI_UNDER_VOLTAGE) + _around(readings, spans, "under_voltage")
    throttling = _throttling(readings, spans, cpus, on_gpu)
    throttled_by = [cause for cause, happened in throttling.items() if happened]
    others = [set(runs) - {_own_run()} for runs in _around(readings, spans, "timings")]
    return Sensors(
        start_celsius=celsius[0] if celsius else None,
        max_celsius=max(celsius, default=None),
        min_clock_hz=min(clocks, default=None),
        max_clock_hz=max(clocks, default=None),
        min_gpu_clock_hz=min(gpu_clocks, default=None),
        max_gpu_clock_hz=max(gpu_clocks, default=None),
        throttled=bool(throttled_by) or (None if None in throttling.values() else False),
        throttled_by=throttled_by,
        under_voltage=max(voltage_signs, default=None),
        swapped_pages=swapped[-1] - swapped[0] if len(swapped) > 1 else None,
        other_load=_other_load(readings, own_cpu_s),
        watts=watts or None,
        joules_per_inference=watts * timed_s / inferences if watts and inferences else None,
        rails=list(power[0]) if watts else [],
        other_timings=max(map(len, others), default=None),
    )


def notices(sensors: Sensors) -> list[Notice]:
    found = []
    if sensors.under_voltage:
        message = "The supply voltage fell too low during the run, which slows the board down."
        found.append(warning("under-voltage", message))
    if sensors.throttled:
        found.append(_throttled(sensors))
    if (sensors.swapped_pages or 0) >= SWAPPED_PAGES_LIMIT:
        message = f"The system swapped {sensors.swapped_pages:,} pages of memory during the run."
        found.append(warning("swapping", message))
    if (sensors.other_load or 0) >= OTHER_LOAD_LIMIT:
        found.append(warning("other-load", f"Other programs kept {sensors.other_load:.1f} cores busy during the run."))
    if sensors.other_timings:
        message = f"{sensors.other_timings} other run(s) of armbench timed on this machine at the same time."
        found.append(warning("other-timing", message))
    return found


def _throttled(sensors: Sensors) -> Notice:
    hot = [unit.upper() for unit in sensors.throttled_by if unit != "over-current"]
    if not hot and sensors.throttled_by:
        message = "The board drew too much current during the run, so its hardware cut the CPU's and GPU's clocks."
        return warning("throttled", message, "Choose a lower power mode with nvpmodel, and check the power supply.")
    what = "The CPU and the GPU were" if len(hot) > 1 else f"The {hot[0] if hot else 'CPU'} was"
    heat = "" if sensors.max_celsius is None else f", with the CPU at up to {sensors.max_celsius:.0f} C"
    remedy = "Fix the power supply first: low voltage throttles even a cool board." if sensors.under_voltage else None
    return warning("throttled", f"{what} throttled during the run{heat}.", remedy)


def state_at(readings: list[Reading], time: float, cpus: list[int]) -> tuple[float | None, int | None]:
    """The temperature and the clock that were read nearest to `time`, if within two seconds of it."""
    near = readings[bisect_left(readings, time - NEAR_S, key=_time) : bisect_right(readings, time + NEAR_S, key=_time)]
    near.sort(key=lambda reading: abs(reading["time"] - time))
    return next(iter(_values(near, "celsius")), None), _fastest(next(iter(_values(near, "clocks")), {}), cpus)


def _values(readings: Iterable[Reading], key: str) -> list[Any]:
    return [reading.get(key) for reading in readings if key in reading]


def _inside(readings: list[Reading], spans: list[Span]) -> list[Reading]:
    """The readings that began and ended while inferences ran."""
    starts: list[float] = []
    ends: list[float] = []
    for span in sorted(spans):
        if ends and span.start - ends[-1] <= MAX_PAUSE_S:
            ends[-1] = span.end
        else:
            starts.append(span.start)
            ends.append(span.end)
    return [r for r in readings if (begun := bisect_right(starts, r["time"])) and r["end"] <= ends[begun - 1]]


def _around(readings: list[Reading], spans: list[Span], key: str) -> list[Any]:
    """The values from the last before timing began to the first after it ended. With no spans, all of them."""
    known = [reading for reading in readings if key in reading]
    if spans:
        first = bisect_right(known, min(span.start for span in spans), key=_time) - 1
        last = bisect_left(known, max(span.end for span in spans), key=_time)
        known = known[max(first, 0) : last + 1]
    return _values(known, key)


def _fastest(hz_by_core: dict[str, int], cpus: list[int]) -> int | None:
    """With fewer threads than cores some cores idle, and the fastest is the one at work."""
    return max((hz_by_core[str(cpu)] for cpu in cpus if str(cpu) in hz_by_core), default=None)


def _pi_flags(masks: list[int], condition: int) -> list[bool]:
    """For each mask, whether the condition holds or has arisen since the mask before. Older history is old news."""
    flags = []
    for old, mask in zip(masks[:1] + masks[:-1], masks, strict=True):
        arisen = (mask & ~old) >> PI_HISTORY_SHIFT
        flags.append(bool((mask | arisen) & condition))
    return flags


def _throttling(readings: list[Reading], spans: list[Span], cpus: list[int], on_gpu: bool) -> dict[Cause, bool | None]:
    """Whether each thing that could have slowed this run did, or None where no sensor tells."""
    firmware = _pi_flags(_around(readings, spans, "throttle_bits"), PI_THROTTLED)
    caps, ceilings = _around(readings, spans, "capped"), _around(readings, spans, "ceilings")

    def held_down(units: list[str]) -> bool | None:
        signs = firmware + [by_unit[unit] for by_unit in caps for unit in units if unit in by_unit]
        # A steady ceiling proves nothing: the firmware can throttle beneath it.
        return any(_ceiling_fell(ceilings, unit) for unit in units) or max(signs, default=None)

    events = _around(readings, spans, "over_current_events")
    return {
        "cpu": held_down([str(cpu) for cpu in cpus]),
        "gpu": on_gpu and held_down([GPU]),
        "over-current": len(set(events)) > 1,
    }


def _ceiling_fell(ceilings: list[dict[str, int]], unit: str) -> bool:
    limits = [by_unit[unit] for by_unit in ceilings if unit in by_unit]
    return limits != sorted(limits)


def _other_load(readings: list[Reading], own_cpu_s: float) -> float | None:
    known = [reading for reading in readings if "busy_s" in reading]
    if not known or (elapsed := known[-1]["time"] - known[0]["time"]) < MIN_LOAD_WINDOW_S:
        return None
    return max(0.0, (known[-1]["busy_s"] - known[0]["busy_s"] - own_cpu_s) / elapsed)
