"""The guard that keeps a command from writing over one of its inputs, under whatever name or link.

`files.reading` notes every file that is read, and `files.atomic_write` asks before it replaces one, so neither a new
reader nor a new writer has to remember. A command also asks about its outputs early, before any long work.
"""

from __future__ import annotations

import itertools
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from armbench.support.errors import UsageError

PathLike = str | os.PathLike[str]
FileId = tuple[int, int]


class _Inputs:
    """A dataset may name a million files, so none is looked at until an output turns out to exist already."""

    def __init__(self) -> None:
        self.complete = False
        self._names: dict[str, None] = {}  # each once, however often it is read
        self._to_come: list[Iterator[PathLike]] = []
        self._by_id: dict[FileId | None, PathLike] = {}

    def add(self, paths: Iterable[PathLike]) -> None:
        if isinstance(paths, Iterator):
            self._to_come.append(paths)
        else:
            self._names.update(dict.fromkeys(os.fspath(path) for path in paths))

    def name_of(self, output: PathLike) -> PathLike | None:
        if not (file := _file_id(output)):
            return None
        self._by_id |= {_file_id(path): path for path in itertools.chain(*self._to_come, reversed(self._names))}
        self._names, self._to_come = {}, []
        name = self._by_id.get(file)
        return name if name and _file_id(name) == file else None  # a new file may have a deleted one's number


_inputs: ContextVar[_Inputs | None] = ContextVar("inputs", default=None)


@contextmanager
def sparing_inputs(writes: Sequence[PathLike | None] = ()) -> Iterator[None]:
    """While this lasts, a file that has been read cannot be replaced. It also serves as a decorator.

    At its end, each of `writes` is refused if it is such a file.
    """
    outer = _inputs.get()
    token = _inputs.set(outer if outer and not outer.complete else _Inputs())
    try:
        yield
        refuse_if_input(*writes)
    finally:
        _inputs.reset(token)


def note_inputs(paths: Iterable[PathLike]) -> None:
    """For files that a library reads, or that are read only later. A name that is no file's does no harm."""
    if (inputs := _inputs.get()) and not inputs.complete:
        inputs.add(paths)


def no_more_inputs() -> None:
    """What is read from now on is the command's own to update, such as a checkpoint or a tuner file."""
    if inputs := _inputs.get():
        inputs.complete = True


def refuse_if_input(*outputs: PathLike | None) -> None:
    inputs = _inputs.get()
    for output in outputs:
        if inputs and output and (name := inputs.name_of(output)):
            alias = "" if os.path.abspath(name) == os.path.abspath(output) else f"{name}, "
            raise UsageError(f"cannot write {output}: it is {alias}one of this command's inputs. Choose another name")


def _file_id(path: PathLike) -> FileId | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
