"""Benchmark neural-network inference on Arm boards.

The public API is the names below, `armbench.frontend` and `armbench.xopenme`. Every other module is internal.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from armbench.errors import ArmbenchError, UsageError
    from armbench.measure.run import run
    from armbench.results.record import Result

__version__ = "0.1.0"
__all__ = ["ArmbenchError", "Result", "UsageError", "run"]

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "ArmbenchError": "errors",
    "UsageError": "errors",
    "Result": "results.record",
    "run": "measure.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'armbench' has no attribute '{name}'")
    return getattr(importlib.import_module(f"armbench.{_HOMES[name]}"), name)
