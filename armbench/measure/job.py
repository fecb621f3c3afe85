"""A subject that is ready to run on a backend. All the heavy work is done first, so none is beside a timed worker."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

from armbench.checking import rounding
from armbench.formats.artifact import PACKED_TYPES, Artifact, build_artifact, with_format, without_links
from armbench.formats.format import Format, Precision
from armbench.formats.registry import WRITTEN
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.measure.language.fitting import context_for, least_bytes
from armbench.measure.mixed import Mixed, mixed
from armbench.measure.subject import Subject
from armbench.options import ModelOptions
from armbench.results.identity import Identity
from armbench.results.record import Config, Notice
from armbench.results.warnings import warning
from armbench.runtimes.choosing import open_backend
from armbench.runtimes.instance import Instance, import_runtime
from armbench.runtimes.runtime import CPU_TARGETS, Backend
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.privacy import anonymous
from armbench.support.units import size
from armbench.worker import store
from armbench.worker.messages import Settings

_BYTES_PER_VALUE = {"f32": 4, "f16": 2}


class NoRoom(UnsupportedError):
    """The machine has too little free memory at the moment."""


@dataclass(frozen=True)
class Built:
    """An artifact in a `format`, and its `source`: the subject's model, or armbench's mix of that."""

    subject: Subject
    source: Model
    format: Format
    artifact: Artifact
    identity: Identity
    mixed: Mixed

    @cached_property
    def given(self) -> Model:
        """The very model that the runtime gets. Where a vendor has chosen int8's scales, only the file has them."""
        model, artifact = self.source, self.artifact
        if model.language:
            return model if self.is_untouched else self.format.open(artifact.path, ModelOptions())
        is_vendors = self.subject.is_lowered and self.subject.type.startswith("int") and not self.mixed.graph
        is_simulated = self.subject.type == "int8-dynamic" and model.graph
        if not is_vendors or is_simulated or self.format.name not in (format.name for format in WRITTEN):
            return model
        shapes = {name: x.shape for name, x in artifact.to_file_layout(self.subject.inputs).items() if x.shape}
        made = self.format.open(artifact.path, ModelOptions(shape={} if model.graph else shapes))
        if made.graph:
            return model.with_graph(artifact.as_declared(made.graph))
        return model if artifact.orders else replace(made, inputs=model.inputs)

    @property
    def is_untouched(self) -> bool:
        """Whether the runtime gets the user's own file."""
        model = self.subject.model
        return bool(model.file and self.artifact.path == model.file.paths[0] and not model.framework)

    @property
    def shows_scales(self) -> bool:
        """Whether the check can know how the artifact rounds."""
        return self.subject.type != "int8" or self.given.is_quantised


@dataclass(frozen=True)
class Job(Built):
    """`path` is the place on the machine of `files`, the artifact's or their copies, which the cache keeps meanwhile.

    `identity` lacks only the runtime's version.
    """

    backend: Backend
    files: Mapping[Path, str]
    path: str
    export_s: float
    notices: list[Notice]

    def arithmetic(self, config: Config) -> rounding.Arithmetic:
        """`config` says what really ran."""
        if not self.shows_scales:
            return rounding.DYNAMIC_INT8  # each layer is taken to have the scales that suit this very input
        if self.subject.type in PACKED_TYPES and not (self.given.graph and self.given.graph.is_quantised):
            return rounding.DYNAMIC_INT8  # kernels for such weights round the floats that they read to int8
        is_fast, half_values = bool(config.tf32 or config.fast_math), self.backend.runtime.keeps_half_values
        has_bf16 = self.backend.target in CPU_TARGETS and "bf16" in self.backend.machine.system.features
        return rounding.arithmetic_of(self.subject.type, config.precision, is_fast, half_values, has_bf16)

    def answers_to(self, batches: list[Arrays]) -> list[Arrays]:
        """From a worker of their own."""
        with self.load() as instance:
            return [instance.run(inputs) for inputs in batches]

    def start(self, profile: bool = False) -> Instance:
        """A fresh worker that has run its first inference."""
        return self.load(profile).run_first()

    def load(self, profile: bool = False) -> Instance:
        backend, options = self.backend, self.subject.options
        settings = Settings(
            target=backend.target,
            type=self.subject.type,
            threads=backend.threads,
            options=dict(options.runtime_option),
            delegate=options.delegate,
            device=options.device,
            fast_math=backend.fast_math,
            profile=profile,
            random=bool(self.subject.model.file and self.subject.model.file.random),
            context=context_for(self.subject.model, options),
        )
        build_s = 0 if options.timeout else backend.runtime.build_seconds(backend.target)
        path = backend.machine.place(self._files_to_profile) if profile else self.path
        instance = Instance(backend.machine, backend.runtime, backend.cpus)
        instance.is_stateful = self.subject.model.is_stateful
        return instance.load(self.artifact, path, settings, self.subject.inputs, build_s)

    @cached_property
    def _files_to_profile(self) -> Mapping[Path, str]:
        return self.format.with_named_steps(self.files)

    def runtime_version(self) -> str:
        """Without loading the model."""
        with self.backend.machine.start_worker() as worker:
            return import_runtime(worker, self.backend.runtime).version


