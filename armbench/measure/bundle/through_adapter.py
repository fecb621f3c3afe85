"""Runs the model through the code that armbench timed it with, which is in adapter.zip."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def load(path: Path, settings: Any) -> Callable[[Any], Any]:
    sys.path.insert(0, str(path.parent / "adapter.zip"))
    importlib.import_module("armbench.worker.telemetry").switch_off()
    cache = importlib.import_module("armbench.worker.store").cache_folder()
    adapter = importlib.import_module("bundled").adapter
    told = {name: value for name, value in settings.items() if name != "cpus"}
    model = adapter.Model(str(path), importlib.import_module("armbench.worker.adapter").Settings(**told, cache=cache))

    def infer(inputs: Any) -> Any:
        model.set_inputs(inputs)
        model.infer()
        return model.outputs()

    return infer
