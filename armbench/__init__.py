"""Benchmark neural-network inference on Arm boards.

The public API is the names below, `armbench.frontend` and `armbench.xopenme`. Every other module is internal.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from armbench.worker import telemetry as _telemetry

if TYPE_CHECKING:
    from armbench.errors import ArmbenchError, UsageError
    from armbench.measure.compare import compare
    from armbench.measure.evaluate import evaluate
    from armbench.measure.export import export
    from armbench.measure.mlperf import mlperf
    from armbench.measure.profile import profile
    from armbench.measure.run import run
    from armbench.measure.sweep import sweep
    from armbench.measure.trace import trace
    from armbench.results.record import Result

__version__ = "0.1.0"
__all__ = [
    "ArmbenchError",
    "Result",
    "UsageError",
    "compare",
    "evaluate",
    "export",
    "mlperf",
    "profile",
    "run",
    "sweep",
    "trace",
]

_telemetry.switch_off()

_HOMES = {"ArmbenchError": "errors", "UsageError": "errors", "Result": "results.record"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command pays only for what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'armbench' has no attribute '{name}'")
    return getattr(importlib.import_module(f"armbench.{_HOMES.get(name, f'measure.{name}')}"), name)
