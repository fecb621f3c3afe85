"""From a picture to a network's input."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import IO

import numpy as np

from armbench.errors import UsageError
from armbench.files import PathLike, read_text, reading

INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "lanczos")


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
        values = (pixels[..., ::-1] if self.bgr else pixels) * np.float32(self.scale) - np.float32(self.mean)
        if self.mean_image is not None:
            if self.mean_image.shape != pixels.shape[-3:]:
                raise UsageError(f"the mean image is {self.mean_image.shape}, but the input is {pixels.shape[-3:]}")
            values -= self.mean_image
        return (values / np.float32(self.std)).astype(np.float32, copy=False)


def read_pixels(
    source: PathLike | IO[bytes], name: str, shape: tuple[int, int, int], preprocessing: Preprocessing
) -> np.ndarray:
    """A picture of any mode and EXIF rotation as upright 8-bit pixels of `shape` (H, W, C), grey or RGB."""
    from PIL import Image, ImageOps

    height, width, channels = shape
    if channels not in (1, 3):
        raise UsageError(f"cannot give {name} to an input of {channels} channels: a picture has 1 or 3")
    with reading(name):
        try:
            with Image.open(source) as opened:
                image: Image.Image = ImageOps.exif_transpose(opened)
        except Image.UnidentifiedImageError:
            raise UsageError(f"cannot read {name}: it is not a picture") from None
        except (ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise UsageError(f"cannot read {name}: {error}") from None
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.mode == "P":
        image = image.convert("RGBA")
    image = image.convert("L" if channels == 1 else "RGB")
    zoom = min(image.width / width, image.height / height) * preprocessing.crop_ratio
    across, down = max(int(width * zoom + 1e-6), 1), max(int(height * zoom + 1e-6), 1)
    left, top = (image.width - across) // 2, (image.height - down) // 2
    method = Image.Resampling[preprocessing.interpolation.upper()]
    return np.asarray(image.resize((width, height), method, (left, top, left + across, top + down))).reshape(shape)


def read_labels(path: PathLike) -> list[str]:
    """One label a line. A blank line between labels could be a nameless class or a slip, so it is refused."""
    labels = [line.strip() for line in read_text(path).strip().splitlines()]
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
