"""A subject that is ready to run on a backend. All the heavy work is done first, so none is beside a timed worker."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from armbench.formats.artifact import Artifact, build_artifact, with_format
from armbench.formats.format import Format, Precision
from armbench.measure.mixed import Mixed, mixed
from armbench.measure.subject import Subject
from armbench.results.identity import Identity
from armbench.results.record import Notice
from armbench.results.warnings import warning
from armbench.runtimes.choosing import open_backend
from armbench.runtimes.instance import Instance, import_runtime
from armbench.runtimes.runtime import Backend
from armbench.support.errors import UnsupportedError
from armbench.support.privacy import anonymous
from armbench.support.units import size
from armbench.worker import store
from armbench.worker.messages import Settings

_BYTES_PER_VALUE = {"f32": 4, "f16": 2}


@dataclass(frozen=True)
class Job:
    """`path` is the artifact's place on the machine. `identity` lacks only the runtime's version."""

    subject: Subject
    backend: Backend
    artifact: Artifact
    path: str
    identity: Identity
    export_s: float
    notices: list[Notice]
    mixed: Mixed | None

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
        )
        build_s = 0 if options.timeout else backend.runtime.build_seconds(backend.target)
        instance = Instance(backend.machine, backend.runtime, backend.cpus)
        return instance.load(self.artifact, self.path, settings, self.subject.inputs, build_s)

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
    model, machine = subject.model, backend.machine
    notices = _check_memory(subject, backend)

    start = time.perf_counter()
    format, precision = stored_as(subject, backend)
    identity = _on_backend(subject, backend)
    if mix := mixed(subject, format, precision, machine.system.features):
        model, identity = mix.in_place_of(model, identity)
        subject, notices = mix.settled(subject), notices + mix.notices
    identity = with_format(identity, model, format, precision)
    artifact = build_artifact(model, format, precision, identity)
    export_s = time.perf_counter() - start

    return Job(subject, backend, artifact, machine.place(artifact.files), identity, export_s, notices, mix)


def stored_as(subject: Subject, backend: Backend) -> tuple[Format, Precision]:
    """The kind of file that the backend gets."""
    format, file = backend.runtime.format_for(subject.model, backend, subject.options), subject.model.file
    precision = subject.precision(backend.machine.is_arm)
    if file and (file.format, file.type) == (format.name, precision.type):
        return format, precision
    return format, backend.runtime.stored_precision(precision, backend.target)


def _on_backend(subject: Subject, backend: Backend) -> Identity:
    options, machine, system = subject.options, backend.machine, backend.machine.system
    method = options.convolution_method or subject.model.hints.convolution_method
    delegate_hash = options.delegate and machine.monitor.call("start", store.file_hash, options.delegate)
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
        },
    )


def _check_memory(subject: Subject, backend: Backend) -> list[Notice]:
    """The weights alone are a sure lower bound on what any runtime needs."""
    needed = (subject.info.parameters or 0) * _BYTES_PER_VALUE.get(subject.type, 1)
    available = backend.machine.available_bytes()
    if available and needed > available:
        problem = f"{subject.model.name} needs at least {size(needed)}, and only {size(available)} of memory is free"
        raise UnsupportedError(f"{problem}: the machine would swap. Try --type int8, or close other programs")
    if available and 2 * needed > available:
        message = f"The weights are {size(needed)}, runtimes often copy them, and only {size(available)} is free."
        return [warning("low-memory", message)]
    return []
