"""What is to be measured, before any machine is involved: a model, its options and the values that it is fed."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from armbench.datasets.sounds import holds_sounds
from armbench.formats.artifact import own_file
from armbench.formats.format import Precision
from armbench.graph.graph import Graph
from armbench.graph.inputs import arrays_hash, with_defaults
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.loading.bundles import with_own_options
from armbench.loading.models import Source, load_model
from armbench.measure.feeding.fed import Fed, fed_to, neighbour_in, sounds_of, timed_samples
from armbench.measure.language.fitting import fitted, language_type
from armbench.options import NO_PART, OF_TOKENS, OUTCOME, READ, WRITTEN, Options, flag, part_of
from armbench.quantising.layers import AUTO
from armbench.results.identity import HISTORY, Identity, Part
from armbench.results.record import ModelInfo
from armbench.runtimes import registry
from armbench.runtimes.instance import Instance
from armbench.support import cache
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import PathLike, file_hash
from armbench.support.overwriting import note_inputs, sparing_inputs
from armbench.support.privacy import anonymous
from armbench.tasks.choosing import with_task
from armbench.tasks.language import Continuing
from armbench.tasks.sequences import Sequences
from armbench.tasks.task import Task
from armbench.workloads.registry import workload_for
from armbench.workloads.workload import Workload

if TYPE_CHECKING:
    from armbench.datasets.calibration import Calibration
    from armbench.measure.feeding.footage import Footage
    from armbench.measure.feeding.listening import Listening

MAX_TENSOR_VALUES = 2**29  # 2 GiB of floats, the most that ONNX and TFLite files hold


class Scored(Protocol):
    """A dataset that is to be scored."""

    @property
    def path(self) -> str: ...

    @property
    def implied_task(self) -> str | None: ...


@dataclass(frozen=True)
class Subject:
    """`name` is the MODEL as it was given. There is a `calibration` if a float model is to be made int8.

    `given` names the inputs whose values are the user's, and not generated. `more_samples` reads that many of the
    user's others, if there are any. It has `footage` with --frames, and is `listening` where it is fed sounds.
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
    more_samples: Callable[[int], list[Arrays]] | None = None
    calibrates_on_pictures: bool = False
    footage: Footage | None = None
    listening: Listening | None = None
    neighbours: Sequence[Subject] = ()

    @property
    def is_lowered(self) -> bool:
        """Whether armbench takes the model to a lower precision than its own."""
        return self.type not in ("f32", _own_type(self.model))

    @property
    def has_quality(self) -> bool:
        """Whether it is lowered, and is meant for more than timing: by its weights, and by int8's samples."""
        if self.model.language:
            return self.is_lowered and bool(self.model.language.vocabulary())
        graph, file = self.model.graph, self.model.file
        is_for_timing = (graph and graph.is_synthetic) or (file and file.missing_weights)
        is_random = file and file.random
        return self.is_lowered and not (is_for_timing or is_random or (self.calibration and not self.options.samples))

    @property
    def knows_preprocessing(self) -> bool:
        """Whether the model, its task or the options say what values a picture's pixels are to become."""
        _, spec = self.model.first_input
        return np.dtype(spec.dtype).kind != "f" or bool(spec.grid) or spec.states_values

    def samples(self, count: int) -> list[Arrays]:
        """Batches that hold up to so many. The first is its own `inputs`."""
        wanted = math.ceil(count / self.model.batch)
        more = self.more_samples(count) if self.more_samples and wanted > 1 else []
        return list({arrays_hash(inputs): inputs for inputs in (self.inputs, *more)}.values())[:wanted]

    @property
    def whole_task(self) -> Task:
        """That of `whole_samples`."""
        return Sequences(self.task) if self.listening else self.task

    def whole_samples(self, count: int) -> list[Arrays]:
        """The same, but each sound is one sample. `answers_of` runs them."""
        return self.listening.some_sounds(self.options.samples, count) if self.listening else self.samples(count)

    def answers_of(self, instance: Instance, batches: list[Arrays]) -> list[Arrays]:
        return self.listening.hear_each(instance, batches) if self.listening else instance.run_each(batches)

    def precision(self, for_arm: bool = True) -> Precision:
        return Precision(self.type, (), self.calibration or (), for_arm)

    def with_graph(self, graph: Graph) -> Subject:
        """The same, with another graph in the model's place."""
        identity = self.identity.adding(network={"graph": graph.structure_hash, "weights": graph.weights_hash})
        return replace(self, model=self.model.with_graph(graph), identity=identity)


