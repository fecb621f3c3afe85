"""The end of every bundle's infer.py. A runtime's own `load` goes before it. It keeps to Python 3.8."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np


def check(load: Any) -> None:
    """Check the files, and then the model's answer to the test vector."""
    folder = Path(__file__).resolve().parent
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    for name, digest in manifest["files"].items():
        if not name.endswith(".py") and hashlib.sha256((folder / name).read_bytes()).hexdigest() != digest:
            sys.exit(f"FAILED: {name} is damaged, or has been changed")

    settings = manifest["settings"]
    if hasattr(os, "sched_setaffinity") and set(settings["cpus"]) <= os.sched_getaffinity(0):
        os.sched_setaffinity(0, settings["cpus"])
    infer = load(folder / manifest["file"], settings)
    outputs = infer(dict(np.load(folder / "input.npz")))

    for name, expected in np.load(folder / "expected.npz").items():
        finite = np.isfinite(expected)
        got, wanted = outputs[name].reshape(expected.shape)[finite].astype(float), expected[finite].astype(float)
        error = np.linalg.norm(got - wanted) / (np.linalg.norm(wanted) or 1)
        print(f"{name}: error {error:.2g}, tolerance {manifest['tolerance']:.2g}")
        if not error <= manifest["tolerance"]:
            sys.exit(f"FAILED: {name} is not what the model gave when it was timed")
    print("passed")
