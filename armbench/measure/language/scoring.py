"""Scores a language model on a text. Every runtime reads the same tokens, and is held against the same float model."""

from __future__ import annotations

import numpy as np

from armbench.checking.logits import Reference
from armbench.language.transformer import LONGEST_TEXT
from armbench.measure.job import Job
from armbench.measure.language.text import Text
from armbench.measure.language.tokens import read, tokens_of
from armbench.measure.quality.loss import floor_of
from armbench.measure.recording import Recording
from armbench.results.record import Accuracy, Quality
from armbench.results.warnings import warning
from armbench.runtimes.instance import Instance
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.privacy import anonymous
from armbench.tasks.language import KL, RUINED, Continuing, accuracy_from

BUILT_IN_NAME = "Alice's Adventures in Wonderland"


class _Scoring:
    """Making one asks the reference. The text is cut into `passages`, each of which is read from an empty cache."""

    def __init__(self, job: Job, text: Text) -> None:
        self._job, self._text, self._floats = job, text, text.float_model(job.subject)
        self._passages = self._cut(tokens_of(text.content, job)[: text.most_tokens])
        self._reference = Reference.of(self._floats) if self._floats else None
        self._sketches = self._reference.sketches(self._passages) if self._reference else [None] * len(self._passages)

    def _cut(self, tokens: list[int]) -> list[list[int]]:
        language = self._job.subject.model.language
        vocabulary = language and language.vocabulary()
        assert language and vocabulary
        length = min(LONGEST_TEXT, language.context) - len(vocabulary.start)
        passages = ([*vocabulary.start, *tokens[start : start + length]] for start in range(0, len(tokens), length))
        if not (long_enough := [passage for passage in passages if passage[1:]]):
            raise UsageError(f"{self._text.path} holds just one token, and a score needs at least two")
        return long_enough

    def accuracy(self, instance: Instance) -> Accuracy:
        subject, parts = self._job.subject, []
        with progress.task(f"Scoring {subject.model.name}", len(self._passages)) as update:
            for passage, sketch in zip(self._passages, self._sketches, strict=True):
                parts.append(read(instance, passage, sketch))
                update(len(parts))
        accuracy = accuracy_from({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
        accuracy.task = Continuing.name
        accuracy.dataset = BUILT_IN_NAME if self._text.is_built_in else anonymous(self._text.path, subject.options.host)
        if self._floats and self._reference:
            accuracy.reference = f"{self._floats.name} in f32 on {self._reference.name}"
        assert accuracy.redrawn
        accuracy.redrawn.samples = self._text.content_hash(subject)
        return accuracy

    def quality(self, accuracy: Accuracy) -> Quality | None:
        """Logits that are not numbers leave no divergence, and have lost all."""
        if not self._floats:
            return None
        limit, divergence = floor_of(self._job.subject, Continuing.most_drift), accuracy.metrics.get(KL, RUINED)
        return Quality(passed=divergence <= limit, metric=KL, loss=divergence, limit=limit, samples=accuracy.count)


def score_text(recording: Recording, text: Text) -> None:
    scoring, draft = _Scoring(recording.job, text), recording.draft
    with recording.start() as instance:
        draft.result.accuracy = accuracy = scoring.accuracy(instance)
        recording.witness(instance)
    draft.enter_quality(scoring.quality(accuracy))
    if not accuracy.reference:
        message = f"{draft.subject.model.name} has no float model to be held against, so only its perplexity is known."
        draft.warn(warning("only-perplexity", message))


def on_built_in_text(job: Job) -> Quality | None:
    """One passage is enough to tell a ruined model from a sound one."""
    scoring = _Scoring(job, Text.of(limit=LONGEST_TEXT))
    with job.start() as instance:
        return scoring.quality(scoring.accuracy(instance))
