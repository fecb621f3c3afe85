"""A user's .onnx file as a model: the file for onnxruntime, and the graph for every runtime where it can be had."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from armbench.formats import ultralytics
from armbench.formats.batching import with_any_batch
from armbench.formats.description import Description
from armbench.formats.onnx.file import OnnxFile
from armbench.formats.onnx.importing.importer import Importer
from armbench.formats.onnx.ort import OrtFile
from armbench.formats.sizes import Sizes
from armbench.graph.graph import SYNTHETIC
from armbench.graph.inputs import has_channels_last
from armbench.graph.model import InputSpec, Model
from armbench.support.errors import UnsupportedError, UsageError


def open_onnx(path: Path, sizes: Sizes, outputs: Sequence[str] = ()) -> Model:
    """The model has no `file` where the file itself is not what is to run: cut at `outputs`, or given a batch."""
    source = OnnxFile(path)
    opened = partial(_cut, source, outputs) if outputs else partial(_whole, source)
    metadata = {entry.key: entry.value for entry in source.model.metadata_props}
    description = ultralytics.described(metadata) or Description()
    model = with_any_batch(opened, description.settling(sizes), path)
    if model.graph and SYNTHETIC in metadata.items():
        model = replace(model, graph=replace(model.graph, is_synthetic=True))
    return description.laid_on(model, is_whole=not outputs)


def open_ort(path: Path, sizes: Sizes) -> Model:
    source = OrtFile(path)
    specs, problem = _specs(source, sizes, source.inputs), "an .ort file is onnxruntime's own; give its .onnx file"
    return Model(path.stem, specs, file=source.describe(), import_problem=problem)


def _whole(source: OnnxFile, sizes: Sizes) -> Model:
    file, specs = source.describe(), _specs(source, sizes, source.inputs)
    try:
        importer = Importer(source, [output.name for output in source.graph.output])
        graph = importer.graph({name: spec.shape for name, spec in specs.items()})
    except UnsupportedError as error:
        return Model(source.path.stem, specs, file=file, import_problem=str(error))
    return Model(source.path.stem, specs, graph, replace(file, parameters=graph.parameters))


def _cut(source: OnnxFile, outputs: Sequence[str], sizes: Sizes) -> Model:
    tensors = [name for node in source.graph.node for name in node.output if name]
    for name in outputs:
        if name not in tensors:
            near = [node.output[0] for node in source.graph.node if node.name == name and node.output]
            near = near or difflib.get_close_matches(name, tensors, cutoff=0)
            raise UsageError(f"--outputs: {source.path} computes no tensor '{name}'; the nearest: {', '.join(near)}")
    try:
        importer = Importer(source, outputs)
        specs = _specs(source, sizes, importer.needed_inputs)
        return Model(source.path.stem, specs, importer.graph({name: spec.shape for name, spec in specs.items()}))
    except UnsupportedError as error:
        raise UnsupportedError(f"cannot import {source.path} as far as {', '.join(outputs)}: {error}") from None


def _specs(source: OnnxFile, sizes: Sizes, names: Iterable[str]) -> dict[str, InputSpec]:
    dtypes = {name: source.dtype(name) for name in names}
    shapes = sizes.settle({name: source.dimensions(name) for name in dtypes}, source.path)
    return {name: InputSpec(shape, dtypes[name], has_channels_last(shape)) for name, shape in shapes.items()}
