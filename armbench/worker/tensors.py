"""What the adapters share about arrays."""

from __future__ import annotations

from typing import Any, Iterable

import numpy as np

_ROUND_BITS = 6  # a number with no more significant bits than this is a round one
_TYPE_NAMES = {"float": "f32", "float32": "f32", "float16": "f16", "uint8": "int8"}


def precision_of(element_types: Iterable[str]) -> str | None:
    """`config.precision`, from the types that the heavy operators read, in NumPy's or ONNX's names."""
    names = {_TYPE_NAMES.get(name, name) for name in element_types}
    return " and ".join(sorted(names, reverse=True)) or None


def quantised(values: np.ndarray, dtype: Any, scale: float, zero_point: int) -> np.ndarray:
    """Real values in a tensor's own type. A scale of 0 means that the tensor is not quantised."""
    if scale and values.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
        values = np.clip(np.round(values / scale) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(values, dtype, order="C")


def real(values: np.ndarray, scale: float, zero_point: int) -> np.ndarray:
    if scale and values.dtype.kind in "iu":
        return (values.astype(np.float32) - zero_point) * np.float32(scale)
    return values


def precision_beside_f32(outputs: dict[str, np.ndarray], in_f32: dict[str, np.ndarray]) -> str:
    """For a runtime that does not say whether it computed in FP16, but can be told not to, and so gave `in_f32`."""
    if all(np.array_equal(values, in_f32[name], equal_nan=True) for name, values in outputs.items()):
        return "f32"
    return "f32 and f16" if precision_of_half(outputs.values()) == "f32" else "f16"


def precision_of_half(outputs: Iterable[np.ndarray]) -> str | None:
    """That of the last layers, which is FP16 only if every output fits FP16 exactly.

    Labels, and round numbers such as saturation gives, fit it either way and so tell nothing.
    """
    telling = False
    for values in outputs:
        if values.dtype.kind != "f":
            continue
        values = values[np.isfinite(values) & (values != np.round(values))]
        with np.errstate(over="ignore"):
            if (values.astype(np.float16) != values).any():
                return "f32"
        fractions, _ = np.frexp(values)
        telling = telling or bool((fractions * 2**_ROUND_BITS % 1).any())
    return "f16" if telling else None
