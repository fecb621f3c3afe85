"""The samples that set int8's ranges."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from armbench.datasets.named import NamedSamples, names_later_inputs
from armbench.datasets.opening import open_dataset
from armbench.graph.inputs import arrays_hash, default_inputs, from_pixels, picture_shape
from armbench.graph.model import InputSpec, Model
from armbench.graph.ops import TO_NHWC
from armbench.graph.reference import Arrays
from armbench.support.files import text_hash

CALIBRATION_SAMPLES = 128
GENERATED_SAMPLES = 32


class Calibration:
    """Batches that are read as they are iterated, so that they take no memory while the model is timed.

    They come from the dataset at `path`, or are generated. A dataset feeds the first input, unless it is a .npz whose
    arrays have the names of others. `given` is the model's input, which fills in the rest.
    """

    def __init__(self, model: Model, path: str | None, given: Arrays) -> None:
        self._model, self._given = model, given
        self._named = NamedSamples(path, model) if path and names_later_inputs(path, model) else None
        self._dataset = open_dataset(path, labelled=False) if path and not self._named else None

    def __iter__(self) -> Iterator[Arrays]:
        if self._named:
            return ({**self._given, **arrays} for arrays in self._named.batches(self._spread(self._named.count)))
        return self._generated() if self._dataset is None else self._read()

    @property
    def batches(self) -> int:
        if source := self._named or self._dataset:
            return len(self._spread(source.count if isinstance(source, NamedSamples) else len(source)))
        return math.ceil(GENERATED_SAMPLES / self._model.batch) + 1

    def some(self, samples: int) -> list[Arrays]:
        """Batches from all over the set, enough to hold that many samples if it has them."""
        wanted = set(np.linspace(0, self.batches - 1, math.ceil(samples / self._model.batch)).round())
        return [batch for index, batch in enumerate(self) if index in wanted]

    @property
    def feeds(self) -> frozenset[str]:
        """The inputs whose samples are the user's."""
        if self._named:
            return frozenset(self._named.shapes)
        return frozenset(() if self._dataset is None else [self._model.first_input[0]])

    @property
    def holds_pictures(self) -> bool:
        return self._dataset is not None and self._dataset.holds_pictures

    @cached_property
    def hash(self) -> str:
        return text_hash([arrays_hash(arrays) for arrays in self])

    def _spread(self, count: int) -> np.ndarray:
        """The samples of each batch. They are spread over the dataset, since one is often sorted by class."""
        batch = self._model.batch
        batches = math.ceil(min(count, CALIBRATION_SAMPLES) / batch)
        return np.linspace(0, count - 1, batches * batch).round().astype(int).reshape(batches, batch)

    def _read(self) -> Iterator[Arrays]:
        assert self._dataset is not None
        name, spec = self._model.first_input
        for indices in self._spread(len(self._dataset)):
            yield {**self._given, name: self._dataset.load(indices, spec)}

    def _generated(self) -> Iterator[Arrays]:
        specs = self._model.inputs
        for seed in range(math.ceil(GENERATED_SAMPLES / self._model.batch)):
            pictures = {name: _blots(spec, seed) for name, spec in specs.items() if _takes_pictures(spec)}
            yield default_inputs(specs, seed) | pictures
        yield self._given


def _takes_pictures(spec: InputSpec) -> bool:
    return len(spec.shape) == 4 and spec.dtype == "float32" and not spec.default


def _blots(spec: InputSpec, seed: int) -> np.ndarray:
    """Sharp shapes of many sizes. White noise barely excites a trained network, which gives ranges far too narrow."""
    from PIL import Image

    random, (height, width, channels) = np.random.default_rng(seed), picture_shape(spec)
    planes = []
    for cells in random.integers(4, 12, spec.shape[0] * channels):
        coarse = Image.fromarray(random.standard_normal((cells, cells), np.float32))
        smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
        planes.append(np.clip(3 * (smooth - random.uniform(0, 0.8)), 0, 1))
    pictures = np.reshape(planes, (-1, channels, height, width)).transpose(TO_NHWC)
    return from_pixels(pictures * (255 if spec.preprocessing else 1), spec)
