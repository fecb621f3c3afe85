"""Progress and results, in CNTK's line format."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence

import numpy as np
from jax import Array

from armbench.graph.trainable import Measure
from armbench.training.parallel import own_part

Say = Callable[[str], None]


class Tally:
    """Each measure's sum over some minibatches. Adding does not wait, so the next one can be read meanwhile."""

    def __init__(self, measures: Sequence[Measure], first: int = 1) -> None:
        self.measures, self.first, self.samples = measures, first, 0
        self._sums: list[Array] = []
        self._start = time.perf_counter()

    def add(self, sums: Array, samples: int) -> None:
        self._sums.append(sums)
        self.samples += samples

    @property
    def last(self) -> int:
        return self.first + len(self._sums) - 1

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def means(self) -> dict[Measure, float]:
        totals = np.array([own_part(sums) for sums in self._sums], np.float64).sum(0)
        return dict(zip(self.measures, totals / self.samples, strict=True))

    def figures(self, order: Sequence[Measure] = (), perplexity: bool = False) -> str:
        parts, means = [], self.means()
        for measure in order or self.measures:
            mean = means[measure]
            value = f"{100 * mean:.3f}%" if measure.name.endswith("s") else f"{mean:.8f}"
            parts.append(f"{measure.name} = {value} * {self.samples}")
            if perplexity and measure.kind.endswith("cross_entropy"):
                parts.append(f"perplexity = {math.exp(min(mean, 700)):.8f}")
        return "; ".join(parts)
