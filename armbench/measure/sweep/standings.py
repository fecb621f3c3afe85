"""How fast each of many candidates is beside the others, from sets in which some of them took turns.

A time is taken to be the candidate's own, times its set's, times noise. Candidates that shared sets are so compared
free of drift; an anchor links heats; and those with no link are compared only as well as drift allows.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from statistics import NormalDist
from typing import Generic, TypeVar

import numpy as np

from armbench.measure.statistics import MISS_PER_LOOK
from armbench.results.record import Interval

Candidate = TypeVar("Candidate", bound=Hashable)

# These three are standard deviations of a time's logarithm.
DRIFT = 0.25  # between one set and another
UNSEEN_NOISE = 0.1  # of a candidate that has had one process. The floor falls with the square of their number
MOST_BORROWED_NOISE = 0.2  # from other candidates, so that a few wild ones do not keep the hopeless in
TYPICAL_QUANTILE = 0.7  # a variance from a few values is most often too small
OUTLIER = 1.5  # standard deviations, beyond which a process counts for less
REFITS = 4


class Standings(Generic[Candidate]):
    """`times` holds each candidate's seconds in each set, by the set's name."""

    def __init__(self, times: Mapping[Candidate, Mapping[str, float]]) -> None:
        self._place = {candidate: place for place, candidate in enumerate(times)}
        sets = dict.fromkeys(name for own in times.values() for name in own)
        place_of_set = {name: place for place, name in enumerate(sets, len(times))}
        self._who = np.array([self._place[candidate] for candidate, own in times.items() for _ in own])
        self._when = np.array([place_of_set[name] for own in times.values() for name in own])
        self._logs = np.log([seconds for own in times.values() for seconds in own.values()])
        self._floors = (UNSEEN_NOISE / np.bincount(self._who) ** 2) ** 2
        self._miss = MISS_PER_LOOK / max(len(times) - 1, 1)
        self._fit()

    def seconds(self, candidate: Candidate) -> float:
        """With drift taken out, so that these agree with `ratio`."""
        return math.exp(self._effects[self._place[candidate]])

    def ratio(self, candidate: Candidate, other: Candidate) -> tuple[float, Interval]:
        """Its time over the other's. The intervals of all the candidates against one hold together."""
        a, b, spread = self._place[candidate], self._place[other], self._covariance
        difference = self._effects[a] - self._effects[b]
        reach = _normal(self._miss) * math.sqrt(max(spread[a, a] + spread[b, b] - 2 * spread[a, b], 0))
        return math.exp(difference), (math.exp(difference - reach), math.exp(difference + reach))

    def _fit(self) -> None:
        """Each candidate is weighed by its own noise, which only a fit can show."""
        weights = 1 / self._floors[self._who]
        for _ in range(REFITS):
            self._solve(weights)
            weights = self._weights_after(weights)
        self._solve(weights)

    def _weights_after(self, weights: np.ndarray) -> np.ndarray:
        who = self._who
        residuals = self._logs - self._effects[who] - self._effects[self._when]
        freedom = np.bincount(who, 1 - weights * self._fitted_variances())
        shows_noise = freedom > 0.25
        if not shows_noise.any():
            return weights
        own = np.bincount(who, residuals**2) / np.maximum(freedom, 0.5)
        typical = np.quantile(own[shows_noise], TYPICAL_QUANTILE)
        doubt = (_student(self._miss, max(freedom.sum(), 2)) / _normal(self._miss)) ** 2
        borrowed = min(doubt * typical, MOST_BORROWED_NOISE**2)
        variances = np.maximum(np.maximum(doubt * own, borrowed), self._floors)
        limits = OUTLIER * np.sqrt(np.maximum(typical, self._floors))[who]
        return limits / np.maximum(np.abs(residuals), limits) / variances[who]

    def _solve(self, weights: np.ndarray) -> None:
        """Weighted least squares, with the sets' effects drawn towards none by DRIFT."""
        who, when, size = self._who, self._when, self._when.max() + 1
        normal = np.diag(np.bincount(who, weights, size) + np.bincount(when, weights, size))
        normal[who, when] = normal[when, who] = weights
        normal = normal + np.diag(np.arange(size) >= len(self._place)) / DRIFT**2
        weighted = weights * self._logs
        self._covariance = np.linalg.inv(normal)
        self._effects = self._covariance @ (np.bincount(who, weighted, size) + np.bincount(when, weighted, size))

    def _fitted_variances(self) -> np.ndarray:
        spread, who, when = self._covariance, self._who, self._when
        return spread[who, who] + spread[when, when] + 2 * spread[who, when]


def _normal(miss: float) -> float:
    """The number of standard deviations that is passed, either way, with this chance."""
    return NormalDist().inv_cdf(1 - miss / 2)


def _student(miss: float, freedom: float) -> float:
    """The same, where the deviation is itself an estimate. Wallace's approximation, which errs wide."""
    return math.sqrt(freedom * math.expm1(_normal(miss) ** 2 / (freedom - 0.5)))
