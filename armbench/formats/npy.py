"""NumPy's files: weights that load lazily, ACL-style weight trees, and inputs and outputs. Never through pickle."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tokenize import TokenError

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Graph
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, atomic_write, file_hash, reading, write_file
from armbench.support.overwriting import refuse_if_input

_SYNTHETIC_NOTE = "SYNTHETIC-WEIGHTS.txt"


def open_array(path: PathLike) -> np.ndarray:
    """Map a .npy file, which checks its header and length but reads no values."""
    with reading(path):
        try:
            array = np.lib.format.open_memmap(Path(path), mode="r")
        except (ValueError, EOFError, OverflowError, TypeError, SyntaxError, TokenError) as error:
            cause = "it is truncated" if "mmap length" in str(error) else f"it is not a plain .npy array ({error})"
            raise UsageError(f"cannot read {path}: {cause}") from None
    if array.dtype.kind not in "biuf":
        raise UsageError(f"cannot read {path}: it holds {array.dtype}, not numbers")
    return array


def weight(folder: PathLike, file: str, shape: ops.Shape, layer: str) -> ops.Constant:
    """A weight in an ACL-style tree, or in a folder further down that tree."""

    def checked() -> tuple[Path, np.ndarray]:
        places = _places(folder, file) or [Path(folder)]
        path = next((place for place in places if place.is_file()), places[0])
        try:
            array = open_array(path)
        except UsageError as error:
            raise UsageError(f"{error}; layer '{layer}' needs shape {shape}") from None
        if not ops.same_shape(array.shape, shape):
            raise UsageError(f"{path} has shape {array.shape}, but layer '{layer}' needs {shape}")
        if array.dtype.kind != "f":
            raise UsageError(f"{path} holds {array.dtype}, but layer '{layer}' needs floats of shape {shape}")
        return path, array

    def load() -> np.ndarray:
        return np.asarray(checked()[1], np.float32).reshape(shape)

    return ops.Constant(shape, load, lambda: file_hash(checked()[0]), "file", file)


def _places(folder: PathLike, file: str) -> list[Path]:
    parts = PurePosixPath(file.lstrip("/")).parts
    return [Path(folder, *parts[i:]) for i in range(len(parts))]


def holds_weights_of(graph: Graph, folder: PathLike) -> bool:
    """Whether it has any file that the graph's synthetic weights stand in for."""
    wanted = (weight.file for weight in graph.weights.values() if weight.origin == "synthetic")
    return any(place.is_file() for file in wanted for place in _places(folder, file))


def write_tree(graph: Graph, folder: PathLike) -> list[Path]:
    """Save each weight as it is, unfolded, under the name that its model gave it."""
    paths: dict[Path, ops.Constant] = {}
    for number, stored in enumerate(graph.weights.values()):
        parts = [part for part in PurePosixPath(stored.file or f"weight{number}.npy").parts if part.strip("/.")]
        path = Path(folder, *parts)
        while path in paths:
            path = path.with_stem(f"{path.stem}_{number}")
        paths[path] = stored
    refuse_if_input(*paths)
    for path, stored in paths.items():
        with atomic_write(path) as file:
            np.save(file, np.ascontiguousarray(stored.load()))
    note = Path(folder, _SYNTHETIC_NOTE)
    if graph.is_synthetic:
        write_file(note, b"These weights are synthetic, and good only for timing.\n")
    else:
        note.unlink(missing_ok=True)
    return list(paths)


def is_archive(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npz"


@contextmanager
def _open_archive(path: PathLike) -> Iterator[np.lib.npyio.NpzFile]:
    with reading(path):
        try:
            with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
                yield archive
        except (ValueError, EOFError, MemoryError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error) as error:
            raise UsageError(f"cannot read {path}: it is not a .npz file of plain arrays ({error})") from None


def archive_shapes(path: PathLike) -> dict[str, ops.Shape]:
    """From the headers alone."""
    formats, shapes = np.lib.format, {}
    with _open_archive(path) as archive:
        assert archive.zip
        for member in archive.zip.namelist():
            with archive.zip.open(member) as file:
                is_first_version = formats.read_magic(file) == (1, 0)
                header = (formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0)(file)
            shapes[member.removesuffix(".npy")] = header[0]
    return shapes


def read_archive(path: PathLike) -> dict[str, np.ndarray]:
    with _open_archive(path) as archive:
        assert archive.zip  # by each member's whole name, since one tensor may be called `y` and another `y.npy`
        arrays = {member.removesuffix(".npy"): np.asarray(archive[member]) for member in archive.zip.namelist()}
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise UsageError(f"cannot read {path}: '{name}' holds {array.dtype}, not numbers")
    return arrays


def write_arrays(arrays: Mapping[str, np.ndarray], path: PathLike) -> None:
    """A .npz by tensor name, or the only array as a .npy."""
    with atomic_write(path) as file:
        if not is_archive(path):
            (array,) = arrays.values()
            np.save(file, np.asarray(array, order="C"))
            return
        # np.savez takes the names as keywords, so it cannot save a tensor called "file".
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
