"""The timing loop that runs inferences back to back. A workload's own loop is a module with a `run` like this one."""

from __future__ import annotations

import array
import math
import time

from .adapter import Adapter

KEPT_SAMPLES = 5000  # of one block


class Tally:
    """Keeps timings evenly spread and few, since they would otherwise count in the model's peak memory.

    Its block was due to `start` then, on the monotonic clock, and the process had used `cpu_before_s`.
    """

    def __init__(self, start: float = 0) -> None:
        self.start, self.cpu_before_s, self.count = start, time.process_time(), 0
        self.fastest = math.inf
        self.kept = array.array("d")
        self._stride = 1

    def begin_now(self) -> None:
        """What the loop has done so far is no part of its inferences' time, CPU time or energy."""
        self.start, self.cpu_before_s = time.monotonic(), time.process_time()

    def add(self, seconds: float) -> None:
        if not self.count % self._stride:
            self.kept.append(seconds)
            if len(self.kept) > KEPT_SAMPLES:
                self.kept, self._stride = self.kept[::2], 2 * self._stride
        self.count += 1
        if seconds < self.fastest:
            self.fastest = seconds


def run(model: Adapter, seconds: float, at_least: int, tally: Tally) -> dict[str, float]:
    """Until both `seconds` and `at_least` are reached. Returns the block's own figures, by their names."""
    infer, clock = model.infer, time.perf_counter
    end = clock()
    deadline = end + seconds
    while end < deadline or tally.count < at_least:
        start = clock()
        infer()
        end = clock()
        tally.add(end - start)
    return {}
