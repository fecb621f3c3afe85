"""Lines up rows that a model has sorted or filtered, such as a detector's boxes, where ties may fall either way."""

from __future__ import annotations

from collections import Counter

import numpy as np

from armbench.graph.reference import Arrays

MAX_ROWS = 3000  # every row is tried against every other


def lined_up(actual: Arrays, expected: Arrays, reach: float) -> tuple[Arrays, float]:
    """`actual` in the reference's order, and the share of rows that have no partner.

    Partners differ by at most `reach` of each column's scale. The reference's own row stands in for one without.
    """
    names = _with_rows(expected)
    if not names or any(name not in actual for name in names):
        return actual, 0
    count = _length(expected[names[0]])
    wanted = [expected[name].reshape(count, -1) for name in names]
    if count > MAX_ROWS or any(actual[name].size % rows.shape[1] for name, rows in zip(names, wanted, strict=True)):
        return actual, 0
    got = [actual[name].reshape(-1, rows.shape[1]) for name, rows in zip(names, wanted, strict=True)]
    if len({len(rows) for rows in got}) > 1:
        return actual, 0
    partners = _partners(np.hstack(got), np.hstack(wanted), reach)
    ordered = dict(actual)
    for name, got_rows, wanted_rows in zip(names, got, wanted, strict=True):
        rows = wanted_rows.copy()
        rows[list(partners)] = got_rows[list(partners.values())]
        ordered[name] = rows.reshape(expected[name].shape)
    return ordered, 1 - len(partners) / max(count, len(got[0]))


def _length(values: np.ndarray) -> int:
    """Rows lie along the first axis that is longer than 1."""
    return next((length for length in values.shape if length != 1), 1)


def _with_rows(outputs: Arrays) -> list[str]:
    lengths = Counter(_length(values) for values in outputs.values() if values.size > 1)
    if not lengths:
        return []
    ((count, _),) = lengths.most_common(1)
    return [name for name, values in outputs.items() if _length(values) == count]


def _partners(got: np.ndarray, wanted: np.ndarray, reach: float) -> dict[int, int]:
    """For each wanted row that has one, the nearest row that is still free."""
    scale = np.abs(wanted).max(0) + 1e-30
    free, partners = np.ones(len(got), bool), {}
    for index, row in enumerate(wanted):
        gaps = np.where(free, (np.abs(got - row) / scale).max(1, initial=0), np.inf)
        if len(gaps) and gaps.min() <= reach:
            partners[index] = int(gaps.argmin())
            free[partners[index]] = False
    return partners
