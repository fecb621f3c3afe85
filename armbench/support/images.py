"""From a picture to a network's input."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field, replace
from typing import IO, TYPE_CHECKING

import numpy as np

from armbench.support import label_tables
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, read_text, reading

if TYPE_CHECKING:
    from PIL import Image

INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "lanczos")
# A large picture is first shrunk cheaply, to no less than this many times the size that is needed.
DRAFT_MARGIN = 1.4
REDUCING_GAP = 2.0


@dataclass(frozen=True)
class Preprocessing:
    """Crop the centre, resize, then (pixel * scale - mean) / std, with pixels in 0..255.

    `crop_ratio` is the share of the picture's shorter side that is kept. `mean` and `std` have one value or one for
    each channel, in the network's channel order. `mean_image` (H, W, C) is subtracted as well.
    """

    bgr: bool = False
    scale: float = 1.0
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    crop_ratio: float = 1.0
    interpolation: str = "bilinear"
    mean_image: np.ndarray | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not 0 < self.crop_ratio <= 1:
            raise UsageError(f"the crop ratio must be above 0 and at most 1, not {self.crop_ratio}")
        if self.interpolation not in INTERPOLATIONS:
            raise UsageError(f"interpolation '{self.interpolation}' is not one of {', '.join(INTERPOLATIONS)}")
        if not np.all(self.std):
            raise UsageError("the standard deviation must not be zero")

    def normalise(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels (..., H, W, C) in RGB order to the network's values, in the same layout."""
        channels = pixels.shape[-1]
        if not {len(self.mean), len(self.std)} <= {1, channels}:
            raise UsageError(f"mean {self.mean} and std {self.std} do not fit an input of {channels} channel(s)")
        if self.mean_image is not None and self.mean_image.shape != pixels.shape[-3:]:
            raise UsageError(f"the mean image is {self.mean_image.shape}, but the input is {pixels.shape[-3:]}")
        values = (pixels[..., ::-1] if self.bgr else pixels).astype(np.float32, order="C")
        row = np.ones(pixels.shape[-2:], np.float32)  # NumPy is far quicker over whole rows than over triples
        values *= np.float32(self.scale)
        values -= row * np.array(self.mean, np.float32)
        if self.mean_image is not None:
            values -= self.mean_image
        values /= row * np.array(self.std, np.float32)
        return values


@dataclass(frozen=True)
class Jitter:
    """Random crops and flips for training, drawn anew for each picture.

    `crop_ratios` (a range) and `interpolations` (a choice) take the place of the preprocessing's own when given.
    """

    random: np.random.Generator
    crop_ratios: tuple[float, float] | None = None
    random_place: bool = True
    flip: bool = True
    interpolations: tuple[str, ...] = ()

    def vary(self, preprocessing: Preprocessing) -> Preprocessing:
        if self.crop_ratios:
            preprocessing = replace(preprocessing, crop_ratio=self.random.uniform(*self.crop_ratios))
        if self.interpolations:
            preprocessing = replace(preprocessing, interpolation=str(self.random.choice(self.interpolations)))
        return preprocessing


def read_pixels(
    source: PathLike | IO[bytes],
    name: str,
    shape: tuple[int, int, int],
    preprocessing: Preprocessing,
    jitter: Jitter | None = None,
) -> np.ndarray:
    """A picture of any mode and EXIF rotation as upright 8-bit pixels of `shape` (H, W, C), grey or RGB."""
    if shape[2] not in (1, 3):
        raise UsageError(f"cannot give {name} to an input of {shape[2]} channels: a picture has 1 or 3")
    ratio = jitter.crop_ratios[0] if jitter and jitter.crop_ratios else preprocessing.crop_ratio
    image = open_picture(source, name, least_side=math.ceil(DRAFT_MARGIN * max(shape[:2]) / ratio))
    return fit(image, shape, preprocessing, jitter)


def open_picture(source: PathLike | IO[bytes], name: str, least_side: int | None = None) -> Image.Image:
    """Decode a picture, upright. A JPEG is decoded at a half, a quarter or an eighth if `least_side` allows."""
    from PIL import Image, ImageOps

    with reading(name):
        try:
            with Image.open(source) as image:
                if least_side:
                    image.draft(None, (least_side, least_side))
                image.load()
                ImageOps.exif_transpose(image, in_place=True)
        except Image.UnidentifiedImageError:
            raise UsageError(f"cannot read {name}: it is not a picture") from None
        except (ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise UsageError(f"cannot read {name}: {error}") from None
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        return Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    return image.convert("RGBA") if image.mode == "P" else image


def fit(
    image: Image.Image, shape: tuple[int, int, int], preprocessing: Preprocessing, jitter: Jitter | None = None
) -> np.ndarray:
    """Crop and resize to 8-bit pixels of `shape` (H, W, C), grey or RGB."""
    from PIL import Image

    height, width, channels = shape
    mode = "L" if channels == 1 else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    if jitter:
        preprocessing = jitter.vary(preprocessing)
    zoom = min(image.width / width, image.height / height) * preprocessing.crop_ratio
    across, down = max(int(width * zoom + 1e-6), 1), max(int(height * zoom + 1e-6), 1)
    spare = (image.width - across, image.height - down)
    left, top = (int(jitter.random.integers(n + 1)) if jitter and jitter.random_place else n // 2 for n in spare)
    method = Image.Resampling[preprocessing.interpolation.upper()]
    image = image.resize((width, height), method, (left, top, left + across, top + down), reducing_gap=REDUCING_GAP)
    pixels = np.asarray(image).reshape(shape)
    return pixels[:, ::-1] if jitter and jitter.flip and jitter.random.random() < 0.5 else pixels


def read_labels(path: PathLike) -> list[str]:
    """One label a line, or a table. A blank line could be a nameless class or a slip, so it is refused."""
    labels = [line.strip() for line in read_text(path).strip().splitlines()]
    if os.fspath(path).lower().endswith(label_tables.SUFFIXES):
        labels = label_tables.names_in_table(labels, path)
    if not labels:
        raise UsageError(f"{path} holds no labels")
    if "" in labels:
        raise UsageError(f"{path}: there is a blank line after '{labels[labels.index('') - 1]}'; each line is a class")
    return labels


def top_classes(output: np.ndarray, count: int, labels_path: PathLike | None) -> list[tuple[int, float, str | None]]:
    """The first sample's highest scores, as (class, score, label)."""
    scores = np.atleast_2d(output)[0].ravel().astype(float)
    labels: list[str | None] = [*read_labels(labels_path)] if labels_path else [None] * len(scores)
    if (len(labels), len(scores)) == (1000, 1001):  # TensorFlow's ImageNet models put a background class first
        labels.insert(0, "background")
    if len(labels) != len(scores):
        raise UsageError(f"{labels_path} has {len(labels)} labels, but the model has {len(scores)} classes")
    return [(int(i), float(scores[i]), labels[i]) for i in np.argsort(-scores, kind="stable")[:count]]
