"""The end of every bundle's infer.py. A runtime's own `load` goes before it. It keeps to Python 3.8."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from armbench.measure.bundle.through_adapter import load


def start(pin: bool = True) -> Callable[[Any], Any]:
    """Load the model with the manifest's settings. `pin` keeps this thread, and those it starts, to the timed cores."""
    manifest = read_manifest()
    settings = manifest["settings"]
    if pin and hasattr(os, "sched_setaffinity") and set(settings["cpus"]) <= os.sched_getaffinity(0):
        os.sched_setaffinity(0, settings["cpus"])
    return load(bundled(manifest["file"]), settings)


def bundled(name: str) -> Path:
    return Path(__file__).resolve().parent / name


def read_manifest() -> Any:
    return json.loads(bundled("manifest.json").read_text(encoding="utf-8-sig"))


def check_files() -> None:
    """This program is left out, since you may edit it."""
    try:
        digests = dict(read_manifest()["files"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"FAILED: manifest.json cannot be read: {type(error).__name__}: {error}")
    for name in sorted(digests.keys() - {"infer.py"}):
        if not bundled(name).is_file():
            sys.exit(f"FAILED: {name} is missing")
        if hashlib.sha256(bundled(name).read_bytes()).hexdigest() != digests[name]:
            sys.exit(f"FAILED: {name} is damaged, or has been changed")


def check_answer() -> None:
    manifest = read_manifest()
    try:
        infer = start()
    except ImportError as error:
        sys.exit(f"FAILED: {error}. The model was timed with {manifest['runtime']} {manifest['runtime_version']}")
    outputs, tolerance = infer(dict(np.load(bundled("input.npz")))), manifest["tolerance"]
    if tolerance is None:
        print("the model ran. It is random, so its answer cannot be compared")
        return
    for name, expected in np.load(bundled("expected.npz")).items():
        distance = relative_error(outputs[name], expected)
        print(f"{name}: error {distance:.2g}, tolerance {tolerance:.2g}")
        if not distance <= tolerance:
            sys.exit(f"FAILED: {name} is not what the model gave when it was timed")


def relative_error(got: Any, expected: Any) -> float:
    """Infinite if the shapes differ, or the places of infinities and NaNs."""
    finite = np.isfinite(expected)
    if not np.array_equal(np.isfinite(got), finite):
        return float("inf")
    got, expected = got[finite].astype(float), expected[finite].astype(float)
    return float(np.linalg.norm(got - expected) / (np.linalg.norm(expected) or 1))


if __name__ == "__main__":
    check_files()
    check_answer()
    print("passed")
