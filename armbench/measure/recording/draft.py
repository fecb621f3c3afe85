"""A result in the making. It counts as failed until every step has said otherwise."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime, timezone

from msgspec.structs import replace

from armbench import __version__
from armbench.machines.failures import WorkerFailure
from armbench.measure.job import Job
from armbench.measure.mixed import may_search
from armbench.measure.recording.input_notices import input_notices
from armbench.measure.recording.run_notices import run_notices
from armbench.measure.subject import Subject
from armbench.results.identity import Part
from armbench.results.quantities import standard_measurements
from armbench.results.record import SCHEMA, UNFINISHED, Config, Kind, Notice, Quality, Result, System
from armbench.results.warnings import warning
from armbench.runtimes.instance import Instance
from armbench.runtimes.runtime import Backend
from armbench.support.privacy import anonymous
from armbench.tasks.verdict import cost_in_words


class Draft:
    """`words` are the command's own, beyond the subject's options. `dataset` is that part of the identity."""

    def __init__(
        self, subject: Subject, kind: Kind = "run", words: Sequence[str] = (), dataset: Part | None = None
    ) -> None:
        self.subject, self._dataset, options = subject, dataset or {}, subject.options
        self.result = Result(
            schema=SCHEMA,
            kind=kind,
            status="failed",
            error_code=UNFINISHED,
            procedure="once" if options.once else "warm",
            id=os.urandom(6).hex(),
            date=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
            armbench=__version__,
            command=self._anonymous(options.command(kind, subject.name, *words)),
            model=replace(subject.info),
            config=Config(runtime=options.runtime, target_requested=options.target),
            system=System(host=options.host and self._anonymous(options.host)),
            build_s=subject.build_s,
            identity=subject.identity,
            frames=subject.footage.about if subject.footage else None,
        )

    def copy(self) -> Draft:
        """To conclude, while this one goes on."""
        other = copy.copy(self)
        other.result = replace(
            self.result, warnings=list(self.result.warnings), measurements=dict(self.result.measurements)
        )
        return other

    def enter_backend(self, backend: Backend) -> None:
        options = self.subject.options
        self.result.system = replace(backend.machine.system)
        self.result.config = Config(
            runtime=backend.runtime.name,
            threads=backend.threads,
            cpus=backend.cpus,
            target_requested=backend.target_requested,
            target=backend.runtime.reported_target(backend.target, options),
            fallback=backend.fallback,
            fast_math=backend.fast_math,
            streams=options.streams if isinstance(options.streams, int) else None,
            convolution_method=options.convolution_method or self.subject.model.hints.convolution_method,
        )
        self.warn(*backend.notices)

    def enter_job(self, job: Job) -> None:
        result, model = self.result, self.subject.model
        result.export_s, result.model.artifact_sha256 = job.export_s, job.artifact.hash
        result.identity = job.identity.adding(dataset=self._dataset)
        result.quantisation = job.mixed.record
        if model.file:
            result.model.artifact = "original" if job.is_untouched else "converted"
        if model.language and job.given.language:
            result.model.weight_types = dict(job.given.language.weight_types)
        self.warn(*job.notices, *input_notices(self.subject))

    def enter_versions(self, instance: Instance) -> None:
        result = self.result
        assert result.identity
        result.config.runtime_version, result.system.numpy = instance.version, instance.numpy_version
        result.identity = replace(result.identity, runtime_version=instance.version)

    def enter_what_ran(self, instance: Instance, backend: Backend) -> None:
        """From a process whose timing is over, since a runtime may load the model again to find out."""
        log = instance.worker.printed()
        known = {name: value for name, value in asdict(instance.describe()).items() if value is not None}
        if known.get("threads") == 0:  # it uses none, so the number that was asked for must not stand
            known["threads"] = None
        self.result.config = replace(self.result.config, **known)
        self.warn(*run_notices(self.result, self.subject, backend, log))

    def enter_neighbours(self, neighbours: Sequence[Result]) -> None:
        """A neighbour that is wrong did other work than it will in the product, so the whole result is wrong."""
        result = self.result
        judged = zip(result.company, (result, *neighbours), strict=True)
        result.company = [replace(companion, check=own.check) for companion, own in judged]
        for own in neighbours:
            who = f"the neighbour {own.model.name}"
            if own.check and own.check.passed is False and not (result.check and result.check.passed is False):
                result.check = replace(own.check, detail=f"{own.check.detail} of {who}")
            self.warn(*(Notice(one.code, f"Of {who}: {one.message}", one.remedy) for one in own.warnings))

    def enter_quality(self, quality: Quality | None) -> None:
        """The measurement is sound either way, so its status stays as it is."""
        self.result.quality = quality
        if quality and not quality.passed:
            self.result.gate, options = "failed", self.subject.options
            is_held_back = self.subject.type != "int8-dynamic" and not may_search(options.keep_float, options.quantiser)
            remedy = "Leave out --quantiser and --keep-float, so that armbench repairs it." if is_held_back else None
            self.warn(warning("degraded", f"In {self.subject.type}, {cost_in_words(quality)}.", remedy))

    def warn(self, *notices: Notice) -> None:
        for notice in notices:
            shared = Notice(notice.code, self._anonymous(notice.message), self._anonymous(notice.remedy))
            if shared not in self.result.warnings:
                self.result.warnings.append(shared)

    def fail(self, phase: str, code: str, message: object) -> None:
        result = self.result
        result.failed_phase, result.error_code, result.error = phase, code, self._anonymous(str(message))

    @contextmanager
    def taking_blame(self) -> Iterator[None]:
        """A worker's failure in the block is entered, and then raised."""
        try:
            yield
        except WorkerFailure as failure:
            self.fail(failure.phase, failure.code, failure)
            raise

    def finished(self) -> Result:
        """The only place where a result becomes `ok`: nothing has failed, and its answers have been judged."""
        result = replace(self.result, warnings=list(self.result.warnings))
        every = standard_measurements(result) | result.measurements
        result.measurements = dict(sorted(every.items(), key=lambda item: item[0] != self.subject.workload.main))
        if result.error_code != UNFINISHED:
            return result
        if result.check is None:
            result.error = "it was stopped before its answer was checked"
        else:
            result.status, result.error_code = "wrong" if result.check.passed is False else "ok", None
        return result

    def _anonymous(self, text: str) -> str:
        return anonymous(text, self.subject.options.host)
