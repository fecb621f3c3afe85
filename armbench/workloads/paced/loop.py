"""The worker's loop for a paced run."""

from __future__ import annotations

import time

from armbench.worker.adapter import Adapter
from armbench.worker.loop import Tally


def run(model: Adapter, seconds: float, at_least: int, tally: Tally, period: float) -> dict[str, float]:
    """As with a camera, a frame that comes while the last is still being worked on is dropped."""
    infer, clock = model.infer, time.perf_counter
    origin, frame, late = clock(), 0, 0
    while frame * period < seconds or tally.count < at_least:
        start = clock()
        infer()
        end = clock()
        tally.add(end - start)
        following = int((end - origin) / period) + 1
        late += following > frame + 1
        frame = max(following, frame + 1)
        time.sleep(max(origin + frame * period - clock(), 0))
    return {"late": late}
