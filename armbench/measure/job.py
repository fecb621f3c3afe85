"""One model in one configuration on one machine: what every measuring command starts from."""

from __future__ import annotations

import os
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property
from types import TracebackType
from typing import Any, Literal

from armbench import __version__
from armbench.checking import check
from armbench.checking.expectation import Expectation, expect
from armbench.frontend.stream import Stream
from armbench.graph import inputs
from armbench.graph.graph import Graph
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.loading.models import load_model, with_preprocessing
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.measure import artifacts
from armbench.measure.artifacts import Artifact
from armbench.measure.backend import Backend, choose_backend, model_type
from armbench.options import Options, anonymous
from armbench.results.record import SCHEMA, Config, ModelInfo, Notice, Result, System
from armbench.runtimes.instance import TENSORRT_BUILD_S, Instance
from armbench.support import progress
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import PathLike
from armbench.support.units import size

Source = PathLike | Stream | Model
MAX_TENSOR_VALUES = 2**29  # 2 GiB of floats, the most that ONNX and TFLite files hold


class Job:
    """Making one loads the model; the rest happens on first use. Inside `with`, a worker's failure is not raised but
    recorded in `result`, which fills as the job goes."""

    def __init__(
        self, source: Source, options: Options, kind: Literal["run", "eval", "profile", "mlperf"] = "run"
    ) -> None:
        start = time.perf_counter()
        model = source if isinstance(source, Model) else load_model(source, options)
        self.model, self.options = with_preprocessing(model, options), options
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else model.name
        self.closing = ExitStack()
        self._paths: dict[str, str] = {}
        self._described = False
        self.result = Result(
            schema=SCHEMA,
            kind=kind,
            status="ok",
            procedure="once" if options.once else "warm",
            id=os.urandom(6).hex(),
            date=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
            armbench=__version__,
            command=self.anonymous(options.command(kind, self.name)),
            model=_model_info(self.model, model_type(model, options)),
            config=Config(runtime=options.runtime, target_requested=options.target),
            system=System(host=options.host and self.anonymous(options.host)),
        )
        self.result.build_s = time.perf_counter() - start

    def __enter__(self) -> Job:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        self.close()
        if isinstance(error, WorkerFailure):
            self.fail(error)
        return isinstance(error, WorkerFailure)

    def close(self) -> None:
        self.closing.close()

    def fail(self, error: WorkerFailure) -> None:
        self.result.status, self.result.failed_phase = "failed", error.phase
        self.result.error = self.anonymous(str(error))

    def anonymous(self, text: str) -> str:
        return anonymous(text, self.options.host)

    def warn(self, *notices: Notice) -> None:
        notices = tuple(Notice(n.code, self.anonymous(n.message), self.anonymous(n.remedy)) for n in notices)
        self.result.warnings += [notice for notice in notices if notice not in self.result.warnings]

    @property
    def quantises(self) -> bool:
        return self.result.model.type == "int8" and not (self.model.file and self.model.file.type == "int8")

    @cached_property
    def inputs(self) -> Arrays:
        specs, options = self.model.inputs, self.options
        if options.input:
            return inputs.from_file(options.input, specs)
        name, spec = next(iter(specs.items()))
        arrays = inputs.default_inputs(specs)
        if options.image:
            arrays[name] = inputs.from_image(options.image, spec)
        elif self.quantises:  # check on a value that is like those which set the ranges
            from armbench.measure.precision import calibration_inputs

            return next(calibration_inputs(self.model, options, arrays))
        return arrays

    @cached_property
    def backend(self) -> Backend:
        with progress.task(f"Connecting to {self.options.host}" if self.options.host else "Starting"):
            machine = self.closing.enter_context(Machine(self.options))
            self.result.system = machine.system
            backend = choose_backend(self.model, self.options, machine, self.closing)
        self.result.system = backend.machine.system
        self.result.config = Config(
            runtime=backend.runtime.name,
            threads=backend.threads,
            cpus=backend.cpus,
            target_requested=backend.target_requested,
            target=backend.target,
            fallback=backend.fallback,
            fast_math=backend.fast_math,
            convolution_method=self.options.convolution_method or self.model.hints.convolution_method,
        )
        self.warn(*backend.notices)
        return backend

    @cached_property
    def artifact(self) -> Artifact:
        self._refuse_if_too_large()
        start = time.perf_counter()
        artifact = self._build(self.model)
        self.result.export_s, self.result.model.artifact_sha256 = time.perf_counter() - start, artifact.hash
        if self.quantises and not self.options.calibration:
            message = (
                "int8's ranges were set on generated inputs: the speed is right, but accuracy on real data is not."
            )
            self.warn(Notice("uncalibrated", message, "Give real data with --calibration PATH."))
        return artifact

    @cached_property
    def expectation(self) -> Expectation:
        expectation = expect(self.model, self.inputs, self.backend.type)
        if expectation.outputs and check.shows_little(expectation.outputs, expectation.softmax):
            message = "On this input the answer is all zeros, NaN or saturated, so the check would miss most faults."
            self.warn(Notice("weak-check", message, "Give a realistic input with --input or --image."))
        return expectation

    def prepare(self) -> None:
        """Do all the heavy work in this process now, so that none of it happens beside a timed worker."""
        _ = self.inputs, self._place(self.artifact), self.expectation

    def start(self, graph: Graph | None = None, **settings: Any) -> Instance:
        return self.load(graph, **settings).run_first()

    def load(self, graph: Graph | None = None, **settings: Any) -> Instance:
        """A fresh worker with the model loaded, or with `graph` in its place."""
        backend, options = self.backend, self.options
        artifact = self._build(replace(self.model, graph=graph, file=None)) if graph else self.artifact
        settings |= {key: getattr(backend, key) for key in ("target", "type", "threads", "cpus", "fast_math")}
        settings |= {"options": options.runtime_option, "delegate": options.delegate, "device": options.device}
        if backend.target == "tensorrt" and not options.timeout:
            settings["build_time"] = TENSORRT_BUILD_S
        path = self._place(artifact)
        instance = Instance(backend.machine, backend.runtime.name, artifact, path, settings, self.inputs)
        self.result.config.runtime_version, self.result.system.numpy = instance.version, instance.numpy_version
        return instance

    def describe(self, instance: Instance) -> None:
        """Record what really ran, from the first instance that has finished its work."""
        if self._described:
            return
        self._described = True
        config = self.result.config
        for key, value in instance.describe().items():
            setattr(config, key, value)
        if config.precision and config.precision != self.backend.type and not self.options.keep_float:
            message = f"The model is stored as {self.backend.type}, but its arithmetic ran in {config.precision}."
            self.warn(Notice("other-precision", message, "This runtime or CPU lacks the kernels; try another."))
        accelerated = self.options.delegate or self.backend.target in ("cuda", "tensorrt") or config.runtime == "armnn"
        if accelerated and config.delegated_share is not None and config.delegated_share < 1:
            message = f"Only {config.delegated_share:.0%} of the operators ran on the chosen backend."
            if self.options.strict:
                raise UnsupportedError(f"{message} The rest fell back, and --strict is set")
            self.warn(Notice("partial-fallback", message, "`armbench profile` shows where the time goes."))

    def judge(self, answers: list[Arrays]) -> None:
        self.result.check = verdict = self.expectation.judge(answers, self.result.config)
        if verdict.passed is False:
            self.result.status = "wrong"
            remedy = f"Find the first wrong layer with: {self.options.untimed().command('trace', self.name)}"
            if self.backend.type == "int8":
                remedy += " and leave it in floats with --keep-float"
            remedy = remedy if self.model.graph else "Try another --runtime, or another version of this one."
            self.warn(Notice("wrong-answer", f"The answer is wrong at {verdict.detail}.", remedy))

    def _build(self, model: Model) -> Artifact:
        backend = self.backend
        if backend.runtime.format == "plan":
            from armbench.runtimes.opencl.artifact import build_plan

            return build_plan(model, backend, self.options)
        # Arm NN narrows a float file to FP16 itself.
        kind = "f32" if (backend.runtime.name, backend.type) == ("armnn", "f16") else backend.type
        return artifacts.build_artifact(
            model, backend.runtime.format, kind, self.options, lambda: self.inputs, backend.machine.is_arm
        )

    def _place(self, artifact: Artifact) -> str:
        if artifact.hash not in self._paths:
            self._paths[artifact.hash] = self.backend.machine.place(artifact.files)
        return self._paths[artifact.hash]

    def _refuse_if_too_large(self) -> None:
        """The weights alone are a sure lower bound on what any runtime needs."""
        needed = (self.result.model.parameters or 0) * {"f32": 4, "f16": 2}.get(self.backend.type, 1)
        available = self.backend.machine.available_bytes()
        if available and needed > available:
            problem = f"{self.model.name} needs at least {size(needed)}, and only {size(available)} of memory is free"
            raise UnsupportedError(f"{problem}: the machine would swap. Try --type int8, or close other programs")
        if available and 2 * needed > available:
            message = f"The weights are {size(needed)}, runtimes often copy them, and only {size(available)} is free."
            self.warn(Notice("low-memory", message, "Try --type int8, or close other programs."))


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
        info.sha256 = info.weights_sha256 = artifacts.own_file(model).hash
    return info
