"""The requests of the worker that watches a machine while others are timed on it. It never imports NumPy."""

from __future__ import annotations

import importlib.util
from typing import TYPE_CHECKING

from . import board

if TYPE_CHECKING:
    from .sensors import Reading, Sampler

_sampler: Sampler | None = None


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def readings() -> list[Reading]:
    """The sensors' readings since the last call. The first call starts the sampling."""
    global _sampler
    if _sampler is None:
        from .sensors import Sampler, Sensors

        _sampler = Sampler(Sensors())
        _sampler.start()
    return _sampler.take()


def available_bytes() -> int | None:
    for line in board.Folder("/").text("proc/meminfo").splitlines():
        if line.startswith("MemAvailable"):
            return int(line.split()[1]) * 1024
    return None
