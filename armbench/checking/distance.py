"""How far one answer is from another. Each kind of output has one distance: 0 for the same, and about 1 for lost."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from armbench.graph.outputs import Output
from armbench.graph.reference import Arrays
from armbench.graph.units import hidden_part

Outputs = Mapping[str, Output]

RESOLUTION = 2.0**-23  # of f32. What is smaller than this share of a tensor's size counts as that large
STEP_SLACK = 1.001  # a step of an integer tensor is itself rounded, once it is a float
LEAST_SPREAD = 0.1  # of log-probabilities, so that classes which are all alike magnify no error
ROW_REACH = 0.1  # of each column's size. A row that is further from every other has no partner
MOST_ROWS = 3000  # each is tried against every other, so more are compared in their order


class Distance(NamedTuple):
    """`choices` counts the labels or rows in it, each of which a near tie may rightly change."""

    error: float
    place: str
    choices: int = 0


def distances(actual: Arrays, expected: Arrays, outputs: Outputs, floor: float) -> dict[str, Distance]:
    """For each part of the answer, by a name that depends only on `expected`. Probabilities below `floor` are alike."""
    if missing := [name for name in expected if name not in actual]:
        return {missing[0]: Distance(math.inf, f"'{missing[0]}', which is missing")}
    found, tables = dict[str, Distance](), defaultdict(list)
    for name, wanted in expected.items():
        output = _output(name, wanted, outputs)
        if output.kind == "rows":
            tables[_row_count(wanted)].append(name)
        elif output.kind != "count":
            found |= dict(_of_one(name, actual[name], wanted, output, floor))
    for names in tables.values():
        found[names[0]] = _of_rows(names, actual, expected, outputs)
    return found


def shows_little(expected: Arrays, outputs: Outputs, floor: float) -> bool:
    """Whether the answer is all zeros, NaN or saturated, so that most faults would not change it."""
    if _filled(expected, outputs) == 0:
        return True
    for name, values in expected.items():
        output = _output(name, values, outputs)
        least = _floor(output, floor) if output.kind == "probabilities" else 0
        is_telling = np.isfinite(values) & (np.abs(values) > least) & (np.abs(np.float32(values) - 1.0) > least)
        if output.kind == "labels" or is_telling.any():
            return False
    return True


def _output(name: str, values: np.ndarray, outputs: Outputs) -> Output:
    """Where no operator has said, the tensor's type does. Bytes are a picture's levels."""
    holds_labels = values.dtype.kind == "b" or (values.dtype.kind in "iu" and values.dtype.itemsize > 1)
    return outputs.get(name) or Output("labels" if holds_labels else "values")


def _floor(output: Output, floor: float) -> float:
    return max(floor, output.step)


def _of_one(
    name: str, got: np.ndarray, wanted: np.ndarray, output: Output, floor: float
) -> Iterator[tuple[str, Distance]]:
    if problem := _misfit(got, wanted):
        yield name, Distance(math.inf, f"'{name}', which {problem}")
        return
    got, wanted = (np.where(np.isfinite(wanted), x, 0).astype(float) for x in (got, wanted))
    if output.kind == "labels":  # class 7 is no nearer to class 8 than to class 80
        yield name, Distance(int((got != wanted).sum()) / max(got.size, 1), f"'{name}', as labels", got.size)
        return
    step = _floor(output, floor) if output.kind == "probabilities" else output.step
    if step:  # the last rounding may fall either way, however little went into it
        got = np.where(np.abs(got - wanted) <= STEP_SLACK * step, wanted, got)
    if output.kind == "probabilities":
        yield name, _of_probabilities(name, got, wanted, step)
        return
    errors, whole = got - wanted, _size(wanted) or 1
    yield name, Distance(_size(errors) / whole, _place(name, errors))
    if (part := hidden_part(wanted, output)) is not None:
        errors, size = errors * part, max(_size(wanted * part), RESOLUTION * whole, output.step)
        yield f"{name}'s hidden part", Distance(_size(errors) / size, f"{_place(name, errors)}, among its small values")


def _misfit(got: np.ndarray, wanted: np.ndarray) -> str | None:
    if got.shape != wanted.shape:
        return f"is {got.shape}, not {wanted.shape}"
    finite = np.isfinite(wanted)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
        return "has NaN or infinite values where the reference has not, or the reverse"
    return None


def _size(values: np.ndarray) -> float:
    """By fourth powers. One wrong value stands out among thousands, and unlike the peak it is steady under noise."""
    peak = float(np.abs(values).max(initial=0))
    return peak and peak * float(np.mean(np.square(np.square(values / peak)))) ** 0.25


def _place(name: str, errors: np.ndarray) -> str:
    index = np.unravel_index(np.abs(errors).argmax(), errors.shape) if errors.size else ()
    return f"'{name}'[{', '.join(map(str, index))}]"


def _of_probabilities(name: str, got: np.ndarray, wanted: np.ndarray, floor: float) -> Distance:
    """As logarithms, since a softmax hides faults: a logit can move by 1 while no probability moves by 1e-4."""
    got, wanted = (np.log(np.maximum(np.abs(p), floor)) - (p < 0) for p in (got, wanted))
    errors, spread = got - wanted, max(_size(wanted - wanted.mean()), LEAST_SPREAD)
    return Distance(_size(errors) / spread, f"{_place(name, errors)}, as log-probabilities")


def _row_count(values: np.ndarray) -> int:
    """Rows lie along the first axis that is longer than 1."""
    return next((length for length in values.shape if length != 1), 1)


def _filled(answer: Arrays, outputs: Outputs) -> int | None:
    """The rows after these hold whatever was in the memory."""
    counts = [values for name, values in answer.items() if outputs.get(name, Output()).kind == "count"]
    return int(np.nan_to_num(counts[0]).max().clip(0, MOST_ROWS)) if counts else None


def _of_rows(names: list[str], actual: Arrays, expected: Arrays, outputs: Outputs) -> Distance:
    """In any order. It is the mean gap to each row's nearest partner, where a row without one counts as 1."""
    place, count = f"the rows of {', '.join(map(repr, names))}", _row_count(expected[names[0]])
    widths = [expected[name].size // count if count else math.prod(expected[name].shape[1:]) or 1 for name in names]
    lengths = {actual[name].size / width for name, width in zip(names, widths, strict=True)}
    if len(lengths) > 1 or not lengths.pop().is_integer():
        return Distance(math.inf, f"{place}, which have another shape")

    def table(answer: Arrays) -> np.ndarray:
        columns = [answer[name].reshape(-1, width) for name, width in zip(names, widths, strict=True)]
        return np.nan_to_num(np.hstack(columns)[: _filled(answer, outputs)].astype(float))

    got, wanted = table(actual), table(expected)
    sizes = np.abs(wanted).max(0, initial=0) + RESOLUTION
    gaps = np.ones(max(len(got), len(wanted)))
    gaps[: len(wanted)] = list(_gaps(got / sizes, wanted / sizes))
    return Distance(float(gaps.mean()) if len(gaps) else 0, place, len(gaps))


def _gaps(got: np.ndarray, wanted: np.ndarray) -> Iterator[float]:
    is_free = np.ones(len(got), bool)
    for number, row in enumerate(wanted):
        tried = np.flatnonzero(is_free) if len(wanted) <= MOST_ROWS else np.arange(len(got))[number : number + 1]
        gaps = np.abs(got[tried] - row).max(1)
        if len(gaps) and gaps.min() <= ROW_REACH:
            is_free[tried[gaps.argmin()]] = False
            yield gaps.min()
        else:
            yield 1
