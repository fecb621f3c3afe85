"""Exports and reference outputs, cached by content. An entry is a folder that appears whole or not at all."""

from __future__ import annotations

import functools
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

from armbench.support.errors import UsageError
from armbench.support.files import file_hash, text_hash
from armbench.worker.store import prune

_INDEX = "index.json"


def folder() -> Path:
    return Path(os.environ.get("ARMBENCH_CACHE") or platformdirs.user_cache_dir("armbench")).absolute()


def entries() -> Path:
    return folder() / "entries"


def cached(key: str, make: Callable[[Path], list[Path]]) -> dict[Path, str]:
    """The files that `make` writes into a folder, with their hashes. A damaged entry is made again.

    `key` is a hash of all that shapes them, the code included: see `Identity.key`.
    """
    entry = entries() / key[:32]
    if files := _intact(entry):
        return files
    try:
        entries().mkdir(parents=True, exist_ok=True)
        prune(str(entries()))
        with tempfile.TemporaryDirectory(prefix=".", dir=entries()) as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            hashes = {path.name: file_hash(path) for path in make(new)}
            (new / _INDEX).write_text(json.dumps(hashes))
            if files := _intact(entry):  # another run got there first, and may be using it
                return files
            if entry.exists():
                entry.rename(Path(scratch, "damaged"))
            new.rename(entry)
    except OSError as error:
        if files := _intact(entry):
            return files
        raise UsageError(f"cannot write to the cache {folder()}: {error.strerror}. Set ARMBENCH_CACHE") from None
    return {entry / name: digest for name, digest in hashes.items()}


def clear() -> None:
    shutil.rmtree(entries(), ignore_errors=True)


def _intact(entry: Path) -> dict[Path, str]:
    try:
        files = {entry / name: digest for name, digest in json.loads((entry / _INDEX).read_text()).items()}
        os.utime(entry)
        return files if all(file_hash(path) == digest for path, digest in files.items()) else {}
    except (OSError, ValueError, AttributeError):
        return {}


@functools.cache
def code_hash(package: Path = Path(__file__).parents[1]) -> str:
    """Of all of a package's source, so that the cache never hides a fix."""
    sources = sorted([*package.rglob("*.py"), *package.rglob("*.cl")])
    return text_hash([file_hash(path) for path in sources])
