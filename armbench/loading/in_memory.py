"""Arrays and models that a program passes in place of paths.

Each becomes a file in the cache, named by its content. So all that follows knows only files, a measurement's identity
holds the content, and the command that a result stores can be run again.
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats import npy, torch
from armbench.graph.inputs import arrays_hash
from armbench.support import cache
from armbench.support.errors import UsageError
from armbench.support.files import text_hash

_MODELS = ("model", "models", "candidates")
_SAMPLES = ("calibration", "dataset")
_FILES = ("input", "expect", "image", "labels", "data", *_SAMPLES)


class InMemory:
    """The files stay in the cache while this object lives."""

    def __init__(self) -> None:
        self._entries: list[cache.CachedFiles] = []

    def path_for(self, role: str, value: Any, example: object = None) -> Any:
        """`role` is a parameter's name. What needs no file comes back as it is. `example` may serve a torch module."""
        if role in _MODELS:
            return self._model(value, example)
        if role not in _FILES or value is None or isinstance(value, str | os.PathLike):
            return value
        if role == "image":
            return self._picture(value)
        if role == "labels":
            text = "\n".join(" ".join(str(label).split()) for label in value)
            return self._file("labels.txt", text, lambda path: path.write_text(text, encoding="utf-8"))
        if role == "data":
            return self._weights(value)
        return self._arrays(role, _samples(role, value) if role in _SAMPLES else value)

    def _model(self, value: Any, example: object) -> Any:
        if _is_instance(value, "onnx", "ModelProto"):
            content = _serialised(value)
            digest = hashlib.sha256(content).hexdigest()
            return self._file(f"{_stem(value.graph.name)}.onnx", digest, lambda path: path.write_bytes(content))
        if program := torch.program_of(value, example):
            return self._file(f"{_stem(program.name)}.pt2", program.hash, program.save)
        return value

    def _arrays(self, role: str, value: Any) -> str:
        by_name = isinstance(value, Mapping)
        arrays = _named(role, value) if by_name else {"": _array(role, value)}
        name = f"{role}.npz" if by_name else f"{role}.npy"
        return self._file(name, arrays_hash(arrays), lambda path: npy.write_arrays(arrays, path))

    def _picture(self, value: Any) -> str:
        from PIL import Image, ImageOps

        if isinstance(value, Image.Image):
            value = ImageOps.exif_transpose(value).convert("RGB")
        pixels = _array("image", value)
        if (
            pixels.dtype != np.uint8
            or pixels.ndim < 2
            or not pixels.size
            or pixels.shape[2:] not in ((), (1,), (3,), (4,))
        ):
            problem = f"image is {pixels.dtype} of shape {pixels.shape}, and a picture is uint8 of shape (H, W[, C])"
            raise UsageError(problem, "Values that are ready for the model go in input")
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
        return self._file("image.png", arrays_hash({"": pixels}), picture.save)

    def _weights(self, value: Any) -> str:
        if not isinstance(value, Mapping) or not value or not all(re.fullmatch(r"\w[\w.-]*", str(k)) for k in value):
            raise UsageError("data must be a path, or a dict of arrays under their files' names, such as conv1_w")
        arrays = {f"{name.removesuffix('.npy')}.npy": array for name, array in _named("data", value).items()}

        def write(folder: Path) -> list[Path]:
            for name, array in arrays.items():
                npy.write_arrays({name: array}, folder / name)
            return [folder / name for name in arrays]

        return str(self._kept(text_hash("data", arrays_hash(arrays)), write).parent)

    def _file(self, name: str, content: str, write: Callable[[Path], object]) -> str:
        def make(folder: Path) -> list[Path]:
            write(folder / name)
            return [folder / name]

        return str(self._kept(text_hash(name, content), make))

    def _kept(self, key: str, make: Callable[[Path], list[Path]]) -> Path:
        self._entries.append(cache.cached(key, make))
        return next(iter(self._entries[-1]))


def _is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: whoever has such a value has done so."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _serialised(model: Any) -> bytes:
    if any(tensor.data_location == tensor.EXTERNAL for tensor in model.graph.initializer):
        raise UsageError("the ModelProto's weights are in other files: load them with it, or give the model's path")
    from google.protobuf.message import EncodeError

    try:
        return model.SerializeToString()
    except (ValueError, EncodeError):
        raise UsageError("the ModelProto is over 2 GB: save it with external data, and give its path") from None


def _stem(name: str) -> str:
    return re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:40] or "model"


def _samples(role: str, value: Any) -> Any:
    """A dataset may be the pair (samples, labels), and either may be a list with a dict for each sample."""
    if role == "dataset" and isinstance(value, tuple) and len(value) == 2:
        return {"images": value[0], "labels": value[1]}
    if isinstance(value, list | tuple) and value and all(isinstance(one, Mapping) for one in value):
        if any(one.keys() != value[0].keys() for one in value):
            raise UsageError(f"every sample in {role} must have the same names")
        return {name: [one[name] for one in value] for name in value[0]}
    return value


def _named(role: str, arrays: Mapping[Any, Any]) -> dict[str, np.ndarray]:
    return {str(name): _array(f"'{name}' in {role}", value) for name, value in arrays.items()}


def _array(what: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value.numpy(force=True) if _is_instance(value, "torch", "Tensor") else value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"{what} is not one array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{what} must be a path or numbers, not {type(value).__name__} that holds {array.dtype}")
    return array
