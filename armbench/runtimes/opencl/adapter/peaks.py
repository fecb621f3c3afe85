"""A device's measured peaks, and the least time that they leave for a piece of work."""

from __future__ import annotations

from typing import TYPE_CHECKING

from armbench.worker.messages import Bound

if TYPE_CHECKING:
    from armbench.runtimes.opencl.records import Work


class Peaks:
    """From the seconds of each probe, which may have been timed several times. `macs` is multiply-adds a second."""

    def __init__(self, probes: list[tuple[Work, float]]) -> None:
        self.macs = max(work["macs"] / seconds for work, seconds in probes)
        self._reading = [(work["bytes"], work["bytes"] / seconds) for work, seconds in probes if work["bytes"]]

    def bandwidth(self, size: int) -> float:
        """Bytes a second, for work that may fit a cache: the best of the probes that are about as large, or larger."""
        least = min(size / 4, max(read for read, _ in self._reading))
        return max(rate for read, rate in self._reading if read >= least)

    def bound(self, macs: int, size: int) -> Bound | None:
        if not size:
            return None
        bandwidth = self.bandwidth(size)
        if macs / self.macs > size / bandwidth:
            return Bound("arithmetic", 2e-9 * self.macs, macs / self.macs)
        return Bound("memory", 1e-9 * bandwidth, size / bandwidth)
