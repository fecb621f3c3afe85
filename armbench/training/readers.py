"""A recipe's reader block, on the datasets that `eval` reads."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from armbench.datasets.cntk_text import TextStream, read_streams
from armbench.datasets.opening import open_dataset
from armbench.formats.cntk.config import Block
from armbench.formats.cntk.mean_file import read_mean_image
from armbench.formats.trained.saved_model import SavedModel
from armbench.graph.model import InputSpec
from armbench.graph.ops import TO_NHWC
from armbench.pipeline.inputs import from_pixels, picture_shape
from armbench.pipeline.preprocessing import Jitter, Preprocessing
from armbench.support.errors import UsageError

_INTERPOLATIONS = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic", "lanczos": "lanczos"}
_TUNING = ("traceLevel", "verbosity", "keepDataInMemory", "chunkSizeInBytes", "randomizationWindow", "prefetch")


class Reader(ABC):
    """An endless stream of samples. Each one, jitter included, depends only on the seed and its position."""

    count: int

    def __init__(self, block: Block) -> None:
        self.place = block.place
        order = block.text("randomize", "auto").lower()
        self._shuffled = order == "auto" or (order != "none" and block.flag("randomize", True))
        self._seed = block.integer("randomizationSeed", 0)
        self.specs: dict[str, InputSpec] = {}
        block.ignore(*_TUNING)

    def bind(self, model: SavedModel) -> None:
        """Fit the streams to a network's inputs, and set `specs` to what those inputs then expect."""
        network = model.at(1)
        self.specs = {name: replace(model.specs[name], shape=node.shape) for name, node in network.inputs.items()}
        self._bind([name for name, node in network.inputs.items() if node is network.criteria[0].target])

    def load(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        passes, indices = np.divmod(positions, self.count)
        if self._shuffled:
            indices = np.array([_order(self.count, self._seed + p)[i] for p, i in zip(passes, indices, strict=True)])
        return self._load(indices, positions)

    @abstractmethod
    def _bind(self, label_inputs: list[str]) -> None: ...

    @abstractmethod
    def _load(self, indices: np.ndarray, positions: np.ndarray) -> dict[str, np.ndarray]: ...

    def _paired(self, streams: Iterable[str]) -> dict[str, str]:
        """The stream of each input: the one of its name, or else the only one that is left."""
        spare = {name.lower(): name for name in streams}
        names = ", ".join(spare.values())
        paired = {name: spare.pop(name.lower()) for name in self.specs if name.lower() in spare}
        lacking = [name for name in self.specs if name not in paired]
        if lacking and not len(lacking) == len(spare) == 1:
            raise UsageError(f"{self.place}: the network's input {lacking[0]} is not among the reader's {names}")
        return paired | dict(zip(lacking, spare.values(), strict=False))

    def _expect_size(self, name: str, size: int) -> None:
        if size != (wanted := math.prod(self.specs[name].shape)):
            raise UsageError(f"{self.place}: the reader gives {size} values for {name}, but the network takes {wanted}")


class TextReader(Reader):
    def __init__(self, block: Block, source: Block) -> None:
        super().__init__(block)
        source.ignore("skipSequenceIds", *_TUNING)
        streams, inputs = {}, source.block("input")
        for item in inputs.items.values():
            stream = inputs.block(item.key)
            sparse = stream.choice("format", "dense", "sparse") == "sparse"
            streams[item.key] = TextStream(stream.integer("dim", low=1), sparse, stream.text("alias", "") or None)
        if not streams:
            raise source.item("input").error("lists no streams")
        self._arrays = read_streams(source.text("file"), streams)
        self.count = len(next(iter(self._arrays.values())))

    def _bind(self, label_inputs: list[str]) -> None:
        self._inputs = {name: self._arrays[stream] for name, stream in self._paired(self._arrays).items()}
        for name, array in self._inputs.items():
            self._expect_size(name, array.shape[1])

    def _load(self, indices: np.ndarray, positions: np.ndarray) -> dict[str, np.ndarray]:
        return {name: _from_planes(array[indices], self.specs[name]) for name, array in self._inputs.items()}


class DatasetReader(Reader):
    """Whatever `eval --dataset` takes, with the model's own preprocessing, and optionally random crops and flips."""

    def __init__(self, block: Block, features: Block) -> None:
        super().__init__(block)
        self._dataset = open_dataset(block.text("file"))
        self.count = len(self._dataset)
        self._random_place = features.choice("cropType", "Center", "Random") == "Random"
        self._flip = features.flag("hflip", False) if "hflip" in features.items else self._random_place
        varies = features.choice("jitterType", "None", "UniRatio") == "UniRatio"
        self._ratios: tuple[float, float] | None = None
        if item := features.find("cropRatio"):
            ratios = [item.number(word, 0, math.inf, False) for word in item.words()]
            if len(ratios) > 2 or not 0 < ratios[0] <= ratios[-1] <= 1:
                raise item.error("must be a or a:b, where 0 < a <= b <= 1")
            self._ratios = ratios[0], ratios[-1 if varies else 0]
        words = item.words() if (item := features.find("interpolations")) else []
        if item and not {word.lower() for word in words} <= _INTERPOLATIONS.keys():
            raise item.error(f"must be among {', '.join(_INTERPOLATIONS)}")
        self._interpolations = tuple(_INTERPOLATIONS[word.lower()] for word in words)

    def _bind(self, label_inputs: list[str]) -> None:
        others = [name for name in self.specs if name not in label_inputs]
        if len(others) != 1 or not label_inputs:
            inputs = ", ".join(self.specs)
            raise UsageError(f"{self.place}: this reader feeds one input and its labels, but the network has {inputs}")
        self._features, self._labels = others[0], label_inputs[0]
        assert self._dataset.labels is not None
        self._classes = self._dataset.labels
        limit = max(math.prod(self.specs[self._labels].shape), 2)
        if self._classes[worst := int(self._classes.argmax())] >= limit:
            where = self._dataset.origin(worst)
            raise UsageError(f"{where} has the label {self._classes[worst]}, but the network has {limit} classes")

    def _load(self, indices: np.ndarray, positions: np.ndarray) -> dict[str, np.ndarray]:
        spec, label_shape = self.specs[self._features], self.specs[self._labels].shape[1:]
        if self._random_place or self._flip or self._ratios or self._interpolations:
            samples = [self._dataset.load([i], spec, self._jitter(p)) for i, p in zip(indices, positions, strict=True)]
            features = np.concatenate(samples)
        else:
            features = self._dataset.load(indices, spec)
        width, classes = math.prod(label_shape), self._classes[indices, None]
        labels = classes == np.arange(width) if width > 1 else classes
        return {self._features: features, self._labels: labels.astype(np.float32).reshape(-1, *label_shape)}

    def _jitter(self, position: int) -> Jitter:
        random = np.random.default_rng([self._seed, 1, position])
        return Jitter(random, self._ratios, self._random_place, self._flip, self._interpolations)


class ImageReader(DatasetReader):
    """CNTK's: BGR pixels of 0..255, less the mean file. Without one, a model that has its own scaling keeps it."""

    def __init__(self, block: Block) -> None:
        streams = [block.block(item.key) for item in block.items.values() if item.parts[0].text[0] in "[{"]
        features, labels = ([stream for stream in streams if key in stream.items] for key in ("width", "labeldim"))
        if not len(features) == len(labels) == 1:
            raise UsageError(f"{block.place}: an ImageReader needs one block with width, and one with labelDim")
        super().__init__(block, features[0])
        block.ignore("numCPUThreads")
        features[0].choice("mbFormat", "nchw")
        self._size = tuple(features[0].integer(key, low=1) for key in ("height", "width", "channels"))
        self._label_dim = labels[0].integer("labelDim", low=1)
        mean_file = features[0].text("meanFile", "")
        self._mean = read_mean_image(mean_file) if mean_file else None
        if self._mean is not None and self._mean.shape != self._size:
            raise features[0].item("meanFile").error(f"is {self._mean.shape}, but the pictures are {self._size}")
        next(self._dataset.batches(InputSpec((1, *self._size), channels_last=True)))  # names any missing picture now

    def _bind(self, label_inputs: list[str]) -> None:
        super()._bind(label_inputs)
        self._expect_size(self._labels, self._label_dim)
        spec = self.specs[self._features]
        if picture_shape(spec) != self._size:
            raise UsageError(
                f"{self.place}: the pictures are {self._size}, but the network takes {picture_shape(spec)}"
            )
        preprocessing = replace(
            spec.preprocessing if spec.preprocessing and self._mean is None else Preprocessing(bgr=True),
            crop_ratio=sum(self._ratios) / 2 if self._ratios else 1.0,
            interpolation=next(iter(self._interpolations), "bilinear"),
            mean_image=self._mean,
        )
        self.specs[self._features] = replace(spec, preprocessing=preprocessing)


def open_reader(block: Block) -> Reader:
    if block.find("deserializers"):
        source = block.block("deserializers")
        source.choice("type", "CNTKTextFormatDeserializer")
        source.ignore("module")
        return TextReader(block, source)
    block.item("readerType")
    kind = block.choice("readerType", "CNTKTextFormatReader", "ImageReader", "Dataset")
    if kind == "ImageReader":
        return ImageReader(block)
    return DatasetReader(block, block) if kind == "Dataset" else TextReader(block, block)


@lru_cache(maxsize=2)
def _order(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


def _from_planes(rows: np.ndarray, spec: InputSpec) -> np.ndarray:
    """As in `eval`, a picture's values are planes in the model's channel order, and get its preprocessing."""
    if len(spec.shape) != 4:
        return rows.reshape(-1, *spec.shape[1:])
    height, width, channels = picture_shape(spec)
    spec = replace(spec, preprocessing=replace(spec.preprocessing or Preprocessing(), bgr=False))
    return from_pixels(rows.reshape(-1, channels, height, width).transpose(TO_NHWC), spec)
