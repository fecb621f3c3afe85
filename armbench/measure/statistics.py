"""Intervals whose unit is the process, and which still hold when sampling stops at the first good one."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from statistics import fmean, median, stdev

import numpy as np

from armbench.results.record import Interval
from armbench.results.reports import Verdict

# The interval is looked at after every process, so each look may miss less often than the 5% that all may.
MISS_PER_LOOK = 0.02
WIDEST_REACH = 100  # an interval that reaches this many times beyond its centre says nothing, and is not given
DRIFT_SHARE = 0.05
_T_99 = {1: 31.82, 2: 6.965, 3: 4.541, 4: 3.747, 5: 3.365}  # Student's t, by degrees of freedom


def median_interval(values: Sequence[float]) -> Interval | None:
    """For the median of positive values, from their order alone, so that an outlier cannot mislead it."""
    count = len(values)
    return _interval(values, sorted(values), [math.comb(count, k) / 2**count for k in range(count + 1)])


def ratio_estimate(ratios: Sequence[float]) -> tuple[float, Interval | None]:
    """Hodges and Lehmann's centre and interval for paired ratios: nearly as tight as Student's, and robust."""
    means = sorted(math.sqrt(a * b) for i, a in enumerate(ratios) for b in ratios[i:])
    return median(means), _interval(ratios, means, _signed_rank_chances(len(ratios)))


def _interval(values: Sequence[float], ordered: list[float], chances: Sequence[float]) -> Interval | None:
    """`chances[k]` is the chance that just k of `ordered` lie below the true value."""
    if len(values) < 2:
        return None
    trimmed = int(np.searchsorted(np.cumsum(chances), MISS_PER_LOOK / 2, "right")) - 1
    if trimmed >= 0:
        return ordered[trimmed], ordered[-1 - trimmed]
    # So few values all fall on one side too often, so their range is widened to Student's interval.
    logs = [math.log(value) for value in values]
    reach = _T_99[len(logs) - 1] * stdev(logs) / math.sqrt(len(logs))
    if reach > math.log(WIDEST_REACH):
        return None
    return min(ordered[0], math.exp(fmean(logs) - reach)), max(ordered[-1], math.exp(fmean(logs) + reach))


@functools.cache
def _signed_rank_chances(count: int) -> list[float]:
    chances = np.ones(1)
    for rank in range(1, count + 1):
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return chances.tolist()


def half_width(values: Sequence[float]) -> float:
    """Half of the median's interval, as a share of the median."""
    interval = median_interval(values)
    return (interval[1] - interval[0]) / 2 / median(values) if interval else math.inf


def verdict(interval: Interval | None, margin: float) -> Verdict:
    if interval is None:
        return "inconclusive"
    (low, high), limit = interval, 1 + margin
    if low > limit or high < 1 / limit:
        return "slower" if low > limit else "faster"
    return "same" if 1 / limit <= low and high <= limit else "inconclusive"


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
