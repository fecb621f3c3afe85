"""How far an answer is from the reference's, measured so that a wrong one cannot pass."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from armbench.graph.reference import Arrays
from armbench.results.record import Config

MIN_CHANNEL_SIZE = 32  # fewer values say too little about a channel's scale


@dataclass(frozen=True)
class Criterion:
    """With `rms`, errors and scales are root mean squares, since rounding noise has rare large peaks; else maxima.

    Probabilities below `probability_floor` are lost to rounding. A channel's scale counts as at least
    `channel_floor` of the whole tensor's.
    """

    tolerance: float
    rms: bool
    probability_floor: float
    channel_floor: float


F32 = Criterion(1e-4, False, 1e-30, 1e-2)
REDUCED_F32 = Criterion(1e-2, True, 1e-30, 1e-2)  # TF32 and fast maths keep about ten bits
F16 = Criterion(5e-2, True, 1e-4, 1e-5)
INT8 = Criterion(0.25, True, 1e-30, 1e-6)
INT8_PROBABILITY_FLOOR = 8 / 256  # for a softmax that is itself quantised


def adapted(criterion: Criterion, config: Config) -> Criterion:
    return REDUCED_F32 if criterion == F32 and (config.tf32 or config.fast_math) else criterion


def worst_error(actual: Arrays, expected: Arrays, softmax: Collection[str], criterion: Criterion) -> tuple[float, str]:
    """The largest error of any output or channel, relative to its own scale, and where it is."""
    errors = [(0.0, "")]
    for name, wanted in expected.items():
        got = actual.get(name)
        if got is None or got.shape != wanted.shape:
            return math.inf, f"'{name}' is {'missing' if got is None else f'{got.shape}, not {wanted.shape}'}"
        errors += [(e, f"'{name}'{place}") for e, place in _errors(got, wanted, name in softmax, criterion)]
    return max(errors)


def shows_little(expected: Arrays, softmax: Collection[str]) -> bool:
    """Whether the reference's answer is all zeros, NaN or saturated, so that most faults would not change it."""
    return not any(
        (np.isfinite(x) & (x != 0) & ((x < 1) & (x > F32.probability_floor) | (name not in softmax))).any()
        for name, x in expected.items()
    )


def _errors(got: np.ndarray, wanted: np.ndarray, softmax: bool, criterion: Criterion) -> Iterator[tuple[float, str]]:
    got, wanted = got.astype(float), wanted.astype(float)
    finite = np.isfinite(wanted)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
        yield math.inf, " has NaN or infinite values where the reference has not, or the reverse"
        return
    if not finite.any():
        return
    got, wanted = np.where(finite, got, 0), np.where(finite, wanted, 0)

    def size(x: np.ndarray, axes: tuple[int, ...] | None = None) -> np.ndarray:
        return np.sqrt(np.mean(x * x, axes)) if criterion.rms else np.abs(x).max(axes)

    if softmax:  # it hides faults: a logit can move by 1 while no probability moves by 1e-4
        got, wanted = (np.log(np.abs(p) + criterion.probability_floor) - (p < 0) for p in (got, wanted))
        yield float(size(got - wanted) / max(float(size(wanted - wanted.mean())), 0.1)), ", as log-probabilities"
        return
    scale = float(size(wanted)) or 1.0
    yield float(size(got - wanted)) / scale, ""
    for axis, length in enumerate(wanted.shape):
        # A very long axis holds positions, and among so many some are bound to be small beside the noise.
        if length > 1 and wanted.size // length >= max(MIN_CHANNEL_SIZE, length / 4 * criterion.rms):
            others = tuple(other for other in range(wanted.ndim) if other != axis)
            own = np.maximum(size(wanted, others), criterion.channel_floor * scale)
            # What a ReLU leaves of a channel can be tiny beside the rounding errors that went into it.
            errors = size(got - wanted, others) / np.where((wanted == 0).any(others), np.maximum(own, scale), own)
            yield float(errors.max()), f", channel {errors.argmax()} of axis {axis}"
