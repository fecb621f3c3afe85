"""What is to be measured, before any machine is involved: a model, its options and the values that it is fed."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from armbench.formats.artifact import own_file
from armbench.formats.format import Precision
from armbench.graph.graph import Graph
from armbench.graph.inputs import arrays_hash, with_defaults
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.loading.bundles import with_own_options
from armbench.loading.inputs import given_inputs
from armbench.loading.models import Source, load_model
from armbench.options import NO_PART, OUTCOME, READ, WRITTEN, Options, part_of
from armbench.quantising.layers import AUTO, NONE
from armbench.results.identity import Identity
from armbench.results.record import ModelInfo
from armbench.runtimes import registry
from armbench.support import cache
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import PathLike, file_hash
from armbench.support.overwriting import note_inputs, sparing_inputs
from armbench.support.privacy import anonymous
from armbench.tasks.choosing import with_task
from armbench.tasks.task import Task
from armbench.workloads.registry import workload_for
from armbench.workloads.workload import Workload

if TYPE_CHECKING:
    from armbench.datasets.calibration import Calibration

MAX_TENSOR_VALUES = 2**29  # 2 GiB of floats, the most that ONNX and TFLite files hold


@dataclass(frozen=True)
class Subject:
    """`name` is the MODEL as it was given. There is a `calibration` if a float model is to be made int8.

    `given` names the inputs whose values are the user's, and not generated.
    """

    name: str
    model: Model
    options: Options
    task: Task
    workload: Workload
    type: str
    inputs: Arrays
    given: frozenset[str]
    calibration: Calibration | None
    info: ModelInfo
    identity: Identity
    build_s: float

    def precision(self, for_arm: bool = True) -> Precision:
        return Precision(self.type, self.options.keep_float or (), self.calibration or (), for_arm)

    def with_graph(self, graph: Graph) -> Subject:
        """The same, with another graph in the model's place."""
        identity = self.identity.adding(network={"graph": graph.structure_hash, "weights": graph.weights_hash})
        return replace(self, model=replace(self.model, graph=graph, file=None, framework=None), identity=identity)


def load_subject(source: Source, options: Options, name: str | None = None) -> Subject:
    """`name` is what a model that is already loaded was given as."""
    options = registry.checked(with_own_options(source, options))
    with sparing_inputs(writes=options.files(WRITTEN)):
        return _load(source, options, name)


def _load(source: Source, options: Options, name: str | None) -> Subject:
    start = time.perf_counter()
    model, task = with_task(load_model(source, options, registry.own_formats()), options)
    note_inputs(inputs_of(name or source, model, options))
    if options.clean:
        model = _cleaned(model)
    type = model_type(model, options)
    info = _model_info(model, type)
    build_s = time.perf_counter() - start

    own_inputs = given_inputs(model, options)
    inputs, given = with_defaults(own_inputs, model.inputs), frozenset(own_inputs)
    calibration = _calibration(model, type, options, inputs)
    if calibration and not (options.input or options.image):  # check on a value like those that set the ranges
        inputs, given = next(iter(calibration)), calibration.feeds

    identity = _identity(info, options, inputs, calibration)
    name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else model.name)
    return Subject(
        name, model, options, task, workload_for(options), type, inputs, given, calibration, info, identity, build_s
    )


def inputs_of(source: Source, model: Model, options: Options) -> list[PathLike]:
    """The files that a command names, some of which only Python itself, a library or the worker reads."""
    named = [source, model.hints.labels, *(model.file.paths if model.file else ()), *options.files(READ)]
    return [path for path in named if isinstance(path, str | os.PathLike)]


def model_type(model: Model, options: Options) -> str:
    if model.is_quantised:
        if options.type not in (None, "int8"):
            problem = f"{model.name} is int8 and cannot be made {options.type}: its rounding is part of the model"
            raise UnsupportedError(problem, "Start from the float model")
        return "int8"
    own = model.file.type if model.file else "f32"
    if (options.type, own) == ("int8", "int8-dynamic") and not options.calibration:
        return own
    return options.type or model.hints.type or own


def _cleaned(model: Model) -> Model:
    model.graph_for("--clean")
    return replace(model, file=model.file and replace(model.file, as_it_is=False))


def idle_options(type: str | None, options: Options) -> list[str]:
    """Those that are given, and that a float model has no use for in becoming this type."""
    if type == "int8":
        return []
    names_layers = type == "int8-dynamic" and not {AUTO, NONE}.intersection(options.keep_float or ())
    unused = ["calibration"] if names_layers else ["calibration", "keep_float"]
    return [name for name in unused if getattr(options, name)]


def _calibration(model: Model, type: str, options: Options, inputs: Arrays) -> Calibration | None:
    has_type_already = model.is_quantised or (type == "int8-dynamic" and model.file and model.file.type == type)
    if idle := idle_options(None if has_type_already else type, options):
        if type == "int8-dynamic" and not has_type_already:
            what = "--calibration" if "calibration" in idle else f"--keep-float {AUTO} or {NONE}"
            raise UsageError(f"--type int8-dynamic finds its ranges as it runs, so it takes no {what}")
        raise UsageError("--calibration and --keep-float are for turning a float model into --type int8")
    if type != "int8" or model.is_quantised:
        return None
    from armbench.datasets.calibration import Calibration

    return Calibration(model, options.calibration, inputs)


def _model_info(model: Model, type: str) -> ModelInfo:
    info = ModelInfo(name=model.name, type=type, batch=model.batch, weights="file")
    info.inputs = {name: list(spec.shape) for name, spec in model.inputs.items()}
    if graph := model.graph:
        if max(node.size for node in graph.nodes) > MAX_TENSOR_VALUES:
            raise UsageError(f"{model.name} has a tensor of over {MAX_TENSOR_VALUES:,} values; try a smaller --batch")
        info.parameters, info.macs = graph.parameters, graph.macs
        info.sha256, info.weights_sha256 = graph.structure_hash, graph.weights_hash
        if {weight.origin for weight in graph.weights.values()} != {"file"} and not model.file:
            info.weights = "synthetic"
    elif model.file:
        info.parameters = model.file.parameters
        info.sha256 = info.weights_sha256 = own_file(model.file).hash
    return info


def _identity(info: ModelInfo, options: Options, inputs: Arrays, calibration: Calibration | None) -> Identity:
    identity = Identity(input_sha256=arrays_hash(inputs), calibration_sha256=calibration.hash if calibration else None)
    identity = identity.adding(
        network={"graph": info.sha256, "weights": info.weights_sha256, "inputs": info.inputs},
        precision={"type": info.type},
        code={"armbench": cache.code_hash(), "numpy": np.__version__},
    )
    for option in options.changed():
        part, value = part_of(option), getattr(options, option.name)
        if part not in (OUTCOME, NO_PART):
            value = file_hash(value) if option.metadata.get("hashed") else _fit_to_share(value, options.host)
            identity = identity.adding(**{part: {option.name: value}})
    return identity


def _fit_to_share(value: object, host: str | None) -> object:
    if isinstance(value, dict):
        return {name: _fit_to_share(item, host) for name, item in value.items()}
    return anonymous(value, host) if isinstance(value, str) else value
