"""Benchmark neural-network inference on Arm boards.

The public API is the names below, `armbench.frontend` and `armbench.xopenme`. docs/architecture.md lists what a package
that adds a runtime or a workload may use as well. Every other module is internal.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from armbench.worker import telemetry as _telemetry

if TYPE_CHECKING:
    from armbench.commands.compare import compare
    from armbench.commands.doctor import doctor
    from armbench.commands.evaluate import evaluate
    from armbench.commands.export import export
    from armbench.commands.mlperf import mlperf
    from armbench.commands.profile import profile
    from armbench.commands.report import report
    from armbench.commands.run import run
    from armbench.commands.stored import load_results
    from armbench.commands.sweep import sweep
    from armbench.commands.trace import trace
    from armbench.results.record import Result
    from armbench.support.errors import ArmbenchError, UsageError

__version__ = "0.1.0"
__all__ = [
    "ArmbenchError",
    "Result",
    "UsageError",
    "compare",
    "doctor",
    "evaluate",
    "export",
    "load_results",
    "mlperf",
    "profile",
    "report",
    "run",
    "sweep",
    "trace",
]

_telemetry.switch_off()

_HOMES = {
    "ArmbenchError": "support.errors",
    "UsageError": "support.errors",
    "Result": "results.record",
    "load_results": "commands.stored",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command pays only for what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'armbench' has no attribute '{name}'")
    value = getattr(importlib.import_module(f"armbench.{_HOMES.get(name, f'commands.{name}')}"), name)
    if not isinstance(value, type):
        value = importlib.import_module("armbench.commands.calling").for_programs(value)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
