"""Finds a weight by its ACL file name, in whatever `--data` names."""

from __future__ import annotations

import difflib
import math
import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from armbench.formats import npy
from armbench.formats.caffe.schema import new_message, protobuf
from armbench.formats.hub import fetching
from armbench.graph import ops
from armbench.graph.ops import Shape
from armbench.support.errors import UsageError, require
from armbench.support.files import file_hash, reading

HUB_FILE = "model.safetensors"

# A file stays parsed for as long as a graph has weights in it.
_in_use: WeakValueDictionary[tuple[object, ...], WeightFile] = WeakValueDictionary()


def stored_weight(data: str, file: str, shape: Shape, layer: str) -> ops.Constant:
    """Nothing is read or downloaded until the weight is loaded or fingerprinted."""
    if source := weight_file(data):
        return source.weight(file, shape, layer)
    if os.path.isdir(data) or os.path.isfile(data + file):  # ACL joins the two as strings
        return npy.weight(data, file, shape, layer)

    def refuse() -> Any:
        cause = "it is another kind of file" if os.path.exists(data) else "it does not exist"
        kinds = f"a folder of .npy files, a .caffemodel, a .safetensors file or {fetching.PREFIX}OWNER/NAME"
        raise UsageError(f"cannot read weights from {data}: {cause}; give {kinds}")

    return ops.Constant(shape, refuse, refuse, "file", file)


def weight_file(data: str) -> WeightFile | None:
    """The one file that holds all of a model's weights, if that is what `data` names."""
    if fetching.is_on_hub(data):
        return _in_use.setdefault((data,), HubModel(data))
    kind = {".caffemodel": Caffemodel, ".safetensors": Safetensors}.get(Path(data).suffix.lower())
    if kind is None or not os.path.isfile(data):
        return None
    status = os.stat(data)
    return _in_use.setdefault((os.path.abspath(data), status.st_mtime_ns, status.st_size), kind(data))


class WeightFile:
    """Tensors by name, where a weight's name is the stem of its .npy file."""

    def __init__(self, data: str) -> None:
        self.data, self._place = data, Path(data).absolute()

    @property
    def path(self) -> Path:
        return self._place

    @cached_property
    def _hash(self) -> str:
        return file_hash(self.path)

    def _names(self) -> Collection[str]:
        raise NotImplementedError

    def _shape(self, name: str) -> Shape:
        raise NotImplementedError

    def _values(self, name: str) -> np.ndarray:
        raise NotImplementedError

    def weight(self, file: str, shape: Shape, layer: str) -> ops.Constant:
        name = PurePosixPath(file).name.removesuffix(".npy")

        def check() -> None:
            if name not in (names := self._names()):
                near = ", ".join(difflib.get_close_matches(name, names, cutoff=0)) or "none"
                raise UsageError(f"{self.data} has no '{name}' (nearest: {near}); layer '{layer}' needs shape {shape}")
            stored = self._shape(name)
            depthwise = stored == (shape[0], 1, *shape[1:])  # ACL leaves out the axis of one input channel
            if not ops.same_shape(stored, shape) and not depthwise:
                raise UsageError(f"'{name}' in {self.data} has shape {stored}, but layer '{layer}' needs {shape}")

        def load() -> np.ndarray:
            check()
            return np.asarray(self._values(name), np.float32).reshape(shape)

        def fingerprint() -> str:
            check()
            return f"{self._hash}:{name}"

        return ops.Constant(shape, load, fingerprint, "file", file)


