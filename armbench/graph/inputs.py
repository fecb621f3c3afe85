"""The values that a model is run on: generated, or from a user's array or picture."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from armbench.graph.model import INPUT_SEED, InputSpec
from armbench.graph.ops import TO_NHWC, same_shape
from armbench.pipeline.inputs import from_pixels, picture_shape
from armbench.support.errors import UsageError
from armbench.support.files import text_hash

_CHANNELS = (1, 3, 4)
_SHAPES_ACROSS, _CONTRAST, _GRAIN = (4, 12), 4, 32  # the grain is in levels, and keeps neighbours from tying


def default_inputs(specs: Mapping[str, InputSpec], seed: int = INPUT_SEED) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    return {name: spec.default(spec) if spec.default else _generated(spec, random) for name, spec in specs.items()}


def with_defaults(given: Mapping[str, np.ndarray], specs: Mapping[str, InputSpec]) -> dict[str, np.ndarray]:
    """A value for every input, in the model's order."""
    arrays = given if given.keys() == specs.keys() else {**default_inputs(specs), **given}
    return {name: arrays[name] for name in specs}


def _generated(spec: InputSpec, random: np.random.Generator) -> np.ndarray:
    dtype = np.dtype(spec.dtype)
    if spec.states_values and len(spec.shape) == 4:
        return from_pixels(made_up_pictures(spec, random), spec)
    if len(spec.shape) == 4 and (dtype.kind == "f" or dtype == np.uint8):
        pixels = made_up_pictures(spec, random)
        return np.ascontiguousarray(from_pixels(pixels / np.float32(255) if dtype.kind == "f" else pixels, spec))
    if dtype.kind == "f":
        return np.asarray(random.random(spec.shape, np.float32), dtype)
    if dtype.kind in "iu" and dtype.itemsize == 1:
        return np.asarray(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, spec.shape, endpoint=True), dtype)
    # Wider integers are token ids, segments or masks: 0 and 1 are valid as each, and a mask needs a 1 in every row.
    flags = np.asarray(random.integers(0, 2, spec.shape), dtype)
    np.atleast_1d(flags)[..., :1] = 1
    return flags


def made_up_pictures(spec: InputSpec, random: np.random.Generator) -> np.ndarray:
    """Pixels (N, H, W, C): bright and dark shapes with sharp edges, and a grain.

    White noise alone barely excites a trained network, so it hides overflow, and gives int8 far too narrow ranges.
    """
    height, width, channels = picture_shape(spec)
    cells, planes = int(random.integers(*_SHAPES_ACROSS)), (spec.shape[0], channels)
    coarse = random.standard_normal((*planes, cells, cells), np.float32) - random.random((*planes, 1, 1), np.float32)
    shapes = np.clip(_CONTRAST * (_stretch(cells, height) @ coarse @ _stretch(cells, width).T), 0, 1)
    grain = random.integers(0, _GRAIN, shapes.shape, np.uint8)
    return ((shapes * (256 - _GRAIN)).astype(np.uint8) + grain).transpose(TO_NHWC)


def _stretch(cells: int, length: int) -> np.ndarray:
    """The matrix that interpolates so many values to another length."""
    return np.maximum(1 - np.abs(np.linspace(0, cells - 1, length)[:, None] - np.arange(cells)), 0).astype(np.float32)


def has_channels_last(shape: Sequence[int], usually: bool = False) -> bool:
    """No file records a picture's layout, so the place of its few channels must show it."""
    if len(shape) != 4:
        return False
    first, last = shape[1] in _CHANNELS, shape[3] in _CHANNELS
    return usually if first == last else last


def from_array(array: np.ndarray, spec: InputSpec, source: object) -> np.ndarray:
    if not same_shape(array.shape, spec.shape):
        raise UsageError(f"{source} has shape {array.shape}, but the model's input is {spec.shape}")
    if not np.isfinite(array).all():
        raise UsageError(f"{source} holds NaN or infinite values")
    values = np.array(array, spec.dtype).reshape(spec.shape)
    if values.dtype.kind != "f" and not np.array_equal(values.ravel(), array.ravel()):
        raise UsageError(f"{source} holds {array.dtype} values that do not fit the model's {spec.dtype} input")
    return values


def arrays_hash(arrays: Mapping[str, np.ndarray]) -> str:
    digests = [(name, x.dtype.str, x.shape, hashlib.sha256(x.tobytes()).hexdigest()) for name, x in arrays.items()]
    return text_hash(digests)
