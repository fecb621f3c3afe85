"""How candidates stand beside each other, from sets in which some of them took turns.

A figure is taken to be the candidate's own, times its set's, times noise. So candidates are compared free of drift,
whether they shared sets or are linked by a third that shared sets with both.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Mapping
from statistics import NormalDist
from typing import Generic, TypeVar

import numpy as np

from armbench.ranking.statistics import MISS_PER_LOOK
from armbench.results.record import Interval

Candidate = TypeVar("Candidate", bound=Hashable)

# These are standard deviations of a figure's logarithm.
DRIFT = 0.25  # between one set and another
LONE_NOISE = 0.2  # of a candidate that has had one process, which may have been disturbed
UNSEEN_NOISE = 0.1  # over the square of its processes' number, since a few can agree by chance
MOST_BORROWED_NOISE = 0.2  # from other candidates, so that a few wild ones do not keep the hopeless in
TYPICAL_QUANTILE = 0.7  # a variance from a few values is most often too small
OUTLIER = 2.5  # times the median residual, beyond which a process counts for less
LEAST_FREEDOM = 0.2  # a figure that the fit follows more closely than this says nothing of the noise
REFITS = 4


class Standings(Generic[Candidate]):
    """`turns` holds each candidate's figure in each set, by the set's name. Arrays have a row for each candidate."""

    def __init__(self, turns: Mapping[Candidate, Mapping[str, float]]) -> None:
        self._place = {candidate: place for place, candidate in enumerate(turns)}
        sets = dict.fromkeys(name for own in turns.values() for name in own)
        self._took_part = np.array([[name in own for name in sets] for own in turns.values()], float)
        self._logs = np.log([[max(own.get(name, 1), 1e-12) for name in sets] for own in turns.values()])
        self._counts = counts = np.array([len(own) for own in turns.values()])
        self._floors = np.where(counts > 1, UNSEEN_NOISE / counts**2, LONE_NOISE) ** 2
        self._miss = MISS_PER_LOOK / max(len(turns) - 1, 1)
        self._fit()

    def typical(self, candidate: Candidate) -> float:
        """Its figure in an average set."""
        return math.exp(self._effects[self._place[candidate]])

    def interval(self, candidate: Candidate, other: Candidate) -> Interval:
        """Of its figure over the other's. The intervals of all the candidates against one hold together."""
        a, b, spread = self._place[candidate], self._place[other], self._covariance
        difference = self._effects[a] - self._effects[b]
        reach = _normal(self._miss) * math.sqrt(max(spread[a, a] + spread[b, b] - 2 * spread[a, b], 0))
        return math.exp(difference - reach), math.exp(difference + reach)

    def _fit(self) -> None:
        """Each candidate is weighed by its own noise, which only a fit can show."""
        weights = self._took_part / self._floors[:, None]
        for _ in range(REFITS):
            weights = self._weights_after(weights, *self._solve(weights))
        self._solve(weights)

    def _solve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weighted least squares, with the sets' effects drawn towards none by DRIFT.

        Those are eliminated first, which leaves a small system. Returns each figure's residual and its fit's variance.
        """
        weighted, of_sets = weights * self._logs, weights.sum(0) + DRIFT**-2
        shares, set_sums = weights / of_sets, weighted.sum(0)
        self._covariance = np.linalg.inv(np.diag(weights.sum(1)) - shares @ weights.T)
        self._effects = self._covariance @ (weighted.sum(1) - shares @ set_sums)
        set_effects = set_sums / of_sets - self._effects @ shares
        linked = self._covariance @ shares
        variances = self._covariance.diagonal()[:, None] + 1 / of_sets + (shares * linked).sum(0) - 2 * linked
        return (self._logs - self._effects[:, None] - set_effects) * self._took_part, variances

    def _weights_after(self, weights: np.ndarray, residuals: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """An outlier counts for less, and adds to its candidate's noise only as much as one at the limit would."""
        freedoms = self._took_part - weights * fitted  # how much of each figure's noise its residual shows
        telling = freedoms > LEAST_FREEDOM
        if not telling.any():
            return weights
        sizes = np.abs(residuals) / np.sqrt(np.maximum(freedoms, LEAST_FREEDOM))
        usual = max(_quantile(sizes[telling], 0.5), math.sqrt(self._floors.min()))
        limits = OUTLIER * np.maximum(self._medians(sizes), usual)[:, None]  # some candidates are noisier than most
        kept = limits / np.maximum(np.abs(residuals), limits)
        freedom = (freedoms * kept).sum(1)
        own = ((residuals * kept) ** 2).sum(1) / np.maximum(freedom, 0.5)
        typical = _quantile(own[telling.any(1)], TYPICAL_QUANTILE)
        doubt = (_student(self._miss, max(freedom.sum(), 2)) / _normal(self._miss)) ** 2
        borrowed = min(doubt * typical, MOST_BORROWED_NOISE**2)
        variances = np.maximum(np.maximum(doubt * own, borrowed), self._floors)
        return self._took_part * kept**2 / variances[:, None]

    def _medians(self, sizes: np.ndarray) -> np.ndarray:
        """Of each candidate's own sets. The others hold zeros, and so are sorted first."""
        middles = sizes.shape[1] - (self._counts + 1) // 2
        return np.sort(sizes)[np.arange(len(sizes)), middles]


def _quantile(values: np.ndarray, share: float) -> float:
    """NumPy's own takes ten times as long, on so few."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


@functools.cache
def _normal(miss: float) -> float:
    """The number of standard deviations that is passed, either way, with this chance."""
    return NormalDist().inv_cdf(1 - miss / 2)


def _student(miss: float, freedom: float) -> float:
    """The same, where the deviation is itself an estimate. Wallace's approximation, which errs wide."""
    return math.sqrt(freedom * math.expm1(_normal(miss) ** 2 / (freedom - 0.5)))
