"""Temporary files that a runtime writes. On a full disk it cuts them short, and says nothing."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator

from .adapter import Unavailable


@contextlib.contextmanager
def temporary_folder() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield folder
        finally:  # in place of whatever error the short file led to
            refuse_if_full()


def refuse_if_full() -> None:
    """Call this while the files are still there."""
    try:
        with tempfile.TemporaryFile() as file:
            os.write(file.fileno(), b"\0")
    except OSError as error:
        problem = f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}"
        raise Unavailable(f"{problem}. Free some space, or set TMPDIR, on the machine that runs the model") from None
