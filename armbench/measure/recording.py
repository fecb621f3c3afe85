"""A result in the making. It counts as failed until every step has said otherwise."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from datetime import datetime, timezone
from types import TracebackType

from msgspec.structs import replace

from armbench import __version__
from armbench.checking.expectation import Expectation
from armbench.checking.rounding import arithmetic_of
from armbench.graph.inputs import arrays_hash
from armbench.graph.reference import Arrays
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.measure.input_notices import input_notices
from armbench.measure.job import Job, prepare
from armbench.measure.run_notices import run_notices
from armbench.measure.subject import Subject
from armbench.results import store
from armbench.results.identity import Part
from armbench.results.record import SCHEMA, Check, Config, Kind, Notice, Result, System
from armbench.runtimes.choosing import open_backend
from armbench.runtimes.instance import Instance
from armbench.runtimes.runtime import Backend
from armbench.support.privacy import anonymous

UNFINISHED = "unfinished"


class Recording:
    """Use it in `with`, and call `prepare` first. A worker's failure inside the block is recorded, and not raised.

    `words` are the command's own, beyond the subject's options.
    """

    job: Job
    _expectation: Expectation

    def __init__(self, subject: Subject, kind: Kind = "run", words: Sequence[str] = ()) -> None:
        self.subject, self.options = subject, subject.options
        self.failure: WorkerFailure | None = None
        self._closing = ExitStack()
        self._described = False
        self._answers: dict[str, Arrays] = {}  # by their hashes: most are alike
        self.result = Result(
            schema=SCHEMA,
            kind=kind,
            status="failed",
            error_code=UNFINISHED,
            procedure="once" if self.options.once else "warm",
            id=os.urandom(6).hex(),
            date=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
            armbench=__version__,
            command=self.anonymous(self.options.command(kind, subject.name, *words)),
            model=replace(subject.info),
            config=Config(runtime=self.options.runtime, target_requested=self.options.target),
            system=System(host=self.options.host and self.anonymous(self.options.host)),
            build_s=subject.build_s,
            identity=subject.identity,
        )

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        self.close()
        if isinstance(error, WorkerFailure):
            self.worker_failed(error)
            return True
        if error is None:
            self.finish()
        return False

    def close(self) -> None:
        """End the workers."""
        self._closing.close()

    def prepare(self, dataset: Part | None = None, machine: Machine | None = None) -> Job:
        """`dataset` says which samples will be run, for the identity. `machine` is one that is already open."""
        subject, result = self.subject, self.result
        backend = self._closing.enter_context(open_backend(subject.model, subject.type, self.options, machine))
        self.note_backend(backend)
        self.job = job = prepare(subject, backend)
        result.export_s, result.model.artifact_sha256 = job.export_s, job.artifact.hash
        result.quantisation = job.mixed.record if job.mixed else None
        if file := subject.model.file:
            untouched = job.artifact.path == file.paths[0] and not subject.model.framework
            result.model.artifact = "original" if untouched else "converted"
        result.identity = job.identity.adding(dataset=dataset or {})
        self.warn(*job.notices, *input_notices(subject))
        scaled = job.mixed.graph if job.mixed else None
        self._expectation = Expectation(
            subject.model, subject.inputs, subject.precision(), subject.identity, self.options, scaled
        )
        if self._expectation.is_weak:
            message = "On this input the answer is all zeros, NaN or saturated, so the check would miss most faults."
            self.warn(Notice("weak-check", message, "Give a realistic input with --input or --image."))
        return job

    def note_backend(self, backend: Backend) -> None:
        self._backend = backend
        self.result.system = replace(backend.machine.system)
        self.result.config = Config(
            runtime=backend.runtime.name,
            threads=backend.threads,
            cpus=backend.cpus,
            target_requested=backend.target_requested,
            target=backend.runtime.reported_target(backend.target, self.options),
            fallback=backend.fallback,
            fast_math=backend.fast_math,
            convolution_method=self.options.convolution_method or self.subject.model.hints.convolution_method,
        )
        self.warn(*backend.notices)

    def start(self, profile: bool = False) -> Instance:
        instance = self.job.load(profile)
        self.note_versions(instance)
        return instance.run_first()

    def note_versions(self, instance: Instance) -> None:
        result = self.result
        assert result.identity
        result.config.runtime_version, result.system.numpy = instance.version, instance.numpy_version
        result.identity = replace(result.identity, runtime_version=instance.version)

    def describe(self, instance: Instance) -> None:
        """Record what really ran, from the first instance that has finished its work."""
        if self._described:
            return
        self._described = True
        log = instance.worker.printed()  # before `describe`, which may load the model again
        known = {name: value for name, value in asdict(instance.describe()).items() if value is not None}
        if known.get("threads") == 0:  # it uses none, so the number that was asked for must not stand
            known["threads"] = None
        self.result.config = replace(self.result.config, **known)
        self.warn(*run_notices(self.result, self.subject, self._backend, log))

    def keep_answers(self, first: Arrays, last: Arrays) -> None:
        """A process's first and last answers. Those of a model that keeps state differ, and only the first is known."""
        file = self.subject.model.file
        if self.options.no_check or (file and file.random):
            return
        for answer in (first,) if file and file.stateful else (first, last):
            self._answers.setdefault(arrays_hash(answer), answer)

    def verdict_on(self, answers: Sequence[Arrays]) -> Check:
        config = self.result.config
        arithmetic = arithmetic_of(
            self.subject.model, self.subject.type, config, self._backend.runtime.keeps_half_values
        )
        converted = self.result.model.artifact == "converted"
        return self._expectation.judge(answers, config, arithmetic, converted, self._answer_to)

    def _answer_to(self, inputs: Arrays) -> Arrays:
        with self.job.start() as instance:
            return instance.run(inputs)

    def judge(self, answers: Sequence[Arrays] = ()) -> None:
        """These first answers, and those that were kept."""
        self.result.check = verdict = self.verdict_on([*self._answers.values(), *answers])
        if verdict.passed is False:
            self.warn(Notice("wrong-answer", f"The answer is wrong at {verdict.detail}.", self._remedy_for_wrong()))
        elif verdict.passed and (swamped := self._expectation.swamped_outputs):
            message = f"Rounding alone moves '{swamped[0]}' so far that the check shows only that it is not lost."
            self.warn(Notice("weak-check", message, "Measure the quality with `armbench eval`."))

    @property
    def is_wrong(self) -> bool:
        return self.result.check is not None and self.result.check.passed is False

    def _remedy_for_wrong(self) -> str:
        if self.options.expect:
            return f"See that {self.options.expect} is this input's answer, then try another --runtime."
        if not self.subject.model.graph:
            return "Try another --runtime, or another version of this one."
        remedy = f"Find the first wrong layer with: {self.options.untimed().command('trace', self.subject.name)}"
        if not (self.subject.calibration and self._backend.runtime.format.keeps_scales):
            return remedy
        if self.result.quantisation and self.result.quantisation.search:
            return f"Give the search a higher goal, such as --min snr_db=30. {remedy}"
        return f"Add --keep-float auto, which finds the layers that must stay in floats. {remedy}"

    def warn(self, *notices: Notice) -> None:
        for notice in notices:
            shared = Notice(notice.code, self.anonymous(notice.message), self.anonymous(notice.remedy))
            if shared not in self.result.warnings:
                self.result.warnings.append(shared)

    def worker_failed(self, failure: WorkerFailure) -> None:
        self.failure = failure
        self.fail(failure.phase, failure.code, str(failure))

    def fail(self, phase: str, code: str, message: str) -> None:
        result = self.result
        result.status, result.failed_phase, result.error_code = "failed", phase, code
        result.error = self.anonymous(message)

    def finish(self) -> None:
        """The only place where a result becomes `ok`: nothing has failed, and its answers have been judged."""
        result = self.result
        if result.error_code != UNFINISHED:
            return
        if result.check is None:
            result.error = "it was stopped before its answer was checked"
        else:
            result.status, result.error_code = "wrong" if self.is_wrong else "ok", None

    def reopen(self) -> None:
        """To add processes to a result that was finished."""
        self.result.status, self.result.error_code = "failed", UNFINISHED

    def save(self) -> Result:
        store.save(self.result, self.options.results)
        return self.result

    def anonymous(self, text: str) -> str:
        return anonymous(text, self.options.host)
