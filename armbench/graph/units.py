"""Splits a tensor whose channels are in unlike units, such as a detector's boxes in pixels and its scores."""

from __future__ import annotations

import numpy as np

from armbench.graph.outputs import Output

GAP = 16  # between the sizes of two channels. Those of one unit lie closer, and a picture has more pixels across
LEAST_VALUES = 32  # fewer say too little of a channel's size


def hidden_part(values: np.ndarray, output: Output) -> np.ndarray | None:
    """The mask of what the rest of the tensor would hide: its scores, or else its small channels."""
    if output.scored is not None and output.scored.shape == values.shape:
        return output.scored
    return _small_channels(values) if output.kind == "values" else None


def _small_channels(values: np.ndarray) -> np.ndarray | None:
    """They lie along the shortest axis."""
    long_axes = [axis for axis, length in enumerate(values.shape) if length > 1]
    axis = min(long_axes, key=lambda axis: values.shape[axis], default=None)
    if axis is None or values.size < LEAST_VALUES * values.shape[axis]:
        return None
    sizes = np.abs(values).max(tuple(other for other in range(values.ndim) if other != axis), keepdims=True)
    falling = np.sort(sizes, axis=None)[::-1]
    gaps = np.flatnonzero(falling[:-1] > GAP * falling[1:])
    return np.broadcast_to(sizes < falling[gaps[0]], values.shape) if len(gaps) else None
