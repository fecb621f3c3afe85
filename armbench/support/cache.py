"""Exports and reference outputs, cached by content. An entry is a folder that appears whole or not at all."""

from __future__ import annotations

import functools
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import platformdirs

from armbench.support.errors import UsageError
from armbench.support.files import file_hash, text_hash
from armbench.worker.store import prune

_INDEX = "index.json"


def folder() -> Path:
    return Path(os.environ.get("ARMBENCH_CACHE") or platformdirs.user_cache_dir("armbench")).absolute()


def entries() -> Path:
    return folder() / "entries"


def cached(key: Iterable[object], make: Callable[[Path], list[Path]]) -> dict[Path, str]:
    """The files that `make` writes into a folder, with their hashes. A damaged entry is made again."""
    entry = entries() / text_hash(_code_hash(), *key)[:32]
    if files := _intact(entry):
        return files
    try:
        entries().mkdir(parents=True, exist_ok=True)
        prune(str(entries()))
        with tempfile.TemporaryDirectory(prefix=".", dir=entries()) as scratch:
            (new := Path(scratch, "new")).mkdir()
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
def _code_hash() -> str:
    """Part of every key, so that the cache never hides a fix."""
    package = Path(__file__).parent.parent
    sources = [
        path for part in ("graph", "formats", "runtimes", "checking", "measure") for path in (package / part).rglob("*")
    ]
    return text_hash(np.__version__, [file_hash(path) for path in sorted(sources) if path.suffix in (".py", ".cl")])
