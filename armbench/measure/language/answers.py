"""The logits that a language model's processes gave, and the check's verdict on them. No generated text is compared."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import cast

import numpy as np
from msgspec.structs import replace

from armbench.checking.logits import Reference, damaged_weight, typical
from armbench.formats.converter import ConversionFailed, ConverterMissing
from armbench.graph.reference import Arrays
from armbench.language.transformer import Rounding
from armbench.measure.job import Job
from armbench.measure.language.tokens import BUILT_IN_TEXT, encoded, read, tokens_of
from armbench.results.record import Check, Notice, Result
from armbench.results.warnings import warning
from armbench.runtimes.instance import Instance
from armbench.runtimes.language import LanguageRuntime
from armbench.support.files import read_text
from armbench.tasks.language import RUINED
from armbench.worker.messages import Sketch

PROMPT, STEPS = 96, 24  # kernels for long prompts begin at 64 tokens
_CHARACTERS = 1000  # of the text, which hold more tokens than those


class LanguageAnswers:
    """Making one asks the reference, so that none of that work is beside a timed process."""

    def __init__(self, job: Job) -> None:
        self._job, self._source = job, job.subject.model
        self.first: Arrays = {}
        self._errors = {"the prompt's logits": 0.0, "the steps' logits": 0.0}
        self._fault: str | None = None
        self._sketch: Sketch | None = None
        self._excuse = "--no-check was given" if job.subject.options.no_check else None
        if not self._excuse:
            self._text = read_text(BUILT_IN_TEXT)[:_CHARACTERS]
            self._tokens = self._tokens_to_read()
            self._ask_the_reference()

    def _tokens_to_read(self) -> list[int]:
        language = self._source.language
        assert language
        if vocabulary := language.vocabulary():
            tokens = [*vocabulary.start, *tokens_of(self._text, self._job)]
        else:
            tokens = np.random.default_rng(0).integers(language.vocabulary_size, size=_CHARACTERS).tolist()
        return tokens[: min(PROMPT + STEPS, language.context) + 1]

    def _ask_the_reference(self) -> None:
        job, runtime = self._job, cast(LanguageRuntime, self._job.backend.runtime)
        assert job.given.language
        self._reference = Reference.for_artifact(self._source, job.given, job.artifact.hash)
        if name := damaged_weight(Reference.of(self._source), self._reference):
            self._fault = f"the weight {name}, which is not the model's own in the converted file"
        try:
            rounding = Rounding(runtime.rounded_block(job.given.language, job.backend.machine))
            self._sketch, self._tolerance = self._reference.expectation(self._tokens, rounding)
        except (ConverterMissing, ConversionFailed) as error:
            self._excuse = f"armbench's own reference does not know this {job.given.language.architecture}, and {error}"

    def witness(self, instance: Instance) -> None:
        """It has read other tokens by now, so a cache that goes stale shows."""
        self.first = self.first or instance.first_outputs
        if self._job.subject.options.no_check:
            return
        steps = min(STEPS, len(self._tokens) // 2)
        found = read(instance, self._tokens, self._sketch, steps)
        if not np.isfinite(found["surprise"]).all():
            self._fault = self._fault or "its logits, which are not all numbers"
        elif self._sketch:
            for path, part in zip(self._errors, np.split(found["kl"], [-steps]), strict=True):
                error = typical(part) if np.isfinite(part).all() else RUINED  # `max` would pass over a NaN
                self._errors[path] = max(self._errors[path], error)
        if not (self._fault or self._splits_text_rightly(instance)):
            self._fault = "its tokenizer, which splits text otherwise than the model's own tokenizer.json"

    def _splits_text_rightly(self, instance: Instance) -> bool:
        """A bundle will use the runtime's tokenizer."""
        vocabulary = self._source.language and self._source.language.vocabulary()
        return not (vocabulary and vocabulary.file) or encoded(instance, self._text) == tokens_of(self._text, self._job)

    def verdict(self, result: Result) -> Check:
        options = self._job.subject.options
        check = Check(by_hand="no-check" if options.no_check else "tolerance" if options.tolerance else None)
        if self._fault or self._excuse:
            return replace(check, passed=False if self._fault else None, detail=self._fault or self._excuse)
        path, error = max(self._errors.items(), key=lambda item: item[1])
        tolerance = options.tolerance or self._tolerance
        if not math.isfinite(tolerance):
            return replace(check, detail="the reference's own logits are not all numbers")
        if error > tolerance and not options.tolerance and (doubt := self._reference.doubt(self._job.given)):
            return replace(check, detail=f"it differs from {self._reference.name} by a KL of {error:.2g}, but {doubt}")
        check = replace(check, reference=self._reference.name, max_error=error, tolerance=tolerance)
        return replace(check, passed=error <= tolerance, detail=path, tokens=len(self._tokens) - 1)

    def notices(self, check: Check) -> Iterator[Notice]:
        if check.passed is False:
            yield warning("wrong-answer", f"The answer is wrong at {check.detail}.")
