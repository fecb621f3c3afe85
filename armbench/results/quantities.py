"""What a figure is: its unit, which way is better, and how it is shown. Measurements and metrics are both such."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from armbench.results.record import Better, Interval, Measurement, Result
from armbench.support.units import duration, size

SECONDS, BYTES = "s", "bytes"
LATENCY, INSTRUCTIONS = "test_s", "instructions"


@dataclass(frozen=True)
class Quantity:
    """`bounds` are the values that it can have. One that `counts` is a share of the samples.

    One that is `per_batch` is divided by the batch, where batches of several sizes are ranked. Only one that is
    `per_process` can be raced: any other has a single value for the whole run.
    """

    label: str
    form: str = "{:.4g}"
    bounds: Interval = (-math.inf, math.inf)
    counts: bool = False
    unit: str = ""
    better: Better = "higher"
    per_batch: bool = False
    per_process: bool = False

    def shown(self, value: float) -> str:
        if self.unit == SECONDS:
            return duration(value)
        return size(value) if self.unit == BYTES else f"{self.form.format(value)} {self.unit}".rstrip()

    def measured(self, value: float, ci95: Interval | None = None) -> Measurement:
        return Measurement(value=float(value), ci95=ci95, unit=self.unit, better=self.better)

    def cost(self, value: float) -> float:
        """A key that sorts the best value first."""
        return value if self.better == "lower" else -value


# Those that every timed run has, whatever its workload.
TIMED = {
    LATENCY: Quantity("latency", unit=SECONDS, better="lower", per_batch=True, per_process=True),
    "p90_s": Quantity("p90", unit=SECONDS, better="lower", per_batch=True, per_process=True),
    "p99_s": Quantity("p99", unit=SECONDS, better="lower", per_batch=True, per_process=True),
    "setup_s": Quantity("setup", unit=SECONDS, better="lower", per_process=True),
    "first_s": Quantity("first", unit=SECONDS, better="lower", per_process=True),
    "peak_rss_bytes": Quantity("memory", unit=BYTES, better="lower", per_process=True),
}
STANDARD = TIMED | {INSTRUCTIONS: Quantity("instructions", "{:,.0f}", better="lower")}
# Those that are stored in `measurements` by the workloads of armbench itself.
MISSED, HOT, THROUGHPUT, STREAMS, REAL_TIME = "missed", "hot_s", "throughput", "streams", "real_time_factor"
FRAME, PREPARE, DECODE = "frame_s", "prepare_s", "decode_s"
GENERATION_RATE, FIRST_TOKEN, PROMPT_RATE = "generation_rate", "first_token_s", "prompt_rate"
OF_A_FRAME = {LATENCY: FRAME, "p90_s": "frame_p90_s", "p99_s": "frame_p99_s"}  # from the inference's own
DETAILS = (PREPARE, DECODE, "frame_p90_s", PROMPT_RATE)  # which a table of many results has no room for
KNOWN = STANDARD | {
    MISSED: Quantity("missed", "{:.1%}", (0, 1), better="lower"),
    HOT: Quantity("hot", unit=SECONDS, better="lower", per_batch=True),
    FRAME: Quantity("frame", unit=SECONDS, better="lower", per_process=True),
    "frame_p90_s": Quantity("frame's p90", unit=SECONDS, better="lower"),
    "frame_p99_s": Quantity("frame's p99", unit=SECONDS, better="lower"),
    PREPARE: Quantity("prepare", unit=SECONDS, better="lower", per_process=True),
    DECODE: Quantity("decode", unit=SECONDS, better="lower", per_process=True),
    THROUGHPUT: Quantity("throughput", "{:,.1f}", unit="/s", per_process=True),
    STREAMS: Quantity("streams", "{:.0f}"),
    REAL_TIME: Quantity("real-time factor", "{:.3g}", better="lower", per_process=True),
    GENERATION_RATE: Quantity("generation rate", "{:,.1f}", unit="tok/s", per_process=True),
    FIRST_TOKEN: Quantity("first token", unit=SECONDS, better="lower", per_process=True),
    PROMPT_RATE: Quantity("prompt rate", "{:,.1f}", unit="tok/s", per_process=True),
}


def quantity_of(name: str, measurement: Measurement) -> Quantity:
    """A stored result says enough to be shown and ranked where its workload is not installed."""
    return KNOWN.get(name) or Quantity(name, unit=measurement.unit, better=measurement.better)


def quantity_in(results: Iterable[Result], name: str) -> Quantity | None:
    """None if it is not a measurement, as a metric is not."""
    found = (quantity_of(name, result.measurements[name]) for result in results if name in result.measurements)
    return next(found, KNOWN.get(name))


def own_measurements(measurements: Mapping[str, Measurement]) -> list[tuple[str, Quantity, Measurement]]:
    """Those that a workload added, which have no field of their own and no fixed place in a view."""
    return [(name, quantity_of(name, one), one) for name, one in measurements.items() if name not in STANDARD]


def standard_measurements(result: Result) -> dict[str, Measurement]:
    """From the fields of their own that they also have."""
    test, counters = result.test_s, result.counters
    timings = {LATENCY: test, "setup_s": result.setup_s, "first_s": result.first_s}
    found = {name: STANDARD[name].measured(timing.median, timing.ci95) for name, timing in timings.items() if timing}
    single = {
        INSTRUCTIONS: counters.instructions if counters else None,
        "p90_s": test.p90 if test else None,
        "p99_s": test.p99 if test else None,
        "peak_rss_bytes": result.peak_rss_bytes,
    }
    return found | {name: STANDARD[name].measured(value) for name, value in single.items() if value}


def measurement_of(result: Result, name: str) -> Measurement | None:
    """A metric of its quality is given in the same form."""
    if (accuracy := result.accuracy) and name in accuracy.metrics:
        return Measurement(value=accuracy.metrics[name], ci95=accuracy.ci95.get(name), unit="", better="higher")
    return result.measurements.get(name)
