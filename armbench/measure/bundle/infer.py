"""Runs the model as it was timed, through the very code that timed it, which is in loader/.

`python infer.py` checks the files and the test vector. In your own program:

    from infer import start
    infer = start()
    outputs = infer(inputs)

Both are dicts of arrays by name. manifest.json gives each array's shape, type and layout, and has notes to read first.
Where it gives an input's preprocessing, resize the picture, and then take (pixel * scale - mean) / std of 0..255.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np


def start(pin: bool = True) -> Callable[[Any], Any]:
    """Load the model with the manifest's settings. `pin` keeps this thread, and those it starts, to the timed cores."""
    manifest = read_manifest()
    settings = manifest["settings"]
    if pin and hasattr(os, "sched_setaffinity") and set(settings["cpus"]) <= os.sched_getaffinity(0):
        os.sched_setaffinity(0, settings["cpus"])
    return load(bundled(manifest["file"]), settings)


def load(path: Path, settings: Any) -> Callable[[Any], Any]:
    """`path` is a model file in this bundle's folder."""
    told = {name: value for name, value in settings.items() if name != "cpus"}
    with importing_only_from(bundled("loader")):
        import_module("armbench.worker.telemetry").switch_off()
        cache = import_module("armbench.worker.store").cache_folder()
        complete = import_module("armbench.worker.adapter").Settings(**told, cache=cache, built=str(path.parent))
        model = import_module(read_manifest()["adapter"]).Model(str(path), complete)

    def infer(inputs: Any) -> Any:
        model.set_inputs(inputs)
        model.infer()
        return model.outputs()

    return infer


@contextmanager
def importing_only_from(folder: Path) -> Iterator[None]:
    """Its packages hide any of the same name for a while, so an installed armbench or another bundle is left alone."""
    packages = {path.stem for path in folder.iterdir()}

    def take_out_modules() -> Any:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}

    hidden, wrote_no_bytecode = take_out_modules(), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        sys.path.remove(str(folder))
        take_out_modules()
        sys.modules.update(hidden)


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
