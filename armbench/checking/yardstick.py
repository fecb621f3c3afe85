"""How large an error may be: a few times what rounding alone does to this model on this input."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from armbench.checking.conditioning import with_last_steps
from armbench.checking.distance import MIN_CHANNEL_SIZE, Distance, Measure, Scales, distances, worst_lost_channel
from armbench.checking.rounding import F32, INT8_PRODUCTS, OWN_INT8, Arithmetic
from armbench.checking.rows import lined_up
from armbench.graph.reference import Arrays

LOST = 0.5  # an output or a channel that is lost altogether has an error of 1
PEAK_ALLOWANCE = 2  # rounding noise has rare large peaks
STRAY_LABELS = 1e-3  # near ties fall either way


@dataclass(frozen=True)
class Outcome:
    """The measure that came nearest to its tolerance, or went furthest past it.

    With a `doubt`, the comparison shows nothing either way.
    """

    error: float
    tolerance: float
    place: str
    doubt: str | None = None

    @property
    def agrees(self) -> bool:
        return self.error <= self.tolerance and not self.doubt

    @property
    def differs(self) -> bool:
        return self.error > self.tolerance

    @property
    def badness(self) -> tuple[bool, bool, float]:
        return self.differs, bool(self.doubt), self.error / self.tolerance


@dataclass
class Yardstick:
    """`lowered` says that armbench itself took the model to a lower precision. If that loses an output or a channel,
    the answer is wrong, however well rounding explains it. `fixed` is the user's own tolerance."""

    arithmetic: Arithmetic
    softmax: Collection[str] = ()
    lowered: bool = False
    selects: bool = False
    fixed: float | None = None
    _noise: dict[Measure, float] = field(default_factory=dict, init=False)
    _strays: float = field(default=0, init=False)

    def calibrate(self, draws: Sequence[Arrays], clean: Arrays) -> None:
        """From answers that differ from `clean` only by rounding."""
        squares, self._noise = defaultdict(list), {}
        for noisy in draws:
            found, strays = self._measure(with_last_steps(noisy) if self.arithmetic == OWN_INT8 else noisy, clean)
            self._strays = max(self._strays, strays)
            for measure, distance in found.items():
                squares[measure].append(distance.error**2)
        self._noise = {measure: math.sqrt(fmean(each)) for measure, each in squares.items()}

    def compare(self, actual: Arrays, expected: Arrays) -> Outcome:
        found, strays = self._measure(actual, expected)
        outcomes = [self._outcome(measure, distance, expected) for measure, distance in found.items()]
        telling = [outcome for outcome in outcomes if outcome]
        if strays:
            telling.append(self._of_strays(strays))
        if telling:
            return max(telling, key=lambda outcome: outcome.badness)
        return Outcome(0, LOST, "", "the answer holds no finite value")

    def swamped_outputs(self) -> list[str]:
        """Those that rounding alone moves so far that a pass shows only that they are not lost."""
        wholes = [measure for measure in self._noise if measure.kind == "whole"]
        return [] if self.fixed else [measure.output for measure in wholes if self._tolerance(measure) > LOST]

    def _measure(self, actual: Arrays, expected: Arrays) -> tuple[dict[Measure, Distance], float]:
        strays = 0.0
        if self.selects:
            actual, strays = lined_up(actual, expected, reach=min(10 * self.arithmetic.usual, 0.1))
        arithmetic = self.arithmetic
        scales = Scales(self.softmax, arithmetic.probability_floor, arithmetic.channel_floor, arithmetic.flushed)
        found = distances(actual, expected, scales)
        for measure in filter(self._asks_only_for_no_loss, found):
            found[measure] = worst_lost_channel(
                measure.output, actual[measure.output], expected[measure.output], scales
            )
        return found, strays

    def _asks_only_for_no_loss(self, measure: Measure) -> bool:
        """Where armbench's own rounding swamps the channels, all that can be asked is that none is lost."""
        is_swamped = measure.kind == "channel" and self._tolerance(measure) > LOST
        return is_swamped and self.lowered and not self.fixed

    def _outcome(self, measure: Measure, distance: Distance, expected: Arrays) -> Outcome | None:
        """None for a part of an output that rounding alone swamps."""
        tolerance = self.fixed or float(f"{self._tolerance(measure):.2g}")
        widest = PEAK_ALLOWANCE * LOST if measure.kind == "peak" else LOST
        if tolerance > widest and not self.fixed:
            tolerance = LOST
            # Dynamic int8 puts no output on steps, so a small channel's noise there is not the loss of that channel.
            must_keep_channels = self.lowered and self.arithmetic != INT8_PRODUCTS
            is_excused = measure.kind == "peak" or (measure.kind == "channel" and not must_keep_channels)
            if distance.error > LOST and is_excused:
                return None
            if distance.error > LOST and not self.lowered:
                return Outcome(0, LOST, distance.place, f"on this input, rounding alone swamps {distance.place}")
        few_labels = measure.kind == "labels" and expected[measure.output].size < MIN_CHANNEL_SIZE
        if few_labels and distance.error > tolerance and self.arithmetic != F32:
            doubt = f"'{measure.output}' holds only a few labels, and {self.arithmetic.name} may rightly change one"
            return Outcome(0, tolerance, distance.place, doubt)
        return Outcome(distance.error, tolerance, distance.place)

    def _tolerance(self, measure: Measure) -> float:
        arithmetic = self.arithmetic
        tolerance = arithmetic.usual
        if measure in self._noise:
            tolerance = max(arithmetic.allowance * self._noise[measure], arithmetic.least)
        if measure.kind == "labels":
            return max(tolerance, STRAY_LABELS)
        return PEAK_ALLOWANCE * tolerance if measure.kind == "peak" else tolerance

    def _of_strays(self, share: float) -> Outcome:
        place = f"{share:.0%} of the rows, which have no partner in the reference's"
        if share > max(LOST, 2 * self._strays):
            return Outcome(share, LOST, place)
        return Outcome(0, LOST, place, f"the answer differs at {place}: near ties may fall either way")
