"""The requests of the worker that watches a machine while others are timed on it. It never imports NumPy."""

from __future__ import annotations

import importlib.util
from typing import Any

from . import board

_sampler: Any = None


def survey(modules: list[str]) -> dict[str, Any]:
    return {**board.facts(), "installed": [name for name in modules if importlib.util.find_spec(name)]}


def readings() -> list[dict[str, Any]]:
    """The sensors' readings since the last call. The first call starts the sampling."""
    global _sampler
    if _sampler is None:
        from .sensors import Sampler, Sensors

        _sampler = Sampler(Sensors())
        _sampler.start()
    return _sampler.take()


def available_bytes() -> int | None:
    lines = board.Folder("/").text("proc/meminfo").splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith("MemAvailable")), None)
