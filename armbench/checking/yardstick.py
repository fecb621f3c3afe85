"""How large an error may be: a few times what rounding alone does to this model on this input."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from armbench.checking.distance import Distance, Outputs, distances
from armbench.checking.rounding import F32, Arithmetic
from armbench.graph.reference import Arrays

NEAR_TIES = 0.25  # of labels or rows. A drawn rounding may happen to break none of the ties that a runtime does
DRAWN_MARGIN = 1.5  # for the luck of one rounding, where the other has been measured too

Draws = tuple[Sequence[Arrays], Arrays]  # answers that differ only by rounding from the one beside them


class Outcome(NamedTuple):
    """Of the part that came nearest to its tolerance, or went furthest past it. `largest` is any part's error."""

    error: float
    tolerance: float
    place: str
    differs: bool
    largest: float

    def is_within(self, most: float) -> bool:
        return self.error <= self.tolerance and self.largest <= most and not self.differs


@dataclass
class Yardstick:
    """`draw` is slow, and is called only for an error above the least tolerance. `fixed` is the user's tolerance."""

    arithmetic: Arithmetic
    outputs: Outputs
    draw: Callable[[], Draws | None]
    fixed: float | None = None

    def largest_error(self, answers: Iterable[Arrays], expected: Arrays) -> float:
        return max((one.error for answer in answers for one in self._measure(answer, expected).values()), default=0)

    def compare(self, answers: Iterable[Arrays], expected: Arrays) -> Outcome:
        parts = [part for answer in answers for part in self._measure(answer, expected).items()]
        largest = max((distance.error for _, distance in parts), default=0)
        outcomes = [self._outcome(name, distance, largest) for name, distance in parts]
        empty = Outcome(0, self.arithmetic.least, "", False, 0)
        return max(outcomes, key=lambda one: (one.differs, one.error / one.tolerance), default=empty)

    def follow(self, sound: Arrays, expected: Arrays, least: float) -> None:
        """Go by an answer that is known to be sound: a drawn rounding disturbs every value, and a real one far fewer.

        That answer may have been lucky, so no tolerance falls below the draws' own error, or below `least` if it was
        above that. Nor does one pass half of the way from that answer to a lost one.
        """
        allowance = self.arithmetic.allowance
        for name, (real, *_) in self._measure(sound, expected).items():
            drawn = self._noise.get(name, 0)
            tolerance = max(min(allowance * real, (1 + real) / 2), DRAWN_MARGIN * drawn, min(allowance * drawn, least))
            self._noise[name] = max(tolerance, DRAWN_MARGIN * real, self.arithmetic.by_fusing) / allowance

    def _measure(self, actual: Arrays, expected: Arrays) -> dict[str, Distance]:
        return distances(actual, expected, self.outputs, self.arithmetic.probability_floor)

    def _outcome(self, name: str, distance: Distance, largest: float) -> Outcome:
        error, place, choices = distance
        tolerance = self.fixed or self._tolerance(name, error)
        # In less than f32, even a lone label may be a near tie.
        ties = 0 if self.fixed or not choices else max(NEAR_TIES, 0 if self.arithmetic is F32 else 1 / choices)
        return Outcome(error, tolerance, place, error > max(tolerance, ties), largest)

    def _tolerance(self, name: str, error: float) -> float:
        arithmetic = self.arithmetic
        if error <= arithmetic.least or math.isinf(error):
            return arithmetic.least
        if name not in self._noise:
            return arithmetic.usual
        return max(float(f"{arithmetic.allowance * self._noise[name]:.2g}"), arithmetic.least)

    @cached_property
    def _noise(self) -> dict[str, float]:
        draws, clean = self.draw() or ((), {})
        squares = defaultdict(list)
        for noisy in draws:
            for name, distance in self._measure(noisy, clean).items():
                squares[name].append(distance.error**2)
        return {name: math.sqrt(fmean(each)) for name, each in squares.items()}
