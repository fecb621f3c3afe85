"""The CPU time of work that shares the machine with other work."""

from __future__ import annotations

import array
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Threads may use it at once: each is charged only its own time."""

    def __init__(self) -> None:
        self._seconds = array.array("d")

    @contextmanager
    def timing(self, samples: int = 1) -> Iterator[None]:
        start = time.thread_time()
        yield
        self._seconds.append((time.thread_time() - start) / samples)

    @property
    def per_sample_s(self) -> float:
        """The median, since the first call also imports what it needs."""
        return statistics.median_low(self._seconds)
