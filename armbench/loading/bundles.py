"""A bundle as a MODEL: its file, and the options that it was timed with."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats import npy
from armbench.formats.format import Format
from armbench.formats.registry import format_of
from armbench.graph.model import Hints, Model
from armbench.options import ModelOptions, Options, PictureOptions
from armbench.options.flags import parse_run_line
from armbench.pipeline.preprocessing import Preprocessing
from armbench.results import manifest
from armbench.results.manifest import Decoding, Manifest
from armbench.support.errors import UsageError
from armbench.support.files import file_hash, read_text
from armbench.support.labels import NAMELESS

_CPU_TARGETS = ("cpu", "neon")  # each stands for whatever CPU the bundle is now on
_NAMES_A_FILE = re.compile(r"(lib|plugin|extension|path|dir|file)[^=]*=|=.*(/|\.so\b|\.dylib|\.dll)", re.IGNORECASE)


def is_bundle(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and (_whole(Path(source)) / manifest.NAME).is_file()


def holds_language_model(folder: Path) -> bool:
    return bool(read_manifest(_whole(folder)).settings.context)


def parse_candidate(text: str) -> tuple[str, dict[str, Any]]:
    """The model and the options of a run line. A file or a bundle needs no quotes of its own."""
    return (text, {}) if os.path.isfile(text) or is_bundle(text) else parse_run_line(text)


def _whole(folder: Path) -> Path:
    """Where its files are, even if a sweep was killed as it replaced them."""
    return folder / manifest.NEXT if (folder / manifest.NEXT).is_dir() else folder


def read_manifest(folder: Path) -> Manifest:
    path = folder / manifest.NAME
    found = manifest.FORMAT.decode(read_text(path), path)
    named = [found.file, found.model, *filter(None, [found.tuner_file])]
    if strangers := [name for name in (*named, *found.files) if name not in found.files or not _is_inside(name)]:
        raise UsageError(f"{path} names a file that is not in its bundle: {strangers[0]!r}")
    return found


def _is_inside(name: str) -> bool:
    path = Path(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts and "\0" not in name


def open_bundle(folder: Path, options: ModelOptions, more_formats: Iterable[Format]) -> Model:
    """A mean picture comes with the model, since no option can carry it."""
    found = _checked_manifest(folder := _whole(folder))
    model = replace(format_of(folder / found.model, more_formats).open(folder / found.model, options), name=found.name)
    if model.file and (model.language or found.settings.type.startswith("int8")):  # its weights may be of other types
        model = replace(model, file=replace(model.file, type=found.settings.type))
    if found.decoding and not options.outputs:
        model = replace(model, hints=_with_meaning(model.hints, found.decoding))
    if manifest.MEAN_IMAGE not in found.files:
        return model
    _, spec = model.first_input
    mean_image = np.array(npy.open_array(folder / manifest.MEAN_IMAGE))
    return model.with_first_input(preprocessing=replace(spec.preprocessing or Preprocessing(), mean_image=mean_image))


def _with_meaning(hints: Hints, decoding: Decoding) -> Hints:
    """A converted file has lost the metadata of the user's own."""
    meaning, classes = decoding.meaning, tuple(name or NAMELESS for name in decoding.classes)
    keypoints = (meaning.keypoints[0], meaning.keypoints[1]) if meaning.keypoints and meaning.keypoints[1:] else None
    return replace(hints, classes=classes, class_count=meaning.class_count, keypoints=keypoints)


def _checked_manifest(folder: Path) -> Manifest:
    """A user may well edit infer.py."""
    found = read_manifest(folder)
    for name, digest in found.files.items():
        if name != manifest.SCRIPT and file_hash(folder / name) != digest:
            raise UsageError(f"{folder / name} is not the file that was bundled: it is damaged, or has been changed")
    return found


def with_own_options(source: object, given: Options, hears_dataset: bool = False) -> Options:
    """A bundle's, where none is `given` in their place. Any other MODEL has none."""
    if not is_bundle(source):
        return given
    folder = _whole(Path(str(source)))
    found = read_manifest(folder)
    own = _of_model(found) | (_of_runtime(found, folder) if given.runtime in (None, found.runtime) else {})
    own |= _of_inputs(found, folder, given, hears_dataset)
    try:
        Options(**own)  # type: ignore[arg-type]
    except UsageError as error:
        raise UsageError(f"{folder / manifest.NAME} has a bad setting: {error}") from None
    for option in given.changed():
        own.pop(option.name, None)
    _refuse_code(folder, own)
    return replace(given, **own)  # type: ignore[arg-type]


def _refuse_code(folder: Path, own: Mapping[str, Any]) -> None:
    """A manifest is anyone's text. What it would have run or loaded, the user must name."""
    settings = {f"{key}={value}" for key, value in own.get("runtime_option", {}).items()}
    flags = ["--delegate", own["delegate"]] if own.get("delegate") else []
    flags += ["--task", own["task"]] if (own.get("task") or "").strip().lower().endswith(".py") else []
    if any(map(_NAMES_A_FILE.search, settings)):
        flags += [word for setting in sorted(settings) for word in ("--runtime-option", setting)]
    if flags:
        problem = f"{folder / manifest.NAME} names a library or another file, which armbench loads only if you name it"
        raise UsageError(problem, f"If you trust it, give {shlex.join(flags)}")


def _of_inputs(found: Manifest, folder: Path, given: Options, hears_dataset: bool) -> dict[str, object]:
    """The test vector, as far as it still applies. A picture or a sound takes its place at the same size."""
    if (
        found.settings.context  # a language model, which has the check's own text
        or given.input
        or given.batch
        or given.shape
        or given.dim
        or given.signature not in (None, found.settings.signature)
    ):
        return {}
    if (sound := found.sound) and (given.audio or hears_dataset):
        hearing = {"state": sound.state, "sample_rate": sound.rate, "hop": sound.hop}
        return {"shape": found.settings.shapes, "input": str(folder / manifest.SILENCE), **hearing}
    if given.image or given.frames or given.audio:
        return {"shape": found.settings.shapes}
    own: dict[str, object] = {"input": str(folder / manifest.INPUT)}
    if found.figures.check and found.figures.check.passed and not (given.no_check or given.outputs):
        own["expect"] = str(folder / manifest.EXPECTED)
    return own


def _of_model(found: Manifest) -> dict[str, object]:
    """The picture's input is found by its preprocessing, since a tool that saves JSON may sort the keys."""
    preprocessing = next((tensor.preprocessing for tensor in found.inputs.values() if tensor.preprocessing), {})
    own = {option.name: preprocessing.get(option.name) for option in fields(PictureOptions)}
    if own["resize"] != "crop":
        own["crop_ratio"] = None
    return own | {"type": found.settings.type, "signature": found.settings.signature, "task": found.task}


def _of_runtime(found: Manifest, folder: Path) -> dict[str, object]:
    settings = found.settings
    return {
        "runtime": found.runtime,
        "target": None if settings.target in _CPU_TARGETS else settings.target,
        "threads": settings.threads,
        "runtime_option": settings.options,
        "delegate": settings.delegate,
        "fast_math": settings.fast_math,
        "convolution_method": found.config.convolution_method,
        "tuner_file": found.tuner_file and str(folder / found.tuner_file),
    }
