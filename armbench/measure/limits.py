"""The limits that a sweep's choice, or a gated run, must meet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from armbench.measure.minimums import doubts, miss
from armbench.options import parsed, values
from armbench.results.record import Accuracy, Notice, Result
from armbench.support.units import duration, size


@dataclass(frozen=True)
class Limits:
    """`minimums` holds the least that each metric of quality may be."""

    statistic: str
    latency_s: float | None
    memory_bytes: float | None
    minimums: Mapping[str, float]

    @classmethod
    def parse(cls, max_latency: Any, max_memory: Any, minimums: Mapping[str, float]) -> Limits:
        statistic = "median"
        if isinstance(max_latency, str) and ":" in max_latency:
            name, _, max_latency = max_latency.partition(":")
            statistic = parsed("max_latency", values.choice("median", "p90", "p99", p50="median"), name)
        latency_s = parsed("max_latency", values.latency, max_latency)
        return cls(statistic, latency_s, parsed("max_memory", values.memory, max_memory), minimums)

    @property
    def too_slow(self) -> str:
        return f"{self.statistic} latency is not within {duration(self.latency_s)}"

    @property
    def too_large(self) -> str:
        return f"memory is over {size(self.memory_bytes)}"

    def timing_miss(self, result: Result, hot_s: float | None = None) -> str | None:
        """Why a result does not meet the limits on latency and memory. `hot_s` is its median once it was hot."""
        if result.status != "ok":
            return result.error or "the answer is wrong"
        if result.system.emulated and (self.latency_s or self.memory_bytes):
            return f"emulation cannot show that {'latency' if self.latency_s else 'memory'} is within a limit"
        latency = result.test_s and getattr(result.test_s, self.statistic)
        if self.latency_s and not (latency and max(latency, hot_s or 0) <= self.latency_s):
            return self.too_slow
        if self.memory_bytes and (result.peak_rss_bytes or 0) > self.memory_bytes:
            return self.too_large
        return None

    def quality_miss(self, accuracy: Accuracy | None) -> str | None:
        return miss(self.minimums, accuracy)

    def doubts(self, result: Result, accuracy: Accuracy | None) -> list[Notice]:
        """For a result that meets the limits, but whose intervals reach past them."""
        found, test = [], result.test_s
        if self.latency_s and self.statistic == "median" and test and test.ci95 and test.ci95[1] > self.latency_s:
            message = f"The latency's interval reaches {duration(test.ci95[1])}, past the limit."
            found.append(Notice("near-limit", message, "Tighten it with a larger --budget."))
        return found + doubts(self.minimums, accuracy, "The best")
