"""Holds a program's arrays to a bundle's manifest. Several runtimes would take a wrong one, and answer wrongly."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from armbench.support.errors import UsageError


def checked_inputs(arrays: Mapping[str, Any], tensors: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """`tensors` are the manifest's inputs."""
    if not isinstance(arrays, Mapping) or arrays.keys() != tensors.keys():
        given = ", ".join(map(repr, arrays)) if isinstance(arrays, Mapping) else type(arrays).__name__
        raise UsageError(f"the model takes a dict with {', '.join(map(repr, tensors))}, but got {given or 'none'}")
    return {name: _checked(name, np.asarray(arrays[name]), tensor) for name, tensor in tensors.items()}


def _checked(name: str, values: np.ndarray, tensor: Mapping[str, Any]) -> np.ndarray:
    if list(values.shape) != tensor["shape"]:
        order = f", in the order {tensor['layout']}" if "layout" in tensor else ""
        raise UsageError(f"'{name}' must have the shape {tuple(tensor['shape'])}{order}, and not {values.shape}")
    if "grid" in tensor:
        values = _real(name, values, **tensor["grid"])
    wanted = np.dtype(tensor["dtype"])
    if values.dtype.kind not in "biuf" or (wanted.kind != "f" and (values.astype(wanted) != values).any()):
        raise UsageError(f"'{name}' takes {wanted}, which cannot hold these values of {values.dtype}")
    return np.asarray(values, wanted, order="C")


def _real(name: str, values: np.ndarray, dtype: str, scale: float, zero_point: int) -> np.ndarray:
    """A quantised input takes real values, or its own integers. Those would be quantised again if they were floats."""
    if values.dtype == dtype:
        return (values.astype(np.float32) - zero_point) * np.float32(scale)
    low, high = ((step - zero_point) * scale for step in (np.iinfo(dtype).min, np.iinfo(dtype).max))
    least, most = values.min(initial=0), values.max(initial=0)
    if (least < 2 * low - high or most > 2 * high - low) and (values == values.round()).all():
        problem = f"'{name}' takes real values from {low:.3g} to {high:.3g}, or its steps as {dtype}"
        raise UsageError(f"{problem}, but got whole numbers from {least:g} to {most:g} as {values.dtype}")
    return values