@contextmanager
def open_job(subject: Subject) -> Iterator[Job]:
    """For work that makes no result."""
    with open_backend(subject.model, subject.type, subject.options) as backend:
        yield prepare(subject, backend)


def prepare(subject: Subject, backend: Backend) -> Job:
    notices, start = [*_check_weights(subject), *_check_memory(subject, backend)], time.perf_counter()
    built = build(subject, *stored_as(subject, backend), _on_backend(subject, backend), backend.machine.system.features)
    return placed(built, backend, time.perf_counter() - start, notices)


def build(
    subject: Subject, format: Format, precision: Precision, identity: Identity, features: Collection[str] = ()
) -> Built:
    """`features` are those of the CPU that is to run it."""
    mix = mixed(subject, format, precision, features)
    source = subject.model.with_graph(mix.graph) if mix.graph else subject.model
    precision = replace(precision, keep_float=mix.keep_float)
    identity = with_format(mix.added_to(identity), source, format, precision)
    artifact = build_artifact(source, format, precision, identity)
    return Built(mix.settled(subject), source, format, artifact, identity, mix)


def placed(built: Built, backend: Backend, export_s: float = 0, notices: Sequence[Notice] = ()) -> Job:
    parts = (getattr(built, part.name) for part in fields(Built))
    reads_links = backend.machine.link.host or backend.runtime.follows_links  # a board is sent copies anyway
    files = built.artifact.files if reads_links else without_links(built.artifact.files)
    return Job(*parts, backend, files, backend.machine.place(files), export_s, [*notices, *built.mixed.notices])  # type: ignore[call-arg]


def stored_as(subject: Subject, backend: Backend) -> tuple[Format, Precision]:
    """The kind of file that the backend gets."""
    format, file = backend.runtime.format_for(subject.model, backend, subject.options), subject.model.file
    precision = subject.precision(backend.machine.is_arm)
    if file and file.missing_weights:  # there are none to store in another type
        return format, replace(precision, type=file.type)
    if file and file.as_it_is and (file.format, file.type) == (format.name, precision.type):
        return format, precision
    return format, backend.runtime.stored_precision(precision, backend.target)


def _on_backend(subject: Subject, backend: Backend) -> Identity:
    options, machine, system = subject.options, backend.machine, backend.machine.system
    method = options.convolution_method or subject.model.hints.convolution_method
    delegate_hash = options.delegate and machine.monitor.call("start", store.file_hash, options.delegate)
    own_build = backend.runtime.own_build(options)
    return subject.identity.adding(
        runtime={
            "name": backend.runtime.name,
            "target": backend.target,
            "device": backend.device and backend.device.name,
            "fast_math": backend.fast_math or None,
            "convolution_method": None if method == "default" else method,
        },
        cores={"threads": backend.threads, "cpus": backend.cpus},
        machine={"host": system.host, "board": system.board, "arch": system.arch, "emulated": system.emulated},
        software={
            "os": system.os,
            "kernel": system.kernel,
            "python": system.python,
            "command": anonymous(" ".join(machine.python), options.host),
            "cores": system.cores,
            "power_mode": system.power_mode,
            "cpu_limit": system.cpu_limit,
            "memory_limit": system.memory_limit_bytes,
            "delegate": delegate_hash,
            "own_build": own_build and machine.monitor.call("start", store.hash_of_libraries, own_build),
        },
    )


def _check_weights(subject: Subject) -> list[Notice]:
    file = subject.model.file
    if not (file and file.missing_weights):
        return []
    problem = f"{file.paths[0].name} has no {file.missing_weights.name} beside it"
    if subject.options.expect:
        raise UsageError(f"{problem}, and without its weights it has no answer to check")
    message = f"{problem}, so its weights are made up, as zeros. It can be timed, but its answers mean nothing."
    return [warning("synthetic-weights", message, f"For real answers, put {file.missing_weights.name} in that folder.")]


def _check_memory(subject: Subject, backend: Backend) -> list[Notice]:
    """The weights alone are a sure lower bound on what any runtime needs."""
    needed = (subject.info.parameters or 0) * _BYTES_PER_VALUE.get(subject.type, 1)
    available, smaller = backend.machine.available_bytes(), "int8"
    if subject.model.language:
        needed, smaller = least_bytes(subject.model, subject.type, subject.options), "int4 or a smaller model"
    if available and needed > available:
        problem = f"{subject.model.name} needs at least {size(needed)}, and only {size(available)} of memory is free"
        raise NoRoom(f"{problem}: the machine would swap. Try --type {smaller}, or close other programs")
    if available and 2 * needed > available:
        message = f"The weights are {size(needed)}, runtimes often copy them, and only {size(available)} is free."
        return [warning("low-memory", message)]
    return []
