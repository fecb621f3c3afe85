"""The files that a runtime loads: the user's own, or exports from the cache."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from armbench.formats.format import Format, Precision
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.model import Model, ModelFile
from armbench.graph.ops import Shape
from armbench.graph.reference import Arrays
from armbench.pipeline.inputs import to_declared_layout, to_file_layout
from armbench.results.identity import ARTIFACT, Identity
from armbench.support import cache, progress
from armbench.support.errors import UnsupportedError
from armbench.support.files import copy_file, text_hash

PACKED_TYPES = ("int4", "int2")  # armbench runs files that have such weights, and makes none


@dataclass(frozen=True)
class Artifact:
    """`files` maps each path to its hash, the model first. `orders` gives the tensors whose axes it has reordered.

    `output_order` is the model's own, where that is known. LiteRT gives a signature's outputs by the alphabet.
    """

    files: Mapping[Path, str]
    orders: Mapping[str, Shape] = field(default_factory=dict)
    signature: str | None = None
    output_order: Sequence[str] = ()

    @property
    def path(self) -> Path:
        return next(iter(self.files))

    @property
    def hash(self) -> str:
        return text_hash(*self.files.values()) if len(self.files) > 1 else self.files[self.path]

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files)

    def to_file_layout(self, arrays: Arrays) -> Arrays:
        return to_file_layout(arrays, self.orders)

    def to_declared_layout(self, arrays: Arrays) -> Arrays:
        return to_declared_layout(arrays, self.orders, self.output_order)

    def as_declared(self, graph: Graph) -> Graph:
        """The graph that was read from it, with the model's own layout at its ends."""
        inputs, twins = dict(graph.inputs), {}
        for name in inputs.keys() & self.orders.keys():
            old, order = inputs[name], self.orders[name]
            inputs[name] = Node(ops.Input(tuple(old.shape[axis] for axis in np.argsort(order)), old.dtype))
            twins[old] = Node(ops.Transpose(order), (inputs[name],))
        for node in (node for node in graph.nodes if node.inputs):
            twins[node] = replace(node, inputs=tuple(twins.get(x, x) for x in node.inputs))
        outputs = {name: twins.get(node, node) for name, node in graph.outputs.items()}
        for name in outputs.keys() & self.orders.keys():
            outputs[name] = Node(ops.Transpose(tuple(np.argsort(self.orders[name]).tolist())), (outputs[name],))
        return replace(graph, inputs=inputs, outputs=outputs)


def own_file(file: ModelFile) -> Artifact:
    return Artifact(file.hashes, signature=file.signature)


def without_links(files: Mapping[Path, str]) -> Mapping[Path, str]:
    """The same, or copies if any weights are behind a link, as in Hugging Face's cache. Some readers refuse those."""
    model, *weights = files
    if all(path.resolve().is_relative_to(model.parent.resolve()) for path in weights):
        return files
    names = {os.path.relpath(path, model.parent): path for path in files}

    def copy(folder: Path) -> list[Path]:
        with progress.task(f"Copying {model.name} from behind its links"):
            copies = [copy_file(path, folder / name) for name, path in names.items()]
        return [path for path in copies if path.parent == folder]  # the cache lists only an entry's top folder

    return cache.cached(text_hash("copies", list(names), *files.values()), copy)


def with_format(identity: Identity, model: Model, format: Format, precision: Precision) -> Identity:
    """The identity, with all else that shapes the model's files in this format."""
    source = model.file and own_file(model.file).hash
    package = Path(inspect.getfile(type(format))).parent  # it may come from outside armbench
    about = {"format": format.name, "type": precision.type, "source": source, "code": cache.code_hash(package)}
    return identity.adding(artifact=about | format.shaped_by(model, precision))


def build_artifact(model: Model, format: Format, precision: Precision, identity: Identity) -> Artifact:
    """`identity` has been through `with_format`."""
    file = model.file if model.file and model.file.format == format.name and model.file.as_it_is else None
    output_order = list(model.graph.outputs) if model.graph else []
    if file and file.type == precision.type:
        return replace(own_file(file), output_order=output_order)
    if precision.type in PACKED_TYPES and not model.language:
        problem = f"armbench cannot write {precision.type}, so the file of {model.name} can only be run as it is"
        raise UnsupportedError(problem, "Choose another --type, such as f32")
    converts = model.file and model.file.format == format.made_from
    if not file and not model.graph and not converts:
        raise UnsupportedError(f"{model.name} cannot be converted to {format.name}: {model.import_problem}")
    if file and file.type != "f32" and not (model.graph or model.language):
        raise cannot_be_made(model, precision.type)

    def make(folder: Path) -> list[Path]:
        source = model
        if file and not (model.graph or model.language):  # the format's own tools are to read it
            copies = without_links(file.hashes)
            source = replace(model, file=replace(file, paths=tuple(copies)))
        with progress.task(f"Exporting {model.name} to {format.name}"):
            return format.make(source, precision, folder / f"model.{format.name}")

    files = cache.cached(identity.key(ARTIFACT), make)
    return Artifact(files, format.tensor_orders(model), format.signature(model, precision), output_order)


def cannot_be_made(model: Model, type: str) -> UnsupportedError:
    """For a file that has no graph to write again."""
    assert model.file
    problem = f"{model.file.paths[0]} is {model.file.type} and cannot be made {type}, since it cannot be imported"
    return UnsupportedError(f"{problem}: {model.import_problem}")
