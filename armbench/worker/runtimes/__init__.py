"""One adapter for each runtime.

Importing an adapter's module imports its runtime. The module has `VERSION`, and a `Runtime` class derived from Adapter.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    import numpy as np


class Unavailable(Exception):
    """This machine or this build of the runtime lacks what was asked for. The message says how to get it."""


class Adapter:
    """Making one is the setup phase: from the artifact on disk to a runtime that is ready to infer.

    `settings` has `target` (neon, cpu, cl, cuda or tensorrt), `threads`, `type`, `shapes` (of the inputs, by name),
    `options` (the runtime's own settings, as text), `cache` (a folder on this machine) and, in a profile, `profile`.
    """

    infer: Callable[[], Any]
    """One inference, from inputs in place to outputs complete. It is all that the clock encloses."""

    def __init__(self, path: str, settings: dict[str, Any]) -> None:
        raise NotImplementedError

    def set_inputs(self, arrays: dict[str, np.ndarray]) -> None:
        raise NotImplementedError

    def outputs(self) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """What really ran, as fields of the result's `config`. Asked after the first inference."""
        raise NotImplementedError

    def profile(self, count: int) -> list[tuple[str, str, float]] | None:
        """(name, operator, seconds) for every step of `count` inferences, or None without a profiler."""
        return None
