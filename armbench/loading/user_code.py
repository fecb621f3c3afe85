"""Running a model that is a .py file."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from armbench.frontend.stream import describing
from armbench.support.errors import ArmbenchError, UsageError


@contextlib.contextmanager
def running_user_code(path: Path) -> Iterator[None]:
    """Let a model file import its neighbours, keep its prints out of --json, and report its errors by line."""
    token = describing.set(True)
    folder = str(path.resolve().parent)
    sys.path.append(folder)
    imported_before = set(sys.modules)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        cause = error if isinstance(error, ArmbenchError) else f"{type(error).__name__}: {error}"
        raise UsageError(f"{where}: {cause}") from None
    finally:
        sys.path.remove(folder)
        _forget_neighbours(sys.modules.keys() - imported_before, folder)
        describing.reset(token)


def _forget_neighbours(modules: set[str], folder: str) -> None:
    """Another model's neighbours may have the same names."""
    for name in modules:
        file = str(getattr(sys.modules[name], "__file__", ""))
        if file.startswith(os.path.join(folder, name.partition(".")[0])):
            del sys.modules[name]
