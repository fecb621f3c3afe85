"""How far one answer is from another, measured in several ways so that no kind of fault is diluted."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from armbench.graph.ops import Shape
from armbench.graph.reference import Arrays

MIN_CHANNEL_SIZE = 32  # fewer values say too little about a channel's scale
SIGMOID_FLOOR = 2.0**-23  # a runtime's sigmoid is right only to one step of the number 1, and gives 0 below that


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


def worst_lost_channel(name: str, got: np.ndarray, wanted: np.ndarray, scales: Scales) -> Distance:
    """As the channel measure, but a channel of probabilities may also be near as logarithms.

    Far down a sigmoid's tail, a small error in a logit multiplies a score that is still nothing. Logarithms in turn
    hide the loss of the few high scores, so the probabilities must also keep their size, taken together.
    """
    got, wanted = _where_finite(got, wanted)
    log_got, log_wanted = (np.log(p.clip(0) + SIGMOID_FLOOR) for p in (got, wanted))
    worst = []
    for axis, others, relative in _channel_errors(got - wanted, wanted, scales.channel_floor):
        are_probabilities = ((wanted > 0) & (wanted <= 1)).all(others)
        if are_probabilities.any():
            kept, whole = (_rms(x.compress(are_probabilities, axis)) for x in (got, wanted))
            worst.append(Distance(float(1 - kept / whole), f"'{name}', the size of its probabilities"))
            as_logs = _rms(log_got - log_wanted, others) / np.maximum(_rms(log_wanted, others), 0.1)
            relative = np.where(are_probabilities, np.minimum(relative, as_logs), relative)
        worst.append(_worst_channel(name, axis, relative))
    return max(worst)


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


def _where_finite(got: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    finite = np.isfinite(wanted)
    return np.where(finite, got, 0).astype(float), np.where(finite, wanted, 0).astype(float)


def _of_one_output(name: str, got: np.ndarray, wanted: np.ndarray, scales: Scales) -> dict[Measure, Distance]:
    got, wanted = _where_finite(got, wanted)
    if name in scales.softmax:
        return _of_probabilities(name, got, wanted, scales)
    if wanted.any() and _is_whole(got) and _is_whole(wanted):  # class 7 is no nearer to class 8 than to class 80
        return {Measure(name, "labels"): Distance(float(np.mean(got != wanted)), f"'{name}', as labels")}
    errors = got - wanted
    found = {
        Measure(name, "whole"): Distance(float(_rms(errors) / (_rms(wanted) or 1)), f"'{name}'"),
        Measure(name, "peak"): _peak(name, errors, np.abs(wanted).max() or 1),
    }
    if channels := list(_channel_errors(errors, wanted, scales.channel_floor)):
        found[Measure(name, "channel")] = max(_worst_channel(name, axis, relative) for axis, _, relative in channels)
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


def _channel_errors(errors: np.ndarray, wanted: np.ndarray, floor: float) -> Iterator[tuple[int, Shape, np.ndarray]]:
    """Each axis, the others, and its channels' errors on their own scales, so that boxes do not hide scores."""
    scale = _rms(wanted) or 1
    for axis, length in enumerate(wanted.shape):
        # A very long axis holds positions, and among so many some are bound to be small beside the noise.
        if length > 1 and wanted.size // length >= max(MIN_CHANNEL_SIZE, length / 4):
            others = tuple(other for other in range(wanted.ndim) if other != axis)
            own = np.maximum(_rms(wanted, others), floor * scale)
            # What a ReLU leaves of a channel can be tiny beside the rounding errors that went into it.
            own = np.where((wanted == 0).any(others), np.maximum(own, scale), own)
            yield axis, others, _rms(errors, others) / own


def _worst_channel(name: str, axis: int, errors: np.ndarray) -> Distance:
    return Distance(float(errors.max()), f"'{name}', channel {errors.argmax()} of axis {axis}")


def _rms(values: np.ndarray, axes: tuple[int, ...] | None = None) -> Any:
    return np.sqrt(np.mean(values * values, axes))


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == values.round()).all())
