"""The answers that a job's processes gave, and the check's verdict on them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from armbench.checking import references
from armbench.checking.case import Run
from armbench.checking.expectation import Expectation
from armbench.checking.expected_file import ExpectedFile
from armbench.checking.references import Reference
from armbench.graph.inputs import arrays_hash
from armbench.graph.reference import Arrays
from armbench.measure.job import Job
from armbench.results.record import Check, Config, Notice, Result
from armbench.results.warnings import warning
from armbench.runtimes.instance import Instance
from armbench.support import progress
from armbench.tasks.fidelity import agree

if TYPE_CHECKING:
    from armbench.checking.layers import Layer
    from armbench.measure.probing import Probing

CHECKED_SAMPLES = 3  # one may happen to be blank, or to stay in range. Each costs a run of the reference
CHECKED_FRAMES = (1, 2, 15)  # of a sound, counted from 0. The last shows a state that is stale, or decays


class Answers:
    """Making one asks the reference, so that a bad weight is found before any timing. `first` is the first of all."""

    def __init__(self, job: Job) -> None:
        self._job, self._subject = job, job.subject
        self._kept: dict[str, Arrays] = {}  # by their hashes: most are alike
        self._heard: dict[str, Arrays] = {}
        self._verdict: Check | None = None
        self._probing: Probing | None = None
        self.first: Arrays = {}
        options, graph = job.subject.options, job.subject.model.graph
        self._expected = ExpectedFile(options.expect) if options.expect else None
        if self._expected and graph:  # so that a misfit is refused before the work
            self._expected.fitted_to({name: node.shape for name, node in graph.outputs.items()})
        elif not self._excuse and job.given.graph:
            references.of_graph(job.given.graph, job.subject.identity).answer(job.subject.inputs)

    def witness(self, instance: Instance) -> None:
        """Its last answer must be to the subject's own inputs, and is so again afterwards."""
        self.keep(instance.first_outputs, instance.outputs())
        if listening := self._subject.listening:
            self._keep_heard(listening.hear_start(instance, max(CHECKED_FRAMES) + 1))
            instance.run(self._subject.inputs)

    def keep(self, first: Arrays, last: Arrays) -> None:
        """Of one process. Those of a model that keeps state differ, and only the first is known."""
        self.first = self.first or first
        for answer in () if self._excuse else (first,) if self._subject.model.is_stateful else (first, last):
            if (digest := arrays_hash(answer)) not in self._kept:
                self._kept[digest], self._verdict = answer, None

    def _keep_heard(self, heard: Arrays) -> None:
        """One process's outputs for the first frames of the subject's sound."""
        if not self._excuse and (digest := arrays_hash(heard)) not in self._heard:
            self._heard[digest], self._verdict = heard, None

    def verdict(self, result: Result) -> Check:
        """On all that are kept. The result says what ran, on which the tolerance depends."""
        self._verdict = self._verdict or self.verdict_on(list(self._kept.values()), result)
        return self._verdict

    def verdict_on(self, answers: list[Arrays], result: Result) -> Check:
        options = self._subject.options
        by_hand = "no-check" if options.no_check else "tolerance" if options.tolerance else None
        if self._excuse:
            return replace(Check(detail=self._excuse), by_hand=by_hand)
        with progress.task("Checking the answer"):
            verdict = _together(list(self._on_each_sample(answers, self._run(result))))
            if self._heard and verdict.passed is not False:
                verdict = self._with_state(verdict, self._run(result))
        if self._probing:
            self._probing.close()  # nothing may be left beside the next process that is timed
        if verdict.passed is False and not (self._job.shows_scales or by_hand):
            verdict = Check(
                detail=f"the float model differs at {verdict.detail}, and this file's scales cannot be read"
            )
        return replace(verdict, by_hand=by_hand)

    def notices(self, check: Check) -> Iterator[Notice]:
        if check.passed is False:
            first = f" The first layer that differs is '{check.layer}'." if check.layer else ""
            yield warning("wrong-answer", f"The answer is wrong at {check.detail}.{first}", self._remedy_for_wrong())

    @property
    def _excuse(self) -> str | None:
        if self._subject.options.no_check:
            return "--no-check was given"
        file = self._subject.model.file
        return "the model draws random numbers, so no two answers are alike" if file and file.random else None

    def _with_state(self, first: Check, run: Run) -> Check:
        """Each frame's answer must follow from the state that the frame before gave. Rounding cannot pile up so."""
        listening, verdicts, frames = self._subject.listening, [first], 0
        assert listening
        for heard in self._heard.values():
            inputs, outputs = zip(*listening.replayed(heard), strict=True)
            frames = len(inputs)
            for frame in sorted({min(frame, frames - 1) for frame in CHECKED_FRAMES}):
                then = dataclasses.replace(run, earlier=inputs[:frame] if self._subject.model.is_stateful else ())
                verdict = Expectation(then, inputs[frame]).judge([outputs[frame]])
                if verdict.passed is False:
                    return replace(verdict, detail=f"{verdict.detail}, in frame {frame + 1} of the sound")
                verdicts.append(verdict)
        verdict = _together(verdicts)
        return replace(verdict, samples=first.samples, frames=frames) if verdict.passed else verdict

    def _on_each_sample(self, answers: list[Arrays], run: Run) -> Iterator[Check]:
        """Up to the first that is wrong."""
        yield (verdict := Expectation(run, self._subject.inputs, self._expected).judge(answers))
        if self._expected or self._subject.model.is_stateful or verdict.passed is False:
            return
        for inputs, answer in self._other_samples:
            yield (verdict := Expectation(run, inputs).judge([answer]))
            if verdict.passed is False:
                return

    @cached_property
    def _other_samples(self) -> list[tuple[Arrays, Arrays]]:
        """The user's, with the runtime's answer to each."""
        others = self._subject.samples(CHECKED_SAMPLES)[1:]
        return list(zip(others, self._job.answers_to(others), strict=True)) if others else []

    def _run(self, result: Result) -> Run:
        job, subject = self._job, self._subject
        return Run(
            subject.model,
            job.given,
            subject.identity,
            job.arithmetic(result.config),
            is_converted=result.model.artifact != "original",
            is_independent=partial(_is_independent, result.config),
            answer_to=lambda inputs: job.answers_to([inputs])[0],
            layers_for=partial(self._layers_for, result.config),
            agree=partial(agree, subject.task),
            tolerance=subject.options.tolerance,
        )

    def _layers_for(self, config: Config, inputs: Arrays) -> tuple[list[Layer], Arrays] | None:
        from armbench.measure.probing import Probing

        self._probing = self._probing or Probing(self._job)
        return self._probing.try_layers(inputs, self._job.arithmetic(config)) if self._job.shows_scales else None

    def _remedy_for_wrong(self) -> str | None:
        subject = self._subject
        if subject.options.expect:
            return f"See that {subject.options.expect} is this input's answer, then try another --runtime."
        command = subject.options.untimed().command("trace", subject.name)
        return f"Try another --runtime. See each layer with: {command}" if subject.model.graph else None


def _is_independent(config: Config, reference: Reference) -> bool:
    return reference.runtime != config.runtime or (reference.apart and bool(config.delegated_share))


def _together(verdicts: Sequence[Check]) -> Check:
    """One wrong sample is enough. A pass takes the timed one and at least half, and shows the nearest to failing."""
    passes = [verdict for verdict in verdicts if verdict.passed]
    if verdicts[-1].passed is False:
        return verdicts[-1]
    if not verdicts[0].passed or 2 * len(passes) < len(verdicts):
        return next(verdict for verdict in verdicts if not verdict.passed)
    return replace(max(passes, key=lambda one: (one.max_error or 0) / (one.tolerance or 1)), samples=len(passes))
