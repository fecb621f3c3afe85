"""Datasets that are one big array: MNIST's idx files, .npz and .npy."""

from __future__ import annotations

import gzip
import math
import mmap
import os
import re
import struct
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import IO, Literal

import numpy as np

from armbench.datasets.dataset import MAX_CLASS, Dataset, Indices
from armbench.graph.inputs import from_array
from armbench.graph.model import InputSpec
from armbench.graph.ops import TO_NHWC
from armbench.pipeline.inputs import from_pixels, picture_shape
from armbench.pipeline.preprocessing import Jitter, Preprocessing, fit
from armbench.support.errors import UsageError
from armbench.support.files import reading, writing_temporary_files

IDX_IMAGES = re.compile(r"images[-.]idx3-ubyte(\.gz)?$", re.IGNORECASE)
SAMPLE_NAMES = ("x_test", "test_images", "x", "images", "data", "features", "inputs", "arr_0")
LABEL_NAMES = ("y_test", "test_labels", "y", "labels", "label", "targets", "target", "arr_1")


class Rows:
    """An array that starts at the file's position. It is mapped only during a read, so memory does not fill."""

    def __init__(self, file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype, fortran: bool = False) -> None:
        self.shape, self.dtype, self._offset = shape, dtype, file.tell()
        self._order: Literal["C", "F"] = "F" if fortran else "C"
        if dtype.kind not in "biuf" or not shape:
            raise ValueError(f"it holds {dtype} of shape {shape}, not rows of numbers")
        if os.fstat(file.fileno()).st_size < self._offset + math.prod(shape) * dtype.itemsize:
            raise ValueError("it is truncated")
        self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)

    def __getitem__(self, indices: Indices | slice) -> np.ndarray:
        mapped = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)
        whole = np.ndarray(self.shape, self.dtype, mapped, self._offset, order=self._order)
        return whole[indices if isinstance(indices, slice) else np.asarray(indices)].copy()


class ArrayDataset(Dataset):
    """8-bit rows are pictures, and are preprocessed. Any other type is taken as ready for the model."""

    def __init__(self, path: Path, rows: Rows, labels: np.ndarray | None, scale: float = 1.0) -> None:
        if labels is not None and len(labels) != rows.shape[0]:
            raise UsageError(f"{path} has {rows.shape[0]} samples, but {len(labels)} labels")
        super().__init__(path, rows.shape[0], labels)
        self._rows, self._scale = rows, scale
        self._holds_pixels = rows.dtype == np.uint8 and len(rows.shape) in (2, 3, 4)

    @property
    def holds_pictures(self) -> bool:
        return self._holds_pixels and self._scale == 1

    def _read(self, indices: Indices, spec: InputSpec, jitter: Jitter | None) -> np.ndarray:
        values = self._rows[indices]
        same_axes = [n for n in values.shape[1:] if n > 1] == [n for n in spec.shape[1:] if n > 1]
        flat = values.ndim == 2 and values.size == math.prod(spec.shape)
        if not self._holds_pixels:
            if not (same_axes or flat):
                raise self._misfit(spec)
            return from_array(values.reshape(spec.shape), spec, self.path)
        if not spec.states_values and np.dtype(spec.dtype).kind == "f":
            spec = replace(spec, preprocessing=replace(spec.preprocessing or Preprocessing(), scale=self._scale))
        if values.ndim == 2:
            if not flat:
                raise self._misfit(spec)
            spec = self._as_pictures(spec, (1, values.shape[1]))
            values = values.reshape(spec.shape)
            pixels = values if spec.channels_last else values.transpose(TO_NHWC)
        else:
            pixels = _channels_last(values)
            spec = self._as_pictures(spec, pixels.shape[1:3])
        return from_pixels(self._fitted(pixels, spec, jitter), spec)

    def _fitted(self, pixels: np.ndarray, spec: InputSpec, jitter: Jitter | None) -> np.ndarray:
        shape, preprocessing = picture_shape(spec), spec.preprocessing or Preprocessing()
        if pixels.shape[1:] == shape and preprocessing.crop_ratio == 1 and not (jitter or preprocessing.fitter):
            return pixels
        if pixels.shape[3] not in (1, 3, 4) or shape[2] not in (1, 3):
            raise self._misfit(spec)
        from PIL import Image

        images = (Image.fromarray(one[..., 0] if one.shape[2] == 1 else one) for one in pixels)
        return np.stack([fit(image, shape, preprocessing, jitter) for image in images])

    def _misfit(self, spec: InputSpec) -> UsageError:
        shape = self._rows.shape[1:]
        return UsageError(f"{self.path} holds samples of shape {shape}, but the model takes {spec.shape[1:]}")


