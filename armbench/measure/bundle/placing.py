"""Puts a bundle in its folder, so that no failure, signal or kill leaves that folder without a whole one.

The new bundle is written in a hidden folder within it, and one rename makes that the folder NEXT. From then on, whoever
opens the bundle reads NEXT. Its files are then copied into their places, which any later sweep can finish.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from armbench.loading.bundles import read_manifest
from armbench.results import manifest
from armbench.support.errors import UsageError, reason_of
from armbench.support.files import NotWritten, PathLike, file_hash, reading
from armbench.worker.store import Hold

_DRAFT = ".unfinished-bundle-"
_USUAL_STEMS = ("model", "infer", "input", "expected", manifest.LOADER)


def check_place(folder: Path, inputs: Sequence[PathLike]) -> None:
    """Before the work. An earlier bundle may be replaced, unless the sweep reads from it or the user has edited it."""
    for path in inputs:
        if os.path.exists(path) and Path(path).resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"cannot write a bundle to {folder}: it holds {path}, one of this command's inputs")
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise UsageError(f"cannot write a bundle to {folder}: {nearest} is not a folder")
    with _writing(folder), tempfile.TemporaryDirectory(prefix=_DRAFT, dir=nearest) as trial:
        Path(trial, os.path.relpath(folder, nearest)).mkdir(parents=True, exist_ok=True)
    if nearest != folder:
        return
    with _writing(folder), _locked(folder):
        _recover(folder)
    with reading(folder):
        present, earlier = sorted(os.listdir(folder)), _earlier_files(folder)
    if present and not earlier:
        raise UsageError(f"cannot write a bundle to {folder}: it is not an empty folder, or an earlier bundle")
    for name, digest in earlier.items():
        if (folder / name).is_file() and file_hash(folder / name) != digest:
            problem = f"cannot write a bundle to {folder}: its {name} has been changed, and would be lost"
            raise UsageError(problem, "Rename or delete that file, or choose another folder")
    _refuse_strangers(folder, [name for name in present if Path(name).stem in _USUAL_STEMS])


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives an empty folder to write in. Once that is done, its files take the place of an earlier bundle's."""
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            _recover(folder)
            with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder) as scratch:
                draft = Path(scratch, "new")
                draft.mkdir()
                yield draft
                _refuse_strangers(folder, list(read_manifest(draft).files))
                draft.rename(folder / manifest.NEXT)
            _recover(folder)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NotWritten(f"to {folder}", reason_of(error)) from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    hold = Hold(str(folder), fcntl.LOCK_EX)
    try:
        yield
    finally:
        del hold


def _refuse_strangers(folder: Path, names: Sequence[str]) -> None:
    own = {str(part) for name in _earlier_files(folder) for part in (name, *Path(name).parents)}
    for name in names:
        if name not in own and os.path.lexists(folder / name):
            raise UsageError(f"{folder / name} is in the way, and is not an earlier bundle's", "Move it")


def _recover(folder: Path) -> None:
    """Finish any replacement that has begun, and clear away drafts."""
    if (new := folder / manifest.NEXT).is_dir():
        with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder) as scratch:
            _copy_into_place(new, folder, Path(scratch, "copy"))
            new.rename(Path(scratch, "done"))
    for draft in folder.glob(f"{_DRAFT}*"):
        shutil.rmtree(draft)


def _copy_into_place(new: Path, folder: Path, scratch: Path) -> None:
    """infer.py goes first, since it then reads NEXT. The manifest goes last, since it lists the old files."""

    def copy(name: str) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(shutil.copyfile(new / name, scratch), folder / name)

    names = read_manifest(new).files
    copy(manifest.SCRIPT)
    for name in _earlier_files(folder).keys() - names.keys():
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # a folder such as engine/ goes with its last file
                (folder / parent).rmdir()
    for name in (*names, manifest.NAME):
        copy(name)


def _earlier_files(folder: Path) -> dict[str, str]:
    return read_manifest(folder).files if (folder / manifest.NAME).is_file() else {}
