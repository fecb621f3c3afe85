"""The error function on arrays, which NumPy lacks."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

_LOW, _HIGH = -6, 28  # beyond these, float64 holds erfc as 2 and as 0
_POINTS_PER_UNIT = 1024


def erfc(x: np.ndarray) -> np.ndarray:
    """1 - erf(x) in float64, to within 1e-13: a cubic from the nearest point of a table."""
    x = np.clip(np.asarray(x, np.float64), _LOW, _HIGH)
    nearest = np.rint(x * _POINTS_PER_UNIT)
    offset = x - nearest / _POINTS_PER_UNIT
    row = nearest.astype(np.intp) - _LOW * _POINTS_PER_UNIT
    total, *lower = (column.take(row, mode="clip") for column in _taylor_coefficients())
    for coefficient in lower:
        total *= offset
        total += coefficient
    return total


@cache
def _taylor_coefficients() -> list[np.ndarray]:
    """At each point of the table, from the third power down."""
    x = np.arange(_LOW * _POINTS_PER_UNIT, _HIGH * _POINTS_PER_UNIT + 1) / _POINTS_PER_UNIT
    slope = -2 / math.sqrt(math.pi) * np.exp(-x * x)
    return [slope * (2 * x * x - 1) / 3, -slope * x, slope, np.array([math.erfc(point) for point in x.tolist()])]
