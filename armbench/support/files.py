"""Reading and writing files so that a crash leaves nothing half-written."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from armbench.support.errors import UsageError, naming_unreadable, reason_of
from armbench.support.overwriting import note_inputs, refuse_if_input

PathLike = str | os.PathLike[str]


class NotWritten(UsageError):
    """`reason` is the system's own, such as a full disk."""

    def __init__(self, what: object, reason: str, remedy: str | None = None) -> None:
        super().__init__(f"cannot write {what}: {reason}", remedy)
        self.reason = reason


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole."""
    path = Path(path)
    refuse_if_input(path)
    try:
        with open(path, "wb") if is_stream(path) else _replacing(path) as file:
            yield file
    except OSError as error:
        raise NotWritten(path, reason_of(error)) from None


def write_file(path: PathLike, content: str | bytes) -> Path:
    with atomic_write(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return Path(path)


def copy_file(source: PathLike, path: PathLike) -> Path:
    with reading(source), open(source, "rb") as original, atomic_write(path) as file:
        shutil.copyfileobj(original, file)
    return Path(path)


def is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which is written to and never replaced."""
    return os.path.exists(path) and (path.is_char_device() or path.is_fifo())


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.parent / f".{os.urandom(6).hex()}.partial"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # Given a file that is only for writing, NumPy goes round it through C, and then may not notice a full disk.
        with open(partial, "w+b") as file:
            yield file
        refuse_if_input(path)  # it may have been read meanwhile
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    """Blame a failure on the temporary folder, and not on the file that is being read."""
    try:
        yield
    except OSError as error:
        raise temporary_failure(error) from None


def temporary_failure(error: OSError) -> NotWritten:
    place = f" in {tempfile.tempdir}" if tempfile.tempdir else ""  # there is none if no folder was usable
    return NotWritten(f"a temporary file{place}", reason_of(error), "Free some space, or set TMPDIR to another folder")


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn a failure to read `path` into a message that names it, and note it as an input."""
    note_inputs([path])
    with naming_unreadable(path):
        yield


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
