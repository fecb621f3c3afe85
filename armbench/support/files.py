"""Reading and writing files so that a crash leaves nothing half-written."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from armbench.support.errors import UsageError
from armbench.support.overwriting import note_inputs, refuse_if_input

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole."""
    path = Path(path)
    refuse_if_input(path)
    partial = path.parent / f".{os.urandom(6).hex()}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(partial, "wb") as file:
                yield file
            refuse_if_input(path)  # it may have been read meanwhile
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn a failure to read `path` into a message that names it, and note it as an input."""
    note_inputs([path])
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise UsageError(f"cannot read {path}: it is not UTF-8 text") from None


def read_text(path: PathLike) -> str:
    with reading(path):
        return Path(path).read_text(encoding="utf-8-sig")


def file_hash(path: PathLike) -> str:
    digest = hashlib.sha256()
    with reading(path), open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def text_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
