"""Intervals whose unit is the process, and which still hold when sampling stops at the first good one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev

import numpy as np

from armbench.results.record import Interval

# The interval is looked at after every process, so each look may miss less often than the 5% that all may.
MISS_PER_LOOK = 0.02
WIDEST_REACH = 100  # an interval that reaches this many times beyond its centre says nothing, and is not given
DRIFT_SHARE = 0.05
_T_99 = {1: 31.82, 2: 6.965, 3: 4.541, 4: 3.747, 5: 3.365}  # Student's t, by degrees of freedom


def median_interval(values: Sequence[float]) -> Interval | None:
    """For the median of positive values, from their order alone, so that an outlier cannot mislead it."""
    count, ordered = len(values), sorted(values)
    if count < 2 or ordered[0] <= 0:
        return None
    chances = [math.comb(count, below) / 2**count for below in range(count + 1)]  # that just so many are too low
    trimmed = int(np.searchsorted(np.cumsum(chances), MISS_PER_LOOK / 2, "right")) - 1
    if trimmed >= 0:
        return ordered[trimmed], ordered[-1 - trimmed]
    # So few values all fall on one side too often, so their range is widened to Student's interval.
    logs = [math.log(value) for value in values]
    reach = _T_99[count - 1] * stdev(logs) / math.sqrt(count)
    if reach > math.log(WIDEST_REACH):
        return None
    return min(ordered[0], math.exp(fmean(logs) - reach)), max(ordered[-1], math.exp(fmean(logs) + reach))


def half_width(values: Sequence[float]) -> float:
    """Half of the median's interval, as a share of the median."""
    interval = median_interval(values)
    return (interval[1] - interval[0]) / 2 / median(values) if interval else math.inf


def drift(values: Sequence[float]) -> float | None:
    """How much the end of a series differs from its start, if by more than noise would (a rank-sum test)."""
    length = max(len(values) // 3, 3)
    if len(values) < 5:
        return None
    early, late = values[: min(length, len(values) - length)], values[-length:]
    pairs = len(early) * len(late)
    rising = sum(b > a for a in early for b in late)
    clear = rising in (0, pairs) or abs(rising - pairs / 2) > 2.33 * math.sqrt(
        pairs * (len(early) + len(late) + 1) / 12
    )
    change = median(late) / median(early) - 1
    return change if clear and abs(change) > DRIFT_SHARE else None
