"""What --verbose shows on standard error: each step, the runtime's own log, and a worker's traceback."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_logger = logging.getLogger("armbench")


def note(text: str, source: str = "armbench") -> None:
    for line in text.splitlines():
        _logger.debug("%s: %s", source, line)


def is_verbose() -> bool:
    return _logger.isEnabledFor(logging.DEBUG)


@contextmanager
def verbose(wanted: bool = True) -> Iterator[None]:
    if not wanted or is_verbose():
        yield
        return
    handler, level = logging.StreamHandler(), _logger.level
    handler.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    _logger.addHandler(handler)
    _logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        _logger.setLevel(level)
        _logger.removeHandler(handler)


def takes_verbose(command: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Give a command the keyword `verbose`."""

    @functools.wraps(command)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        with verbose(bool(keywords.pop("verbose", False))):
            return command(*arguments, **keywords)

    return run
