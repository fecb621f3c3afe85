"""Runs the model as it was timed and scored, through the very code that did that, which is in loader/.

    python infer.py photo.jpg [--json]   gives the answer for a picture, or for a sound if that is what the model takes
    python infer.py "a prompt" [--json]  answers it, if the model is a language model
    python infer.py                      checks the files and the test vector

In your own program:

    import infer
    predict = infer.predictor()
    for found in predict("photo.jpg"):
        print(found["name"], found["score"])

`infer.start()` gives the bare model instead, as a function from and to dicts of arrays by name. manifest.json gives
each array's shape, type and layout, and has marks and notes to read first. Bad input raises ValueError.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import signal
import sys
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np


def predictor(pin: bool = True) -> Any:
    """A function from a picture to dicts, each with a class, name and score, and any box, keypoints or mask.

    For a model of sound, from a file or samples to a dict for each frame. Its `step` takes a live sound.
    For a language model, from a prompt to the answer. Its `stream` gives that in pieces.
    """
    manifest = read_manifest()
    with importing_only_from(bundled("loader")):
        for_pictures = import_module("armbench.pipeline.predictor").Predictor
        for_sounds = import_module("armbench.pipeline.listener").Listener
        for_prompts = import_module("armbench.pipeline.talker").Talker
    if manifest["chat"]:
        return for_prompts(manifest["chat"], load(pin))
    if manifest["sound"]:
        return for_sounds(manifest, dict(np.load(bundled("silence.npz"))), load(pin), lambda: load(pin))
    if not manifest["decoding"]:
        given = "prompt" if manifest["settings"]["context"] else "picture"
        raise ValueError(f"this bundle cannot answer for a {given}: {manifest['no_decoding']}")
    means = {name: np.load(bundled(name)) for name in ["mean_image.npy"] if name in manifest["files"]}
    return for_pictures(manifest, {**np.load(bundled("input.npz")), **means}, load(pin))


def start(pin: bool = True) -> Callable[[Any], Any]:
    """The bare model. `pin` keeps this thread, and those it starts, to the cores that were timed."""
    model, tensors = load(pin), read_manifest()["inputs"]
    with importing_only_from(bundled("loader")):
        checked_inputs = import_module("armbench.pipeline.feeding").checked_inputs

    def infer(inputs: Any) -> Any:
        model.set_inputs(checked_inputs(inputs, tensors))
        model.infer()
        return model.outputs()

    return infer


def load(pin: bool) -> Any:
    """The runtime's adapter, with the manifest's settings."""
    manifest = read_manifest()
    settings, path = dict(manifest["settings"]), bundled(manifest["file"])
    cpus = set(settings.pop("cpus"))
    if pin and cpus and hasattr(os, "sched_setaffinity") and cpus <= os.sched_getaffinity(0):
        os.sched_setaffinity(0, cpus)
    with importing_only_from(bundled("loader")):
        import_module("armbench.worker.telemetry").switch_off()
        cache = import_module("armbench.worker.store").cache_folder()
        complete = import_module("armbench.worker.adapter").Settings(**settings, cache=cache, built=str(path.parent))
        return import_module(manifest["adapter"]).Model(str(path), complete)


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
    """While a new bundle is taking the place of an old one, it lies whole in a folder of its own."""
    here = Path(__file__).resolve().parent
    return (here / ".next-bundle" if (here / ".next-bundle").is_dir() else here) / name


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
        if digest_of(bundled(name)) != digests[name]:
            sys.exit(f"FAILED: {name} is damaged, or has been changed")


def digest_of(path: Path) -> str:
    """A piece at a time, since a model may fill most of the memory."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest()


def check_answer() -> None:
    manifest = read_manifest()
    outputs, tolerance = start()(dict(np.load(bundled("input.npz")))), manifest["tolerance"]
    if manifest["decoding"] and find_spec("PIL"):
        predictor()(np.zeros((48, 64, 3), np.uint8))
    if manifest["sound"]:
        predictor()(np.zeros(2 * manifest["sound"]["hop"], np.float32))
    if manifest["chat"]:
        predictor()("Hello", 2)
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


def show(answer: Any, as_json: bool) -> None:
    answer = [{key: value for key, value in found.items() if key != "mask"} for found in answer]
    if as_json:
        print(json.dumps(answer))
        return
    if answer and "class" not in answer[0]:
        show_frames(answer)
        return
    names = ["".join(filter(str.isprintable, found["name"] or f"class {found['class']}")) for found in answer]
    for name, found in zip(names, answer):
        box = "".join(f"{edge:7.0f}" for edge in found.get("box", ()))
        print(f"{found['score']:.3f}  {name.ljust(max(map(len, names)))}{box}".rstrip())
    if not answer:
        print("nothing was found")


def show_frames(frames: Any) -> None:
    for frame in frames:
        seconds = frame.pop("time")
        values = (f"{name} {np.array2string(np.ravel(x), 200, 4, True, threshold=8)}" for name, x in frame.items())
        print(f"{seconds:.3f} s  {'  '.join(values)}")


def talk(prompt: str, as_json: bool) -> None:
    talker = predictor()
    if as_json:
        print(json.dumps({"text": talker(prompt), "cut_short": talker.was_cut_short}))
        return
    for piece in talker.stream(prompt):
        print("".join(letter for letter in piece if letter.isprintable() or letter in "\n\t"), end="", flush=True)
    print(" [cut short]" if talker.was_cut_short else "")


def main() -> None:
    parser = argparse.ArgumentParser(description="Give the model's answer for a file. With none, check the bundle.")
    parser.add_argument("file", nargs="?", help="a picture, a WAV or FLAC file, or a language model's prompt")
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    arguments = parser.parse_args()
    if arguments.json and not arguments.file:
        parser.error("--json needs a picture, a sound or a prompt")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it quietly
    check_files()
    manifest = read_manifest()
    is_language = bool(manifest["settings"]["context"])
    if arguments.file and not (is_language or manifest["sound"] or find_spec("PIL")):
        sys.exit(f"FAILED: reading a picture needs Pillow. Install it with: {sys.executable} -m pip install pillow")
    try:
        if is_language and arguments.file is not None:
            talk(arguments.file, arguments.json)
        elif arguments.file:
            show(predictor()(arguments.file), arguments.json)
        else:
            check_answer()
            print(f"marks: {', '.join(manifest['marks']) or 'none'}\npassed")
    except ImportError as error:
        sys.exit(f"FAILED: {error}. The model was timed with {manifest['runtime']} {manifest['runtime_version']}")
    except ValueError as error:
        sys.exit(f"FAILED: {error}")


if __name__ == "__main__":
    main()
