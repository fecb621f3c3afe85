"""Pictures with a PNG mask each, which gives every pixel's class."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from armbench.datasets.boxes import same_proportions
from armbench.datasets.outlines import resized
from armbench.datasets.pictures import PictureDataset
from armbench.pipeline.pictures import opened_picture, picture_size
from armbench.pipeline.pictures.orientation import upright
from armbench.support.errors import UsageError
from armbench.support.files import file_hash, text_hash
from armbench.support.overwriting import note_inputs

UNLABELLED = 255
MASKS_THAT_SHOW_THE_KIND = 32
Colour = tuple[int, ...]
_VOC_BORDER = (224, 224, 192)


class MaskDataset(PictureDataset):
    """`colours` has the class of each colour, where the set has such a table."""

    def __init__(
        self,
        path: Path,
        pictures: Sequence[str],
        masks: Sequence[str],
        class_names: Sequence[str] = (),
        colours: dict[Colour, int] | None = None,
    ) -> None:
        super().__init__(path, pictures, None)
        self._masks, self.class_names, self._colours = masks, class_names, colours or {}
        note_inputs(masks)

    @property
    def is_labelled(self) -> bool:
        return True

    def mask(self, index: int, classes: int) -> np.ndarray:
        """Each pixel's class, or -1, at the upright picture's size. A model of the foreground has 2 `classes`."""
        file, picture = self._masks[index], self.origin(index)
        (values, is_grey), size = self._values(file), picture_size(picture, picture)
        if not same_proportions(size, (values.shape[1], values.shape[0])):
            problem = f"{picture} is {size[0]}x{size[1]} when upright, but {file} is {values.shape[1]}x{len(values)}"
            raise UsageError(problem, "Mend the mask, or the picture's EXIF rotation")
        if is_grey and self._shows_foreground(_levels(values), classes):
            return resized(values >= 128, size).astype(np.int32)
        numbers = np.where(values == UNLABELLED, -1, values.astype(np.int32))
        if numbers.max() >= classes:
            problem = f"{file} has the value {numbers.max()}, but the model's classes are 0 to {classes - 1}"
            raise UsageError(problem, f"A mask holds class numbers, and {UNLABELLED} where a pixel has none")
        return resized(numbers, size)

    def _shows_foreground(self, levels: set[int], classes: int) -> bool:
        """White is the foreground, unless the set's other masks hold class numbers."""
        if not levels <= {0, UNLABELLED}:
            return classes == 2 and _is_soft(levels)
        if UNLABELLED not in levels or self._holds_numbers:
            return False
        if classes != 2:
            raise UsageError(
                f"the masks of {self.path} show a foreground in white, but the model has {classes} classes",
                "Give each pixel its class's number",
            )
        return True

    @cached_property
    def _holds_numbers(self) -> bool:
        some = self._masks[:: len(self) // MASKS_THAT_SHOW_THE_KIND + 1]
        levels = set[int]().union(*(_levels(self._values(file)[0]) for file in some))
        return not (levels <= {0, UNLABELLED} or _is_soft(levels))

    def _values(self, file: str) -> tuple[np.ndarray, bool]:
        """One for each pixel, and whether they are levels of grey, which need not be class numbers."""
        with opened_picture(file, file) as stored:
            stored.load()
            image = upright(stored)
        values = np.asarray(image)
        if image.mode == "1":
            return values.astype(np.uint8).clip(max=1), False
        if image.mode == "P":
            return values, bool((np.asarray(image.convert("RGBA"))[..., :3] == values[..., None]).all())
        if values.ndim == 2:
            return (values >> 8 if values.max() >= 1 << 15 else values), True
        if self._colours:
            return self._by_colour(np.asarray(image.convert("RGB")), file), False
        return _grey(np.asarray(image.convert("RGBA")), file), True

    def _by_colour(self, pixels: np.ndarray, file: str) -> np.ndarray:
        table = {_VOC_BORDER: UNLABELLED, **self._colours}
        codes, places = np.unique(pixels @ np.array([1 << 16, 1 << 8, 1]), return_inverse=True)
        colours = [tuple(code.to_bytes(3, "big")) for code in codes.tolist()]
        if strange := [colour for colour in colours if colour not in table]:
            raise UsageError(f"{file} has the colour {','.join(map(str, strange[0]))}, which is not in labelmap.txt")
        return np.array([table[colour] for colour in colours])[places].reshape(pixels.shape[:2])

    def _content_hash(self, indices: np.ndarray) -> str:
        masks = [file_hash(self._masks[index]) for index in indices]
        return text_hash(super()._content_hash(indices), masks, self.class_names, self._colours)


def _levels(values: np.ndarray) -> set[int]:
    return set(np.flatnonzero(np.bincount(values.ravel())).tolist())


def _is_soft(levels: set[int]) -> bool:
    """A matte reaches white, or nearly, by way of light greys. Class numbers are low."""
    return 224 <= max(levels) <= 255 and any(128 <= level < 255 for level in levels)


def _grey(pixels: np.ndarray, file: str) -> np.ndarray:
    """A mask that is all of one colour may lie in the transparency."""
    colours, opacity = pixels[..., :3], pixels[..., 3]
    if opacity.min() < 255 and (colours == colours[0, 0]).all():
        return opacity
    if (colours != colours[..., :1]).any():
        remedy = "Put a labelmap.txt in the set's top folder, with a line such as 'road:128,64,128' for each class"
        raise UsageError(f"{file} is in colour, and its set does not say which class each colour is", remedy)
    return np.where(opacity > 0, colours[..., 0], 0)
