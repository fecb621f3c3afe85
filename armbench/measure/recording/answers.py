"""The answers that a job's processes gave, and the check's verdict on them."""

from __future__ import annotations

from collections.abc import Iterator

from armbench.checking.expectation import Expectation
from armbench.checking.rounding import arithmetic_of
from armbench.graph.inputs import arrays_hash
from armbench.graph.reference import Arrays
from armbench.measure.job import Job
from armbench.measure.subject import Subject
from armbench.results.record import Check, Notice, Result
from armbench.results.warnings import warning


class Answers:
    """Making one asks the reference, so that this is not done beside a timed worker. `first` is the first of all."""

    def __init__(self, subject: Subject, job: Job) -> None:
        self._subject, self._job = subject, job
        self._kept: dict[str, Arrays] = {}  # by their hashes: most are alike
        self._verdict: Check | None = None
        self.first: Arrays = {}
        scaled = job.mixed.graph if job.mixed else None
        self._expectation = Expectation(
            subject.model, subject.inputs, subject.precision(), subject.identity, subject.options, scaled
        )

    def keep(self, first: Arrays, last: Arrays) -> None:
        """Of one process. Those of a model that keeps state differ, and only the first is known."""
        self.first, file = self.first or first, self._subject.model.file
        if self._subject.options.no_check or (file and file.random):
            return
        for answer in (first,) if file and file.stateful else (first, last):
            if (digest := arrays_hash(answer)) not in self._kept:
                self._kept[digest], self._verdict = answer, None

    def verdict(self, result: Result) -> Check:
        """On all that are kept. The result says what ran, on which the tolerance depends."""
        self._verdict = self._verdict or self.verdict_on(list(self._kept.values()), result)
        return self._verdict

    def verdict_on(self, answers: list[Arrays], result: Result) -> Check:
        subject, config = self._subject, result.config
        arithmetic = arithmetic_of(subject.model, subject.type, config, self._job.backend.runtime.keeps_half_values)
        converted = result.model.artifact == "converted"
        return self._expectation.judge(answers, config, arithmetic, converted, self._answer_to)

    def notices(self, check: Check) -> Iterator[Notice]:
        if self._expectation.is_weak:
            message = "On this input the answer is all zeros, NaN or saturated, so the check would miss most faults."
            yield warning("weak-check", message)
        if check.passed is False:
            yield warning("wrong-answer", f"The answer is wrong at {check.detail}.", self._remedy_for_wrong())
        elif check.passed and (swamped := self._expectation.swamped_outputs):
            message = f"Rounding alone moves '{swamped[0]}' so far that the check shows only that it is not lost."
            yield warning("weak-check", message, "Measure the quality with `armbench eval`.")

    def _answer_to(self, inputs: Arrays) -> Arrays:
        with self._job.start() as instance:
            return instance.run(inputs)

    def _remedy_for_wrong(self) -> str | None:
        subject, mixed = self._subject, self._job.mixed
        if subject.options.expect:
            return f"See that {subject.options.expect} is this input's answer, then try another --runtime."
        if not subject.model.graph:
            return None
        remedy = f"Find the first wrong layer with: {subject.options.untimed().command('trace', subject.name)}"
        if not (subject.calibration and self._job.backend.runtime.format.keeps_scales):
            return remedy
        if mixed and mixed.record.search:
            return f"Give the search a higher goal, such as --min snr_db=30. {remedy}"
        return f"Add --keep-float auto, which finds the layers that must stay in floats. {remedy}"
