"""Two answers that differ only by rounding, for a model whose layers armbench cannot see."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from armbench.checking.rounding import F32_STEP
from armbench.graph.model import Model
from armbench.graph.reference import Arrays

MOVED_SHARE = 0.1  # of a quantised tensor's values


def nudged(model: Model, inputs: Arrays, size: float, draw: int) -> Arrays | None:
    """The inputs, moved just enough that every rounding in the model falls anew. Integers cannot be moved."""
    random = np.random.default_rng(draw)
    moved = {}
    for name, values in inputs.items():
        grid = model.inputs[name].grid
        if grid:
            steps = random.choice([-1, 0, 1], values.shape, p=[MOVED_SHARE / 2, 1 - MOVED_SHARE, MOVED_SHARE / 2])
            moved[name] = np.asarray(values + steps * grid.scale, values.dtype)
        elif values.dtype.kind == "f" and values.any():
            moved[name] = np.asarray(values * (1 + size * random.uniform(-1, 1, values.shape)), values.dtype)
    return inputs | moved if moved else None


def with_approximate_sigmoids(outputs: Arrays, softmax: Collection[str]) -> Arrays:
    """An output between 0 and 1 may be a sigmoid's, which runtimes get right only to a step of the number 1."""
    blurred = dict(outputs)
    for name, values in outputs.items():
        if name not in softmax and values.dtype.kind == "f" and ((values >= 0) & (values < 1)).all():
            blurred[name] = values + F32_STEP / 2
    return blurred


def with_last_steps(outputs: Arrays) -> Arrays:
    """A quantised output's own last rounding can fall either way, however little went into it."""
    moved = dict(outputs)
    for name, values in outputs.items():
        levels = np.unique(values[np.isfinite(values)])
        if len(levels) > 1 and not (levels == levels.round()).all():
            step = min(np.diff(levels).min(), np.abs(levels).max() / 32)
            above_lowest = np.flatnonzero(values > levels[0])
            moved[name] = values.copy()
            moved[name].flat[above_lowest[:: round(1 / MOVED_SHARE)]] += step
    return moved
