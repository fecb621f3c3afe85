"""From the MODEL of a command line to a Model."""

from __future__ import annotations

import difflib
import importlib
import inspect
import os
import reprlib
import runpy
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from importlib import resources
from pathlib import Path

from armbench.formats import npy, torch
from armbench.formats.format import Format
from armbench.formats.hub.fetching import is_on_hub
from armbench.formats.registry import format_of, model_in
from armbench.frontend.stream import Stream
from armbench.graph.model import Grid, Model
from armbench.loading import bundles, language
from armbench.loading.user_code import running_user_code
from armbench.models import ALIASES, BUILT_IN
from armbench.options import ModelOptions, PictureOptions
from armbench.pipeline.preprocessing import Preprocessing
from armbench.support.errors import UsageError
from armbench.support.files import PathLike

Source = PathLike | Stream | Model

VALUE_OPTIONS = ("scale", "mean", "mean_file", "std")
_STREAM_OPTIONS = ("data", "batch")


def load_model(source: Source, options: ModelOptions, more_formats: Iterable[Format] = ()) -> Model:
    model = source if isinstance(source, Model) else _load(source, options, more_formats)
    if model.graph and not model.graph.is_synthetic and "synthetic" in (w.origin for w in model.graph.weights.values()):
        return replace(model, graph=replace(model.graph, is_synthetic=True))
    return model


def _load(source: PathLike | Stream, options: ModelOptions, more_formats: Iterable[Format]) -> Model:
    if isinstance(source, Stream):
        options.allow_only((), "a Stream that is already built")
        return source._model()
    found = locate(source)
    if is_on_hub(found):
        return language.open_on_hub(str(found), options, more_formats)
    if isinstance(found, str):
        module, function = BUILT_IN[found]
        build = getattr(importlib.import_module(f"armbench.models.{module}"), function)
        options.allow_only(_STREAM_OPTIONS, f"the stream '{found}'")
        weights = _bundled_weights(found) if options.data is None else options.weights
        model = build(weights, options.batch or 1)._model()
        return _with_batch_checked(replace(model, name=found, hints=replace(model.hints, task="classify")), options)
    if bundles.is_bundle(found):
        return bundles.open_bundle(found, options, more_formats)
    if found.is_dir():
        if whole := language.open_folder(found, options, more_formats := list(more_formats)):
            return whole
        found = model_in(found, more_formats)
    if found.suffix.lower() == ".py":
        with running_user_code(found):
            build = runpy.run_path(str(found)).get("build")
            if not callable(build):
                raise UsageError("it has no function build(data_path, batch_size)")
            return _from_file(found, build, options)
    format = format_of(found, more_formats)
    options.allow_only(format.model_options, found)
    return format.open(found, options)


def locate(source: PathLike) -> str | Path:
    """A built-in model's own name, one on the hub, or a file or a folder that exists."""
    if not isinstance(source, str | os.PathLike):
        kinds = "a name, a path, a Stream, an onnx.ModelProto or a PyTorch module"
        raise UsageError(f"a model is {kinds}, not {type(source).__name__}")
    if is_on_hub(source):
        return str(source)
    name = str(source).strip().lower()
    if (name := ALIASES.get(name, name)) in BUILT_IN:
        return name
    if os.path.isfile(source) or os.path.isdir(source):
        return Path(source)
    close = difflib.get_close_matches(name, BUILT_IN, 1)
    hint = f"Did you mean {close[0]}?" if close else "`armbench models` lists the built-in ones."
    raise UsageError(f"there is no model file or built-in model '{source}'. {hint}")


def with_preprocessing(model: Model, options: PictureOptions, default: Preprocessing | None = None) -> Model:
    """The model with the options laid over its own preprocessing, or over `default` where it has none."""
    changes = {o.name: value for o in fields(PictureOptions) if (value := getattr(options, o.name)) is not None}
    _, spec = model.first_input
    if changes.keys() & set(VALUE_OPTIONS):
        plain = {"scale": 1.0, "mean": (0.0,), "std": (1.0,)}
        changes = (plain if spec.preprocessing and spec.preprocessing.as_a_whole else {}) | changes | {"guessed": False}
    elif spec.grid and len(spec.shape) == 4:
        default = _bytes_as_they_are(spec.grid)
    if not changes and not default:
        return model
    if mean_file := changes.pop("mean_file", None):
        from armbench.formats.cntk.mean_file import read_mean_image

        changes = {"mean": (0.0,), "bgr": True, **changes}
        in_bgr = read_mean_image(mean_file)
        changes["mean_image"] = in_bgr if changes["bgr"] else in_bgr[..., ::-1]
    own = spec.preprocessing or default or Preprocessing(guessed=True)
    return model.with_first_input(preprocessing=replace(own, **changes))


def _bytes_as_they_are(grid: Grid) -> Preprocessing | None:
    """A quantised input's 256 steps stand for a picture's 256 levels, so its own scale is the preprocessing."""
    low, _ = grid.limits
    return Preprocessing(scale=grid.scale, mean=(-low,)) if grid.dtype in ("int8", "uint8") else None


def _from_file(path: Path, build: Callable[..., object], options: ModelOptions) -> Model:
    if inspect.signature(build).parameters:
        built = build(options.weights, options.batch or 1)
        graph = built._model().graph if isinstance(built, Stream) and options.data is None else None
        if graph and npy.holds_weights_of(graph, path.parent):
            built = build(str(path.parent), options.batch or 1)
    elif options.data:
        raise UsageError("--data needs a function build(data_path, batch_size)")
    else:
        built = build()
    if isinstance(built, Stream):
        options.allow_only(_STREAM_OPTIONS, f"the stream '{path.stem}'")
        return _with_batch_checked(replace(built._model(), name=path.stem), options)
    if not torch.is_module_with_examples(built):
        wanted = "its Stream, or a PyTorch module and its example inputs"
        raise UsageError(f"build() must return {wanted}, not {reprlib.repr(built)}")
    options.allow_only((*_STREAM_OPTIONS, "outputs"), path)
    return torch.open_module(path.stem, *built, options)


def _with_batch_checked(model: Model, options: ModelOptions) -> Model:
    if options.batch not in (None, model.batch):
        raise UsageError(f"--batch is {options.batch}, but build() made a batch of {model.batch}")
    return model


def _bundled_weights(name: str) -> str:
    folder = Path(str(resources.files("armbench.weights")), name)
    return str(folder) if folder.is_dir() else ""
