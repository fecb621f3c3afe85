"""The limits that a sweep's choice must meet."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from armbench.options import parsed, values
from armbench.results.record import Accuracy, Notice, Result
from armbench.support.errors import UsageError
from armbench.support.units import duration, size


@dataclass(frozen=True)
class Limits:
    statistic: str
    latency_s: float | None
    memory_bytes: float | None
    top1: float | None

    @classmethod
    def parse(cls, max_latency: Any, max_memory: Any, min_top1: Any) -> Limits:
        statistic = "median"
        if isinstance(max_latency, str) and ":" in max_latency:
            name, _, max_latency = max_latency.partition(":")
            statistic = parsed("max_latency", values.choice("median", "p90", "p99", p50="median"), name)
        share = values.quantity("a share such as 0.95 or 95%", {"": 1, "%": 0.01}, 1, zero=True)
        latency, memory = (
            parsed("max_latency", values.latency, max_latency),
            parsed("max_memory", values.memory, max_memory),
        )
        return cls(statistic, latency, memory, parsed("min_top1", share, min_top1))

    def require_dataset(self, dataset: object) -> None:
        if self.top1 is not None and not dataset:
            raise UsageError("--min-top1 needs --dataset")

    def broken_by(self, result: Result, accuracy: Accuracy | None) -> str | None:
        """Why a result cannot be chosen, if it cannot."""
        if result.status != "ok" or not result.test_s:
            return result.error or "the answer is wrong"
        latency = getattr(result.test_s, self.statistic)
        if self.latency_s and not (latency and latency <= self.latency_s):
            return f"{self.statistic} latency is not within {duration(self.latency_s)}"
        if self.memory_bytes and (result.peak_rss_bytes or 0) > self.memory_bytes:
            return f"memory is over {size(self.memory_bytes)}"
        if self.top1 is not None and not (accuracy and accuracy.top1 >= self.top1):
            return f"top-1 is below {self.top1:.2%}" if accuracy else "accuracy could not be measured"
        return None

    def doubts(self, result: Result, accuracy: Accuracy | None) -> list[Notice]:
        """For a result that meets the limits, but whose intervals reach past them."""
        found, test = [], result.test_s
        if self.latency_s and self.statistic == "median" and test and test.ci95 and test.ci95[1] > self.latency_s:
            message = f"The best latency's interval reaches {duration(test.ci95[1])}, past the limit."
            found.append(Notice("near-limit", message, "Tighten it with a larger --budget."))
        if self.top1 and accuracy and accuracy.top1_ci95[0] < self.top1:
            message = f"The best top-1's interval reaches down to {accuracy.top1_ci95[0]:.2%}, past the limit."
            found.append(Notice("near-limit", message, "Tighten it with a larger dataset."))
        return found
