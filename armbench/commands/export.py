"""`export`: a model as an ONNX file, a TFLite file, or a tree of .npy weights."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from armbench.formats import npy
from armbench.graph.inputs import default_inputs
from armbench.graph.model import Model
from armbench.loading.models import load_model, with_preprocessing
from armbench.measure.artifacts import build_artifact, write_graph
from armbench.measure.backend import model_type
from armbench.measure.job import Source
from armbench.options import Options
from armbench.support import progress
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import PathLike, atomic_write


def export(model: Source, output: PathLike, **options: Any) -> list[Path]:
    """Do what `armbench export` does, and return the files written. The keywords are its options."""
    settings, path = Options(**options), Path(output)
    loaded = with_preprocessing(model if isinstance(model, Model) else load_model(model, settings), settings)
    format, type = path.suffix.lower().lstrip("."), model_type(loaded, settings)
    if loaded.file and path.exists() and any(map(path.samefile, loaded.file.paths)):
        raise UsageError(f"{path} is the model itself; export to another name")
    if format not in ("onnx", "tflite") and (path.is_file() or format in ("npy", "npz", "pb", "caffemodel", "json")):
        raise UsageError(f"cannot export to {path}: give a .onnx or .tflite name, or a folder for .npy weights")
    with progress.task(f"Exporting {loaded.name}"):
        if format in ("onnx", "tflite") and (type != "f32" or settings.calibration or settings.keep_float):
            artifact = build_artifact(loaded, format, type, settings, lambda: default_inputs(loaded.inputs))
            if loaded.file and artifact.path == loaded.file.paths[0]:
                raise UsageError(f"{artifact.path} is already {type} {format}")
            with open(artifact.path, "rb") as source, atomic_write(path) as file:
                shutil.copyfileobj(source, file)
            return [path]
        if not loaded.graph:
            raise UnsupportedError(f"{loaded.name} cannot be exported: {loaded.import_problem}")
        if format in ("onnx", "tflite"):
            return write_graph(loaded.graph, path, format)
        if settings.type not in (None, "f32"):
            raise UsageError(f"a .npy tree holds float weights; --type {type} needs a .onnx or .tflite name")
        return npy.write_tree(loaded.graph, path)
