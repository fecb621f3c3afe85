"""A bundle's whole path, from a picture to the decoded answer."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from armbench.pipeline.decoder import Arrays, Found, Meaning
from armbench.pipeline.inputs import Input, filling_the_batch, picture_shape, to_declared_layout, to_file_layout
from armbench.pipeline.pictures import Size, picture_size
from armbench.pipeline.pictures.orientation import upright
from armbench.pipeline.preprocessing import Preprocessing, fit, read_pixels
from armbench.pipeline.registry import DECODERS
from armbench.support.errors import UsageError


class Predictor:
    """Call it with a picture's path or open file, a Pillow picture, or an array of RGB bytes (height, width, 3)."""

    def __init__(
        self, manifest: Mapping[str, Any], folder: Path, start: Callable[[], Callable[[Arrays], Arrays]]
    ) -> None:
        if not (decoding := manifest["decoding"]):
            raise UsageError(f"this bundle cannot answer for a picture: {manifest['no_decoding']}")
        tensors = {**manifest["inputs"], **manifest["outputs"]}
        self._orders = {name: tensor["axes"] for name, tensor in tensors.items() if "axes" in tensor}
        self._name, self._classes = decoding["input"], decoding["classes"]
        self._spec = _declared(tensors[self._name], folder)
        self._decoder = DECODERS[decoding["meaning"]["task"]](self._spec, Meaning(**decoding["meaning"]))
        with np.load(folder / "input.npz") as vector:
            self._others = {name: vector[name] for name in vector.files if name != self._name}
        self._infer = start()

    def __call__(self, picture: Any) -> list[Found]:
        pixels, size = self._pixels(picture)
        inputs = to_file_layout({self._name: filling_the_batch(pixels, self._spec)}, self._orders)
        outputs = to_declared_layout(self._infer({**inputs, **self._others}), self._orders)
        answer = self._decoder.answer(outputs, size, self._classes)
        return [{**one, "mask": one["mask"].whole(size)} if "mask" in one else one for one in answer]

    def _pixels(self, picture: Any) -> tuple[np.ndarray, Size]:
        from PIL import Image

        shape, preprocessing = picture_shape(self._spec), self._spec.preprocessing or Preprocessing()
        if isinstance(picture, np.ndarray):
            if picture.dtype != np.uint8 or not picture.size or picture.shape[2:] not in ((), (3,), (4,)):
                raise UsageError(f"a picture is uint8 of (height, width, 3), not {picture.dtype} of {picture.shape}")
            picture = Image.fromarray(picture)
        if isinstance(picture, Image.Image):
            if picture.mode.startswith(("I", "F")):
                raise UsageError("a picture of more than 8 bits needs its depth: give its file")
            picture = upright(picture)
            return fit(picture, shape, preprocessing), picture.size
        return read_pixels(picture, str(picture), shape, preprocessing), picture_size(picture, str(picture))


def _declared(tensor: Mapping[str, Any], folder: Path) -> Input:
    """As the user's own model has it."""
    order: Sequence[int] = np.argsort(tensor.get("axes", range(4))).tolist()
    given = dict(tensor.get("preprocessing", {}))
    if "mean_image" in given:
        given["mean_image"] = np.load(folder / given["mean_image"])
    preprocessing = Preprocessing(**{name: value for name, value in given.items() if value is not None})
    shape = tuple(tensor["shape"][axis] for axis in order)
    return Input(shape, tensor["dtype"], tensor["layout"][order[3]] == "C", preprocessing)
