"""xopenme's timer file: timer 0 is setup, and so is `execution_time`; timer 1 is test."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from armbench.support import log
from armbench.support.files import NotWritten, PathLike, atomic_write, is_stream, write_file

DEFAULT_NAME = "tmp-ck-timer.json"
_VARIABLE = "XOPENME_TIME_FILE"
_TIMERS = re.compile(rb'\s*\{.*"execution_time', re.DOTALL)


def location(path: PathLike | None = None) -> Path:
    return Path(path or os.environ.get(_VARIABLE) or DEFAULT_NAME)


def remove_stale(path: Path) -> None:
    """CK collects whatever file it finds, so an earlier run's must not outlive a run that fails.

    This comes before all else, when the inputs are not yet known, so any other kind of file is left for `make_ready`.
    """
    with contextlib.suppress(OSError):
        if path.name == DEFAULT_NAME or (path.is_file() and _holds_timers(path)):
            path.unlink()


def _holds_timers(path: Path) -> bool:
    with open(path, "rb") as file:
        return bool(_TIMERS.match(file.read(1 << 16)))


@contextlib.contextmanager
def needed_only_if_named(path: PathLike | None) -> Iterator[None]:
    """Only CK wants the default file, so a working folder that is read-only or full must not stop a run."""
    try:
        yield
    except NotWritten as error:
        if path or os.environ.get(_VARIABLE):
            raise
        log.note(str(error))


def make_ready(path: Path) -> None:
    """Remove what is there, and find out before measuring, not after, that the file could not be written."""
    if is_stream(path):
        return
    with atomic_write(path):
        pass
    path.unlink(missing_ok=True)


def write(path: Path, timers: Sequence[float], state: Sequence[str] = ()) -> None:
    """`state` holds the JSON members of `run_time_state`; by default, the first two timers."""
    clocks = {"execution_time": timers[0]} | {f"execution_time_kernel_{i}": time for i, time in enumerate(timers)}
    outer = ",\n ".join(_members(clocks))
    inner = ",\n  ".join(state or _members({"setup": timers[0], "test": timers[1]}))
    write_file(path, f'{{\n {outer},\n "run_time_state":{{\n  {inner}\n }}\n}}\n')


def _members(seconds: Mapping[str, float]) -> list[str]:
    return [f'"{key}":{value:.9f}' for key, value in seconds.items()]
