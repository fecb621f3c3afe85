"""How far one answer is from another, measured in several ways so that no kind of fault is diluted."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from armbench.graph.reference import Arrays

MIN_CHANNEL_SIZE = 32  # fewer values say too little about a channel's scale


class Measure(NamedTuple):
    """One way of measuring one output. `form` is its shape, and where it has NaN or infinite values."""

    output: str
    kind: Literal["form", "whole", "peak", "channel", "labels"]


class Distance(NamedTuple):
    """`error` is relative to the reference's own scale."""

    error: float
    place: str


@dataclass(frozen=True)
class Scales:
    """Probabilities below `probability_floor` are lost to rounding, and those below `flushed` may be given as 0.

    A channel's scale counts as at least `channel_floor` of the whole tensor's. `softmax` names the probabilities.
    """

    softmax: Collection[str] = ()
    probability_floor: float = 1e-30
    channel_floor: float = 1e-2
    flushed: float = 0


def distances(actual: Arrays, expected: Arrays, scales: Scales) -> dict[Measure, Distance]:
    found = {}
    for name, wanted in expected.items():
        got = actual.get(name)
        if problem := _misfit(got, wanted):
            found[Measure(name, "form")] = Distance(math.inf, f"'{name}' {problem}")
        elif got is not None and np.isfinite(wanted).any():
            found |= _of_one_output(name, got, wanted, scales)
    return found


def shows_little(expected: Arrays, softmax: Collection[str]) -> bool:
    """Whether the reference's answer is all zeros, NaN or saturated, so that most faults would not change it."""
    for name, values in expected.items():
        telling = np.isfinite(values) & (values != 0)
        if name in softmax:
            telling &= (values.astype(np.float32) < 1) & (values > Scales.probability_floor)
        if telling.any():
            return False
    return True


def _misfit(got: np.ndarray | None, wanted: np.ndarray) -> str | None:
    if got is None:
        return "is missing"
    if got.shape != wanted.shape:
        return f"is {got.shape}, not {wanted.shape}"
    finite = np.isfinite(wanted)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
        return "has NaN or infinite values where the reference has not, or the reverse"
    return None


def _of_one_output(name: str, got: np.ndarray, wanted: np.ndarray, scales: Scales) -> dict[Measure, Distance]:
    finite = np.isfinite(wanted)
    got, wanted = np.where(finite, got, 0).astype(float), np.where(finite, wanted, 0).astype(float)
    if name in scales.softmax:
        return _of_probabilities(name, got, wanted, scales)
    if wanted.any() and _is_whole(got) and _is_whole(wanted):  # class 7 is no nearer to class 8 than to class 80
        return {Measure(name, "labels"): Distance(float(np.mean(got != wanted)), f"'{name}', as labels")}
    errors = got - wanted
    found = {
        Measure(name, "whole"): Distance(float(_rms(errors) / (_rms(wanted) or 1)), f"'{name}'"),
        Measure(name, "peak"): _peak(name, errors, np.abs(wanted).max() or 1),
    }
    if channels := _of_channels(name, errors, wanted, scales.channel_floor):
        found[Measure(name, "channel")] = max(channels)
    return found


def _of_probabilities(name: str, got: np.ndarray, wanted: np.ndarray, scales: Scales) -> dict[Measure, Distance]:
    """A softmax hides faults: a logit can move by 1 while no probability moves by 1e-4."""
    got, wanted = (np.log(np.abs(p).clip(scales.flushed) + scales.probability_floor) - (p < 0) for p in (got, wanted))
    errors, centred = got - wanted, wanted - wanted.mean()
    whole = _rms(errors) / max(_rms(centred), 0.1)
    peak = _peak(name, errors, max(np.abs(centred).max(), 0.1))
    return {
        Measure(name, "whole"): Distance(float(whole), f"'{name}', as log-probabilities"),
        Measure(name, "peak"): Distance(peak.error, f"{peak.place}, as log-probabilities"),
    }


def _peak(name: str, errors: np.ndarray, scale: float) -> Distance:
    sizes = np.abs(errors)
    index = ", ".join(map(str, np.unravel_index(sizes.argmax(), sizes.shape)))
    return Distance(float(sizes.max() / scale), f"'{name}'[{index}]")


def _of_channels(name: str, errors: np.ndarray, wanted: np.ndarray, floor: float) -> list[Distance]:
    """The worst channel along each axis, on its own scale, so that a detector's boxes do not hide its scores."""
    scale, worst = _rms(wanted) or 1, []
    for axis, length in enumerate(wanted.shape):
        # A very long axis holds positions, and among so many some are bound to be small beside the noise.
        if length > 1 and wanted.size // length >= max(MIN_CHANNEL_SIZE, length / 4):
            others = tuple(other for other in range(wanted.ndim) if other != axis)
            own = np.maximum(_rms(wanted, others), floor * scale)
            # What a ReLU leaves of a channel can be tiny beside the rounding errors that went into it.
            own = np.where((wanted == 0).any(others), np.maximum(own, scale), own)
            relative = _rms(errors, others) / own
            worst.append(Distance(float(relative.max()), f"'{name}', channel {relative.argmax()} of axis {axis}"))
    return worst


def _rms(values: np.ndarray, axes: tuple[int, ...] | None = None) -> Any:
    return np.sqrt(np.mean(values * values, axes))


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == values.round()).all())
