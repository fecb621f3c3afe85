"""Puts a bundle in its folder, so that neither a failure nor a second sweep loses what was there."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from armbench.loading.bundles import is_bundle, read_manifest
from armbench.results import manifest
from armbench.support.errors import UsageError
from armbench.support.files import NotWritten, PathLike, file_hash, reading, reason_of

_DRAFT = ".unfinished-bundle-"  # a sweep that was killed may leave one behind


def check_place(folder: Path, inputs: Sequence[PathLike]) -> None:
    """Before the work. An earlier bundle may be replaced, unless the sweep reads from it or the user has edited it."""
    with reading(folder):
        is_free = not folder.exists() or (folder.is_dir() and all(p.name.startswith(_DRAFT) for p in folder.iterdir()))
    if not is_free and not is_bundle(folder):
        raise UsageError(f"cannot write a bundle to {folder}: it is not an empty folder, or an earlier bundle")
    for path in inputs:
        if os.path.exists(path) and Path(path).resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"cannot write a bundle to {folder}: it holds {path}, one of this command's inputs")
    for name, digest in _earlier_files(folder).items():
        if (folder / name).is_file() and file_hash(folder / name) != digest:
            problem = f"cannot write a bundle to {folder}: its {name} has been changed, and would be lost"
            raise UsageError(problem, "Rename or delete that file, or choose another folder")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives an empty folder to write in. Once that is done, its files take the place of an earlier bundle's."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder) as draft:
            yield Path(draft)
            _move(Path(draft), folder)
    except OSError as error:
        raise NotWritten(f"to {folder}", reason_of(error)) from None


def _move(draft: Path, folder: Path) -> None:
    """The manifest goes first and comes last, so a folder that has one is whole."""
    earlier, new = _earlier_files(folder), read_manifest(draft).files
    for name in sorted(new.keys() - earlier.keys()):
        if os.path.lexists(folder / name):
            raise UsageError(f"{folder / name} is in the way, and is not an earlier bundle's", "Move it")
    for name in (manifest.NAME, *earlier):
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # a folder such as engine/ goes with its last file
                (folder / parent).rmdir()
    for name in (*new, manifest.NAME):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).rename(folder / name)


def _earlier_files(folder: Path) -> dict[str, str]:
    return read_manifest(folder).files if is_bundle(folder) else {}
