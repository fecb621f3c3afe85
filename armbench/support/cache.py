"""Exports and reference outputs, cached by content. An entry is a folder that appears whole or not at all."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import platformdirs

from armbench.support.errors import UsageError
from armbench.support.files import file_hash, text_hash
from armbench.worker.store import Hold, claim, prune, remove_unless_held

_INDEX = "index.json"


def folder() -> Path:
    return Path(os.environ.get("ARMBENCH_CACHE") or platformdirs.user_cache_dir("armbench")).absolute()


def entries() -> Path:
    return folder() / "entries"


class Entry(dict[Path, str]):
    """An entry's files, with their hashes. While this object lives, nothing prunes or clears them."""

    def __init__(self, folder: Path, hashes: Mapping[str, str], hold: Hold) -> None:
        super().__init__({folder / name: digest for name, digest in hashes.items()})
        self._hold = hold


def cached(key: str, make: Callable[[Path], list[Path]]) -> Entry:
    """The files that `make` writes into a folder. Keep the answer while they are in use. A damaged entry is made again.

    `key` is a hash of all that shapes them, the code included: see `Identity.key`.
    """
    entry = entries() / key[:32]
    if files := _intact(entry):
        return files
    try:
        with _scratch() as scratch:
            new = scratch / "new"
            hold = claim(str(new))
            hashes = {path.name: file_hash(path) for path in make(new)}
            (new / _INDEX).write_text(json.dumps(hashes))
            if files := _intact(entry):  # another run got there first, and may be using it
                return files
            with contextlib.suppress(FileNotFoundError):
                entry.rename(scratch / "damaged")
            new.rename(entry)
    except OSError as error:
        if files := _intact(entry):
            return files
        raise UsageError(f"cannot write to the cache {folder()}: {error.strerror}. Set ARMBENCH_CACHE") from None
    return Entry(entry, hashes, hold)


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    path = entries() / f".{os.urandom(6).hex()}"
    hold = claim(str(path))
    try:
        prune(str(entries()))
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
        del hold


def clear() -> int:
    """Returns how many entries stay because a run is using them."""
    return sum(not remove_unless_held(str(path)) for path in entries().glob("*"))


def _intact(entry: Path) -> Entry | None:
    try:
        hold = Hold(str(entry))
        files = Entry(entry, json.loads((entry / _INDEX).read_text()), hold)
        os.utime(entry)
        return files if all(file_hash(path) == digest for path, digest in files.items()) else None
    except (OSError, ValueError, AttributeError):
        return None


@functools.cache
def code_hash(package: Path = Path(__file__).parents[1]) -> str:
    """Of all of a package's source, so that the cache never hides a fix."""
    sources = sorted([*package.rglob("*.py"), *package.rglob("*.cl")])
    return text_hash([file_hash(path) for path in sources])