def load_subject(
    source: Source, options: Options, name: str | None = None, scored: Scored | None = None, is_neighbour: bool = False
) -> Subject:
    """`name` is what a model that is already loaded was given as."""
    options = registry.checked(with_own_options(source, options, bool(scored and holds_sounds(scored.path))))
    with sparing_inputs(writes=options.files(WRITTEN)):
        return _load(source, options, name, scored, is_neighbour)


def _load(source: Source, options: Options, name: str | None, scored: Scored | None, is_neighbour: bool) -> Subject:
    start, dataset = time.perf_counter(), scored.path if scored else None
    model = load_model(source, sized_by(dataset, options), registry.own_formats())
    if is_neighbour:
        model.refuse_language("--beside")
    if model.language:
        return _of_language(_as_given(source, name, model), model, fitted(model, options), start)
    if of_tokens := [option.name for option in options.changed() if option.name in OF_TOKENS]:
        raise UsageError(f"{flag(of_tokens[0])} is for a language model, and {model.name} is not one")
    model, task = with_task(model, options, scored.implied_task if scored else None)
    options = calibrated_on(dataset, model, options)
    note_inputs(inputs_of(name or source, model, options))
    if options.clean:
        model = _cleaned(model)
    type = model_type(model, options)
    info = _model_info(model, type)
    build_s = time.perf_counter() - start

    fed = fed_to(model, options, dataset)
    if fed.listening and options.audio and not options.period and (options.seeks_capacity or is_neighbour):
        options = replace(options, period=fed.listening.hop_s)  # as fast as it is spoken
    inputs, given = with_defaults(fed.inputs, model.inputs), frozenset(fed.inputs)
    batches = _calibration(model, type, options, inputs, fed.listening, info)
    if batches and batches.feeds and (lacking := batches.feeds - given):  # what the user has is never made up
        inputs, given = inputs | {name: batches.some(1)[0][name] for name in lacking}, given | lacking
    calibration = batches if type == "int8" else None
    neighbours = [load_subject(*neighbour_in(line, options), is_neighbour=True) for line in options.beside or ()]
    identity = _identity(info, options, inputs, batches).adding(procedure=_procedure(options, fed, neighbours))
    name = _as_given(source, name, model)
    subject = Subject(
        name, model, options, task, workload_for(options), type, inputs, given, calibration, info, identity, build_s
    )
    subject = replace(subject, footage=fed.footage, listening=fed.listening, neighbours=neighbours)
    if batches and batches.feeds:
        return replace(subject, more_samples=batches.some, calibrates_on_pictures=batches.holds_pictures)
    return subject


def _of_language(name: str, model: Model, options: Options, start: float) -> Subject:
    note_inputs(inputs_of(model, model, options))
    type, inputs = model_type(model, options), with_defaults({}, model.inputs)
    info = _model_info(model, type)
    identity, workload = _identity(info, options, inputs, None), workload_for(options, is_language=True)
    build_s = time.perf_counter() - start
    return Subject(
        name, model, options, Continuing(model), workload, type, inputs, frozenset(), None, info, identity, build_s
    )


def _as_given(source: Source, name: str | None, model: Model) -> str:
    return name or (os.fspath(source) if isinstance(source, str | os.PathLike) else model.name)


def _procedure(options: Options, fed: Fed, neighbours: Sequence[Subject]) -> Part:
    """By their content, and not by their paths."""
    beside = [f"{one.model.name} {one.identity.key(HISTORY)[:8]}" for one in neighbours] or None
    return {"frames": fed.footage and str(fed.footage), "audio": options.audio and str(fed.listening), "beside": beside}