class Caffemodel(WeightFile):
    """LAYER_w and LAYER_b are a layer's first two blobs, with "/" in its name as "_"."""

    @cached_property
    def _layers(self) -> dict[str, Any]:
        net = new_message("Net")
        with reading(self.data):
            try:
                net.ParseFromString(self.path.read_bytes())
            except (protobuf("message").DecodeError, UnicodeDecodeError):
                net.Clear()
        if any(layer.HasField("layer") for layer in net.layers):
            raise UsageError(f"{self.data} is in Caffe's oldest format: convert it with upgrade_net_proto_binary")
        layers = [layer for layer in (*net.layer, *net.layers) if layer.blobs]
        if not layers or not all(isinstance(layer.name, str) for layer in layers):
            raise UsageError(f"cannot read {self.data}: it is not a caffemodel, or it is truncated or damaged")
        by_name: dict[str, Any] = {}
        for layer in layers:
            if (first := by_name.setdefault(layer.name.replace("/", "_"), layer)).blobs != layer.blobs:
                raise UsageError(f"{self.data}: the layers '{first.name}' and '{layer.name}' cannot be told apart")
        return by_name

    def check_count(self, layer: str, count: int) -> None:
        found = self._layers.get(layer.replace("/", "_"))
        if found and len(found.blobs) != count:
            raise UsageError(f"{self.data} has {len(found.blobs)} blob(s) for layer '{layer}', which needs {count}")

    def _names(self) -> Collection[str]:
        return [f"{name}_{suffix}" for name, layer in self._layers.items() for suffix in "wb"[: len(layer.blobs)]]

    def _blob(self, name: str) -> Any:
        return self._layers[name[:-2]].blobs["wb".index(name[-1])]

    def _shape(self, name: str) -> Shape:
        blob, legacy = self._blob(name), ("num", "channels", "height", "width")
        shape = [getattr(blob, key) for key in legacy] if any(map(blob.HasField, legacy)) else blob.shape.dim
        if math.prod(shape) != len(blob.double_data or blob.data):
            raise UsageError(f"cannot read {self.data}: the values of '{name}' do not fit its shape")
        return tuple(shape)

    def _values(self, name: str) -> np.ndarray:
        layer, values = self._layers[name[:-2]], _blob_values(self._blob(name))
        if layer.type != "BatchNorm" or len(layer.blobs) < 3:
            return values
        divisor = _blob_values(layer.blobs[2]).sum()  # the mean and variance are stored as running sums
        return values / divisor if divisor else np.zeros_like(values)


def _blob_values(blob: Any) -> np.ndarray:
    """By way of the packed bytes, which is far quicker than one Python float at a time."""
    packed = new_message("PackedBlob").FromString(blob.SerializeToString())
    return np.frombuffer(packed.double_data, "<f8") if blob.double_data else np.frombuffer(packed.data, "<f4")


class Safetensors(WeightFile):
    @cached_property
    def _file(self) -> Any:
        safetensors = require("safetensors", fetching.PACKAGES, f"Reading {self.data}")
        with reading(self.data):
            try:
                return safetensors.safe_open(self.path, framework="numpy")
            except safetensors.SafetensorError as error:
                cause = f"it is not a safetensors file, or it is truncated or damaged ({error})"
                raise UsageError(f"cannot read {self.data}: {cause}") from None

    def _names(self) -> Collection[str]:
        return self._file.keys()

    def _shape(self, name: str) -> Shape:
        tensor = self._file.get_slice(name)
        if tensor.get_dtype() not in ("F64", "F32", "F16", "BF16"):
            raise UsageError(f"'{name}' in {self.data} holds {tensor.get_dtype()}, not floats of 16 bits or more")
        return tuple(tensor.get_shape())

    def _values(self, name: str) -> np.ndarray:
        if self._file.get_slice(name).get_dtype() == "BF16":
            require("ml_dtypes", "ml_dtypes", f"Reading bfloat16 from {self.data}")  # teaches NumPy the type
        return self._file.get_tensor(name)

    def contents(self) -> dict[str, tuple[str, int]]:
        """Each tensor's type, and its number of values."""
        slices = {name: self._file.get_slice(name) for name in self._names()}
        return {name: (one.get_dtype(), math.prod(one.get_shape())) for name, one in slices.items()}

    def in_floats(self, name: str) -> np.ndarray:
        return np.asarray(self._values(name), np.float32).reshape(self._shape(name))


class HubModel(Safetensors):
    """A Hugging Face repository's model.safetensors, through the hub's own cache."""

    @cached_property
    def path(self) -> Path:
        return fetching.fetch_file(self.data, HUB_FILE)
