"""Datasets of picture files: a folder for each class, ACL's validation lists and CNTK's map files."""

from __future__ import annotations

import io
import os
import threading
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from armbench.datasets.dataset import MAX_CLASS, Dataset, Indices
from armbench.graph.inputs import from_pixels, picture_shape
from armbench.graph.model import InputSpec
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.files import file_hash, read_text, reading, text_hash
from armbench.support.images import Jitter, Preprocessing, open_picture, read_pixels
from armbench.support.overwriting import note_inputs

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".ppm", ".pgm", ".tif", ".tiff", ".avif")


class PictureDataset(Dataset):
    def __init__(self, path: Path, names: Sequence[str], labels: Sequence[int] | None) -> None:
        super().__init__(path, len(names), None if labels is None else np.array(labels, np.int64))
        self._names = names
        note_inputs(names)

    @property
    def holds_pictures(self) -> bool:
        return True

    def origin(self, index: int) -> str:
        return self._names[index]

    def _source(self, index: int) -> Path | IO[bytes]:
        return Path(self._names[index])

    def _content_hash(self, count: int) -> str:
        digests = []
        with progress.task(f"Reading {self.path}", count) as update:
            for index in range(count):
                source = self._source(index)
                digests.append(file_hash(source) if isinstance(source, Path) else text_hash(source.read()))
                update(index)
        return text_hash(digests)

    @cached_property
    def _first_size(self) -> tuple[int, int]:
        return open_picture(self._source(0), self.origin(0)).size[::-1]

    def _read(self, indices: Indices, spec: InputSpec, jitter: Jitter | None) -> np.ndarray:
        spec = self._as_pictures(spec, self._first_size if len(spec.shape) == 2 else ())
        shape, preprocessing = picture_shape(spec), spec.preprocessing or Preprocessing()
        pixels = [read_pixels(self._source(i), self.origin(i), shape, preprocessing, jitter) for i in indices]
        return from_pixels(np.stack(pixels), spec)


class ListedPictures(PictureDataset):
    """`name label` as in ACL, or `[key<TAB>]name<TAB>label` as in CNTK, where `x.zip@/name` is a member of a zip."""

    def __init__(self, path: Path, labelled: bool) -> None:
        self._lines: list[int] = []
        names, labels = [], []
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if line.strip():
                name, label = _entry(line.strip(), f"{path}, line {number}")
                self._lines.append(number)
                names.append(name)
                labels.append(label)
        super().__init__(path, names, labels if labelled else None)
        self._archives: dict[str, zipfile.ZipFile] = {}
        self._lock = threading.Lock()
        note_inputs(place for name in names for place in self._places(name))

    def origin(self, index: int) -> str:
        return f"{self._names[index]} ({self.path}, line {self._lines[index]})"

    def _check_present(self, count: int) -> None:
        for index in range(count):
            self._locate(index)

    def _source(self, index: int) -> Path | IO[bytes]:
        place = self._locate(index)
        if isinstance(place, Path):
            return place
        with reading(self.origin(index)), self._lock:
            try:
                return io.BytesIO(place[0].read(place[1]))
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
                raise UsageError(f"cannot read {self.origin(index)}: {error}") from None

    def _places(self, name: str) -> tuple[Path, Path]:
        """CNTK takes paths from the working folder, or after `.../` from the list's own."""
        file = name.partition("@/")[0]
        return self.path.parent / file.removeprefix(".../"), Path(file)

    def _locate(self, index: int) -> Path | tuple[zipfile.ZipFile, zipfile.ZipInfo]:
        name, in_zip, member = self._names[index].partition("@/")
        places = self._places(name)
        file = next((place for place in places if os.path.isfile(place)), None)
        if file is None:
            raise UsageError(f"cannot read {self.origin(index)}: there is no file {places[0]}")
        if not in_zip:
            return file
        with reading(self.origin(index)), self._lock:
            try:
                if name not in self._archives:
                    self._archives[name] = zipfile.ZipFile(file)
                return self._archives[name], self._archives[name].getinfo(member)
            except (zipfile.BadZipFile, KeyError) as error:
                raise UsageError(f"cannot read {self.origin(index)}: {error.args[0]}") from None


def _entry(line: str, where: str) -> tuple[str, int]:
    columns = [column.strip() for column in line.split("\t") if column.strip()]
    if len(columns) == 1:
        columns = line.rsplit(maxsplit=1)
    if len(columns) not in (2, 3):
        raise UsageError(f"{where}: expected a picture, then a space or tab, then its class, but found {line[:80]!r}")
    name, label = columns[-2:]
    if not (label.isdecimal() and len(label) < 20 and int(label) <= MAX_CLASS):
        raise UsageError(f"{where}: the label {label[:80]!r} is not a class number from 0")
    return name.strip('"').replace("\\", "/"), int(label)


def open_folder(folder: Path, labelled: bool) -> Dataset:
    """Classes are numbered in the order of their folders' names, unless all the names are numbers."""
    if not labelled:
        return PictureDataset(folder, list(_pictures_under(folder)), None)
    classes = [path for path in _visible(folder) if path.is_dir()]
    if not classes:
        raise UsageError(
            f"{folder} has no labels: put each class in a folder of its own, or give a list of 'picture class' lines"
        )
    numbered = all(path.name.isdecimal() and int(path.name) <= MAX_CLASS for path in classes)
    names, labels = [], []
    for position, path in enumerate(classes):
        for name in _pictures_under(path):
            names.append(name)
            labels.append(int(path.name) if numbered else position)
    return PictureDataset(folder, names, labels)


def _pictures_under(folder: Path) -> Iterator[str]:
    for path in _visible(folder):
        if path.is_dir():
            yield from _pictures_under(path)
        elif path.suffix.lower() in SUFFIXES:
            yield str(path)


def _visible(folder: Path) -> list[Path]:
    with reading(folder):
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith((".", "__MACOSX"))]
