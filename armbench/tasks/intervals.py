"""Intervals for any metric, by drawing the samples again.

The draws depend only on the number of samples. So two results on the same samples have the same draws, and what each
metric came to in each draw is all that has to be stored to pair them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import NormalDist

import numpy as np

from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy, Interval, Loss, Redrawn

VERSION = 1  # of the draws: raise it with any change to them
DRAWS, MAX_GROUPS = 400, 500
Z = NormalDist().inv_cdf(0.975)
_STORED = np.dtype("<f4")

Values = Mapping[str, np.ndarray]  # each metric on the samples as they are, and then in each draw


class Draws:
    """Many samples are drawn in groups that were made at random, which gives the same spread for less work."""

    def __init__(self, count: int) -> None:
        random = np.random.RandomState(0)  # NumPy promises never to change this stream
        groups = min(count, MAX_GROUPS)
        self.group_of = random.permutation(count) % groups
        drawn = [np.bincount(row, minlength=groups) for row in random.randint(groups, size=(DRAWS, groups))]
        self.weights = np.array([np.ones(groups), *drawn], np.float32)
        """How often each group is in each draw. The first row is the samples as they are."""

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Of one value for each sample, in each row of `weights`."""
        return self.sums_by_group(np.bincount(self.group_of, values))

    def sums_by_group(self, values: np.ndarray) -> np.ndarray:
        """Of one value, or one row, for each group. It is not by BLAS, whose threads would spin."""
        return np.einsum("dg,g...->d...", self.weights, values.astype(float))


def accuracy_of(count: int, values: Values, metric_named: Callable[[str], Quantity]) -> Accuracy:
    """A metric that is NaN could not be measured, and is left out."""
    known = {name: row for name, row in values.items() if np.isfinite(row[0])}
    metrics, ci95, offsets = {}, {}, {}
    for name, row in known.items():
        metric, value, moves = metric_named(name), float(row[0]), row[1:] - row[0]
        metrics[name], offsets[name] = value, moves.astype(_STORED).tobytes()
        if metric.counts:
            ci95[name] = wilson_interval(round(value * count), count)
        elif count > 1 and np.isfinite(moves).any():
            low, high = np.clip(value + _reach(moves), *metric.bounds)
            ci95[name] = float(low), float(high)
    return Accuracy(count=count, metrics=metrics, ci95=ci95, redrawn=Redrawn(version=VERSION, offsets=offsets))


def joined(parts: Sequence[Accuracy]) -> Accuracy:
    """Different metrics on the same samples."""
    return Accuracy(
        count=parts[0].count,
        metrics={name: value for part in parts for name, value in part.metrics.items()},
        ci95={name: bounds for part in parts for name, bounds in part.ci95.items()},
        redrawn=Redrawn(
            version=VERSION,
            offsets=dict(pair for part in parts if part.redrawn for pair in part.redrawn.offsets.items()),
        ),
    )


def losses(baseline: Accuracy, other: Accuracy, metric_named: Callable[[str], Quantity]) -> dict[str, Loss]:
    """How much of each metric `other` has lost. There are none unless both are known to be of the same samples."""
    first, second = baseline.redrawn, other.redrawn
    if not (first and second and first.samples and (first.version, first.samples) == (second.version, second.samples)):
        return {}
    found = {}
    for name in other.metrics:
        if name in baseline.metrics and len(first.offsets.get(name, b"")) == len(second.offsets.get(name, b"")) > 0:
            reach = _reach(np.frombuffer(first.offsets[name], _STORED) - np.frombuffer(second.offsets[name], _STORED))
            if metric_named(name).counts:  # the draws cannot show a disagreement that the samples happen to lack
                reach = np.hypot(reach, Z * Z / (other.count + Z * Z)) * (-1, 1)
            value = baseline.metrics[name] - other.metrics[name]
            if metric_named(name).better == "lower":
                value, reach = -value, -reach[::-1]
            bounds = (value + float(reach[0]), value + float(reach[1]))
            found[name] = Loss(value=value, ci95=bounds if other.count > 1 else None)
    return found


def _reach(offsets: np.ndarray) -> np.ndarray:
    """The middle 95%, about its own median: mAP comes out higher in a draw, which has fewer distinct pictures."""
    low, middle, high = np.quantile(offsets[np.isfinite(offsets)], (0.025, 0.5, 0.975))
    return np.array([low - middle, high - middle], float)


def wilson_interval(hits: int, count: int) -> Interval:
    centre = (hits + Z * Z / 2) / (count + Z * Z)
    half = Z * math.sqrt(hits * (count - hits) / count + Z * Z / 4) / (count + Z * Z)
    return (centre - half if hits else 0.0, centre + half if hits < count else 1.0)
