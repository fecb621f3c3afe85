"""Turns a text into a model's tokens, and has a worker read those."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from armbench.formats.hub import vocabulary
from armbench.machines.worker import Phase
from armbench.measure.job import Job
from armbench.runtimes.instance import Instance
from armbench.support import cache
from armbench.support.files import text_hash
from armbench.worker.messages import Sketch
from armbench.workloads.tokens import loop

BUILT_IN_TEXT = Path(__file__).with_name("alice.txt")


def tokens_of(text: str, job: Job) -> list[int]:
    """With none added. They are the same for every runtime, wherever the model has a tokenizer.json."""
    language = job.subject.model.language
    own = language and language.vocabulary()
    assert own
    if own.file:
        return vocabulary.encode(own.file, text)

    def by_the_runtime() -> list[int]:
        with job.load() as instance:
            return encoded(instance, text)

    return cache.cached_value(text_hash(job.subject.info.sha256, text, cache.code_hash()), list[int], by_the_runtime)


def encoded(instance: Instance, text: str) -> list[int]:
    return instance.worker.call("test", loop.encode, text)


def read(instance: Instance, tokens: Sequence[int], sketch: Sketch | None, steps: int = 0) -> dict[str, np.ndarray]:
    """A few figures for each token come back, and never the logits."""
    return instance.worker.call(Phase("test", len(tokens) * instance.first_s), loop.read, list(tokens), steps, sketch)
