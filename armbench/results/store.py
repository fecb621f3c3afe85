"""The store: a folder with one file for each result, so that stores merge by copying."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from armbench.results.migration import decode_result
from armbench.results.record import Result
from armbench.support.errors import UsageError
from armbench.support.files import NotWritten, PathLike, atomic_write


class NotSaved(UsageError):
    """Carries the result that could not be stored, so that it is not lost as well."""

    def __init__(self, error: UsageError, result: Result) -> None:
        super().__init__(error)
        self.result, self.reason = result, error.reason if isinstance(error, NotWritten) else str(error)


def make_ready(folder: PathLike) -> None:
    """Find out before measuring, not after, that a result could not be kept."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot keep results in {folder}: {error.strerror}. Choose another with --results") from None
    if not os.access(folder, os.W_OK):
        raise UsageError(f"cannot keep results in {folder}: it is read-only. Choose another with --results")


def path_of(result: Result, folder: PathLike) -> Path:
    """The result's random id keeps its name apart from every other's."""
    parts = (re.sub("[-:]", "", result.date or ""), result.model.name[:40], result.config.runtime, result.id)
    return Path(folder, "-".join(re.sub(r"\W+", "_", part, flags=re.ASCII) for part in parts if part) + ".json")


def save(result: Result, folder: PathLike) -> Path:
    path = path_of(result, folder)
    try:
        with atomic_write(path) as file:
            file.write(f"{result.to_json()}\n".encode())
            file.flush()
            os.fsync(file.fileno())  # boards lose power
    except UsageError as error:
        raise NotSaved(error, result) from None
    return path


def results_of_sweep(folder: PathLike, sweep: str) -> list[Result]:
    """Oldest first. A damaged file counts as not measured; `report` names it."""
    found = []
    for path in sorted(Path(folder).glob("*.json")):
        with contextlib.suppress(OSError, UsageError):
            if sweep.encode() in (text := path.read_bytes()):
                found.append(decode_result(text, path))
    return found