def _channels_last(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3:
        return pixels[..., None]
    return pixels.transpose(TO_NHWC) if pixels.shape[1] < pixels.shape[3] > 4 else pixels


def open_idx(path: Path, labelled: bool) -> Dataset:
    images = _idx_rows(path, axes=3)
    labels = _idx_rows(_idx_labels_path(path), axes=1)[:].astype(np.int64) if labelled else None
    return ArrayDataset(path, images, labels, scale=1 / 255)


def _idx_labels_path(images: Path) -> Path:
    prefix = IDX_IMAGES.sub("", images.name)
    pattern = re.compile(re.escape(prefix) + r"labels[-.]idx1-ubyte(\.gz)?", re.IGNORECASE)
    for path in sorted(images.parent.iterdir()):
        if pattern.fullmatch(path.name) and path.is_file():
            return path
    raise UsageError(f"{images} has no {prefix}labels-idx1-ubyte beside it")


def _idx_rows(path: Path, axes: int) -> Rows:
    with _parsing(path, "an idx file of 8-bit values"):
        opened = _unpacked(gzip.open(path)) if path.suffix.lower() == ".gz" else open(path, "rb")  # noqa: SIM115
        with opened as file:
            magic, *shape = struct.unpack(f">{axes + 1}I", file.read(4 * axes + 4))
            if magic != 0x800 + axes:
                raise ValueError(f"it starts with {magic:#010x}, not {0x800 + axes:#010x}")
            return Rows(file, tuple(shape), np.dtype(np.uint8))


def open_npy(path: Path) -> Dataset:
    with _parsing(path, "a plain .npy array"), open(path, "rb") as file:
        return ArrayDataset(path, _npy_rows(file), None)


def open_npz(path: Path, labelled: bool | None) -> Dataset:
    with _parsing(path, "a .npz file of plain arrays"), zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy").lower(): member for member in archive.infolist()}
        labels = next((name for name in LABEL_NAMES if name in members), None)
        others = [name for name in members if name != labels]
        samples = others[0] if len(others) == 1 else next((name for name in SAMPLE_NAMES if name in members), None)
        needs_labels = len(members) > 1 if labelled is None else labelled  # never pass over labels of another name
        if samples is None or (needs_labels and labels is None):
            raise UsageError(f"{path} holds {', '.join(members) or 'nothing'}: name its arrays 'images' and 'labels'")
        classes = None
        if labels and labelled is not False:
            classes = _classes(_member_rows(path, archive, members[labels])[:], path)
        return ArrayDataset(path, _member_rows(path, archive, members[samples]), classes)


def _member_rows(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Rows:
    if member.compress_type != zipfile.ZIP_STORED:
        with _unpacked(archive.open(member)) as file:
            return _npy_rows(file)
    with open(path, "rb") as file:  # read in place: the member follows its header, name and extra field
        file.seek(member.header_offset)
        file.seek(sum(struct.unpack("<26x2H", file.read(30))), os.SEEK_CUR)
        return _npy_rows(file)


def _npy_rows(file: IO[bytes]) -> Rows:
    formats = np.lib.format
    read_header = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    return Rows(file, shape, dtype, fortran)


def _classes(labels: np.ndarray, path: Path) -> np.ndarray:
    """Class numbers, from numbers or one-hot rows."""
    if labels.ndim == 2 and labels.shape[1] > 1 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
        return labels.argmax(1)
    if labels.size != len(labels):
        raise UsageError(f"{path}: labels of shape {labels.shape} are neither class numbers nor one-hot rows")
    numbers = labels.ravel().astype(float)
    if len(bad := np.flatnonzero(numbers != numbers.round().clip(0, MAX_CLASS))):
        raise UsageError(f"{path}: the label {numbers[bad[0]]:g} of sample {bad[0]} is not a class number from 0")
    return numbers.astype(np.int64)


@contextmanager
def _unpacked(packed: IO[bytes] | gzip.GzipFile) -> Iterator[IO[bytes]]:
    """A compressed stream in a temporary file, where it can be read in any order."""
    with writing_temporary_files():
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    with packed, file:
        while chunk := memoryview(packed.read(1 << 20)):
            with writing_temporary_files():
                while chunk:
                    chunk = chunk[file.write(chunk) :]
        file.seek(0)
        yield file


@contextmanager
def _parsing(path: Path, kind: str) -> Iterator[None]:
    with reading(path):
        try:
            yield
        except UsageError:
            raise
        except (ValueError, EOFError, SyntaxError, TokenError, struct.error, zipfile.BadZipFile, zlib.error) as error:
            raise UsageError(f"cannot read {path} as {kind}: {error}") from None
