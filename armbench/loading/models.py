"""From the MODEL of a command line to a Model."""

from __future__ import annotations

import contextlib
import difflib
import importlib
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from importlib import resources
from pathlib import Path

from armbench.frontend.stream import Stream, describing
from armbench.graph.model import Model
from armbench.models import ALIASES, BUILT_IN
from armbench.options import ModelOptions, PictureOptions, flag
from armbench.support.errors import ArmbenchError, UsageError
from armbench.support.files import PathLike
from armbench.support.images import Preprocessing

__all__ = ["ModelOptions", "load_model", "locate", "with_preprocessing"]


def load_model(source: PathLike | Stream, options: ModelOptions) -> Model:
    if isinstance(source, Stream):
        _refuse(options, "a Stream that is already built", "data", "batch", "shape", "dim", "outputs", "signature")
        return source._model()
    if isinstance(path := locate(source), str):
        module, function = BUILT_IN[path]
        build = getattr(importlib.import_module(f"armbench.models.{module}"), function)
        return _from_stream(path, build, options, bundled=path)
    if path.suffix.lower() == ".py":
        with _running_user_code(path):
            build = runpy.run_path(str(path)).get("build")
            if not callable(build):
                raise UsageError("it has no function build(data_path, batch_size)")
            return _from_stream(path.stem, build, options)
    return _from_file(path, options)


def locate(source: PathLike) -> str | Path:
    """A built-in model's own name, or a file that exists."""
    name = str(source).strip().lower()
    if (name := ALIASES.get(name, name)) in BUILT_IN:
        return name
    if os.path.isfile(source):
        return Path(source)
    close = difflib.get_close_matches(name, BUILT_IN, 1)
    hint = f"Did you mean {close[0]}?" if close else "`armbench models` lists the built-in ones."
    raise UsageError(f"there is no model file or built-in model '{source}'. {hint}")


def with_preprocessing(model: Model, options: PictureOptions) -> Model:
    """The model with the options laid over its own preprocessing."""
    changes = {o.name: value for o in fields(PictureOptions) if (value := getattr(options, o.name)) is not None}
    if not changes:
        return model
    if mean_file := changes.pop("mean_file", None):
        from armbench.datasets.opening import read_mean_image

        changes = {"mean": (0.0,), "bgr": True, **changes}
        changes["mean_image"] = read_mean_image(mean_file)[..., :: 1 if changes["bgr"] else -1]
    name, spec = next(iter(model.inputs.items()))
    spec = replace(spec, preprocessing=replace(spec.preprocessing or Preprocessing(), **changes))
    return replace(model, inputs={**model.inputs, name: spec})


def _from_stream(name: str, build: Callable[[str, int], Stream], options: ModelOptions, bundled: str = "") -> Model:
    _refuse(options, f"the stream '{name}'", "shape", "dim", "outputs", "signature")
    stream = build(_weights(options, bundled), options.batch or 1)
    if not isinstance(stream, Stream):
        raise UsageError(f"build() must return its Stream, not {stream!r}")
    model = replace(stream._model(), name=name)
    if options.batch not in (None, model.batch):
        raise UsageError(f"--batch is {options.batch}, but build() made a batch of {model.batch}")
    return model


def _weights(options: ModelOptions, bundled: str = "") -> str:
    """The `data_path` to build with, which is empty for synthetic weights."""
    if options.data is None and bundled:
        folder = Path(str(resources.files("armbench.weights")), bundled)
        return str(folder) if folder.is_dir() else ""
    return "" if not options.data or options.data.lower() == "synthetic" else options.data


def _from_file(path: Path, options: ModelOptions) -> Model:
    from armbench.formats.sizes import Sizes

    sizes, outputs = Sizes(options.batch, options.shape, options.dim), options.outputs or ()
    match path.suffix.lower():
        case ".onnx":
            from armbench.formats.onnx.opening import open_onnx

            _refuse(options, path, "data", "signature")
            return open_onnx(path, sizes, outputs)
        case ".tflite" | ".lite":
            from armbench.formats.tflite.opening import open_tflite

            _refuse(options, path, "data", "outputs")
            return open_tflite(path, sizes, options.signature)
        case ".prototxt":
            from armbench.formats.caffe.opening import open_caffe

            _refuse(options, path, "signature")
            return open_caffe(path, _weights(options), sizes, outputs)
    from armbench.formats.trained.saved_model import is_saved_model, open_saved_model

    if not is_saved_model(path):
        kinds = "a .py, .onnx, .tflite or .prototxt file, or a model that `train` saved"
        raise UsageError(f"{path} is not a model: give {kinds}. Weights go in --data")
    _refuse(options, path, "data", "shape", "dim", "outputs", "signature")
    return open_saved_model(path, options.batch)


def _refuse(options: ModelOptions, model: object, *names: str) -> None:
    for name in names:
        if getattr(options, name):
            raise UsageError(f"{flag(name)} does not apply to {model}")


@contextlib.contextmanager
def _running_user_code(path: Path) -> Iterator[None]:
    """Let a model file import its neighbours, keep its prints out of --json, and report its errors by line."""
    token = describing.set(True)
    sys.path.append(folder := str(path.resolve().parent))
    imported_before = set(sys.modules)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        cause = error if isinstance(error, ArmbenchError) else f"{type(error).__name__}: {error}"
        raise UsageError(f"{where}: {cause}") from None
    finally:
        sys.path.remove(folder)
        for name in sys.modules.keys() - imported_before:  # another model's neighbours may have the same names
            if str(getattr(sys.modules[name], "__file__", "")).startswith(os.path.join(folder, name.partition(".")[0])):
                del sys.modules[name]
        describing.reset(token)