def sized_by(dataset: PathLike | None, options: Options) -> Options:
    """For loading a model, whose free sizes a dataset's arrays or sounds settle as those of --calibration do."""
    if sounds := sounds_of(dataset, options):
        return replace(options.untimed(), audio=sounds, image=None, expect=None)
    return replace(options, calibration=os.fspath(dataset)) if dataset and not options.samples else options


def calibrated_on(dataset: str | None, model: Model, options: Options) -> Options:
    """int8 takes its ranges from the dataset, or else from what is timed, unless it is given other samples."""
    if model.language:
        return options
    needs_samples = model_type(model, options) == "int8" and not (model.is_quantised or options.calibration)
    samples = needs_samples and (dataset or timed_samples(options))
    return replace(options, calibration=samples) if samples else options


def inputs_of(source: Source, model: Model, options: Options) -> list[PathLike]:
    """The files that a command names, some of which only Python itself, a library or the worker reads."""
    named = [source, model.hints.labels, *(model.file.paths if model.file else ()), *options.files(READ)]
    return [path for path in named if isinstance(path, str | os.PathLike)]


def model_type(model: Model, options: Options) -> str:
    if model.language:
        return language_type(model, options)
    if model.is_quantised:
        if options.type not in (None, "int8"):
            problem = f"{model.name} is int8 and cannot be made {options.type}: its rounding is part of the model"
            raise UnsupportedError(problem, "Start from the float model")
        return "int8"
    own = _own_type(model)
    if (options.type, own) == ("int8", "int8-dynamic") and not options.calibration:
        return own
    return options.type or model.hints.type or own


def _own_type(model: Model) -> str:
    return "int8" if model.is_quantised else model.file.type if model.file else "f32"


def _cleaned(model: Model) -> Model:
    model.graph_for("--clean")
    return replace(model, file=model.file and replace(model.file, as_it_is=False))


def idle_options(type: str | None, options: Options) -> list[str]:
    """Those that are given, and that a float model has no use for in becoming this type."""
    idle = {"calibration", "keep_float", "quantiser"}
    if type == "int8":
        idle.clear()
    elif type in ("f16", "int8-dynamic"):
        idle -= {"calibration"} if options.samples else set()
        searches = type == "int8-dynamic" and AUTO in (options.keep_float or ())
        idle -= set() if searches else {"keep_float"}
    return [name for name in sorted(idle) if getattr(options, name)]


def _calibration(
    model: Model, type: str, options: Options, inputs: Arrays, listening: Listening | None, info: ModelInfo
) -> Calibration | None:
    """The samples of --calibration. Only int8 needs any, and then has generated ones."""
    is_lowered = type not in ("f32", _own_type(model))
    if idle := idle_options(type if is_lowered else None, options):
        given = f"{flag(idle[0])} {','.join(options.keep_float or ()) if idle[0] == 'keep_float' else ''}".strip()
        if is_lowered:
            raise UsageError(f"this {given} is only for --type int8, and not for {type}")
        raise UsageError(f"{flag(idle[0])} is for taking a float model to a lower --type, such as int8")
    if not (is_lowered and (type == "int8" or options.samples)):
        return None
    if listening and options.samples:
        return listening.calibration(options.samples, options.set_aside, [info.sha256, info.weights_sha256])
    from armbench.datasets.calibration import Calibration

    return Calibration(model, options.samples, inputs, options.set_aside)


def _model_info(model: Model, type: str) -> ModelInfo:
    info = ModelInfo(name=model.name, type=type, batch=model.batch, weights="file")
    info.inputs = {name: list(spec.shape) for name, spec in model.inputs.items()}
    if graph := model.graph:
        if max(node.size for node in graph.nodes) > MAX_TENSOR_VALUES:
            raise UsageError(f"{model.name} has a tensor of over {MAX_TENSOR_VALUES:,} values; try a smaller --batch")
        info.parameters, info.macs = graph.parameters, graph.macs
        info.sha256, info.weights_sha256 = graph.structure_hash, graph.weights_hash
        if graph.is_synthetic or not (graph.weights or model.file):
            info.weights = "synthetic"
    elif model.file:
        info.parameters = model.file.parameters
        info.sha256 = info.weights_sha256 = own_file(model.file).hash
        info.weights = "synthetic" if model.file.missing_weights else "file"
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
