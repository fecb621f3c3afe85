"""The values that a model is run on: generated, or from a user's array or picture."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

import numpy as np

from armbench.graph.model import INPUT_SEED, InputSpec
from armbench.graph.ops import TO_NCHW, same_shape
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, text_hash
from armbench.support.images import Preprocessing, read_pixels


def default_inputs(specs: Mapping[str, InputSpec], seed: int = INPUT_SEED) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    return {name: spec.default(spec) if spec.default else _generated(spec, random) for name, spec in specs.items()}


def with_defaults(given: Mapping[str, np.ndarray], specs: Mapping[str, InputSpec]) -> dict[str, np.ndarray]:
    """A value for every input, in the model's order."""
    arrays = given if given.keys() == specs.keys() else {**default_inputs(specs), **given}
    return {name: arrays[name] for name in specs}


def _generated(spec: InputSpec, random: np.random.Generator) -> np.ndarray:
    dtype = np.dtype(spec.dtype)
    if spec.preprocessing and len(spec.shape) == 4:
        return from_pixels(random.integers(0, 256, (spec.shape[0], *picture_shape(spec)), np.uint8), spec)
    if dtype.kind == "f":
        return np.asarray(random.random(spec.shape, np.float32), dtype)
    if dtype.kind in "iu" and dtype.itemsize == 1:
        return np.asarray(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, spec.shape, endpoint=True), dtype)
    # Wider integers are token ids, segments or masks: 0 and 1 are valid as each, and a mask needs a 1 in every row.
    flags = np.asarray(random.integers(0, 2, spec.shape), dtype)
    np.atleast_1d(flags)[..., :1] = 1
    return flags


def picture_shape(spec: InputSpec) -> tuple[int, int, int]:
    """The (H, W, C) of an input that takes pictures."""
    if len(spec.shape) != 4:
        raise UsageError(f"an input of shape {spec.shape} does not take pictures")
    _, a, b, c = spec.shape
    return (a, b, c) if spec.channels_last else (b, c, a)


def from_pixels(pixels: np.ndarray, spec: InputSpec) -> np.ndarray:
    """A batch of pictures (N, H, W, C), preprocessed and in the input's layout."""
    values = (spec.preprocessing or Preprocessing()).normalise(pixels).astype(spec.dtype, copy=False)
    return values if spec.channels_last else values.transpose(TO_NCHW)


def from_image(path: PathLike, spec: InputSpec) -> np.ndarray:
    """One picture, repeated to fill the batch."""
    pixels = read_pixels(path, str(path), picture_shape(spec), spec.preprocessing or Preprocessing())
    return from_pixels(np.broadcast_to(pixels, (spec.shape[0], *pixels.shape)), spec)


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
