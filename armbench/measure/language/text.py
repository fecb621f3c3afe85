"""The text that language models are scored on: the user's, or the start of Alice's Adventures in Wonderland."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np

from armbench.graph.model import Model
from armbench.language.facts import FLOATS
from armbench.loading.models import load_model
from armbench.measure.language.tokens import BUILT_IN_TEXT
from armbench.measure.quality.samples import Samples
from armbench.measure.subject import Subject
from armbench.options import ModelOptions, parsed, values
from armbench.results.identity import Part
from armbench.runtimes import registry
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, reading, text_hash
from armbench.tasks.language import PERPLEXITY, Continuing
from armbench.tasks.task import Labelling

USUAL_TOKENS, MOST_TOKENS = 2048, 65_536
_CHARACTERS_A_TOKEN, _AT_MOST = 4, 16  # of English, and of nearly any text


@dataclass(frozen=True)
class Text(Samples):
    """Its samples are tokens, and each is the label of those before it."""

    @classmethod
    def of(
        cls,
        path: PathLike | None = None,
        limit: object = None,
        wanted: Collection[str] = (),
        reference: PathLike | None = None,
    ) -> Text:
        first = parsed("limit", values.whole(2, MOST_TOKENS), limit)
        text = cls(
            values.text(path or BUILT_IN_TEXT), first, Labelling(), wanted, parsed("reference", values.text, reference)
        )
        if not text.content.strip():
            raise UsageError(f"{path} holds no text to score a language model on")
        if "\0" in text.content:
            raise UsageError(f"cannot read {path}: it is not UTF-8 text")
        return text

    @property
    def is_built_in(self) -> bool:
        return Path(self.path) == BUILT_IN_TEXT

    @property
    def most_tokens(self) -> int:
        return self.limit or USUAL_TOKENS

    @cached_property
    def content(self) -> str:
        """Only as much as can be needed."""
        with reading(self.path), open(self.path, encoding="utf-8-sig") as file:
            return file.read(_AT_MOST * self.most_tokens).rstrip()

    def float_model(self, subject: Subject) -> Model | None:
        """What it is held against. A file that is quantised already has none, unless that is named."""
        if self.reference:
            return self._reference
        return subject.model if subject.model.file and subject.model.file.type in FLOATS else None

    @cached_property
    def _reference(self) -> Model:
        return load_model(str(self.reference), ModelOptions(), registry.own_formats())

    def check(self, subject: Subject) -> None:
        name, language, floats = subject.model.name, subject.model.language, self.float_model(subject)
        assert language
        if not language.vocabulary():
            raise UsageError(f"{name} has no tokenizer, so it can be timed but not scored")
        if floats and not (floats.language and floats.language.vocabulary_size == language.vocabulary_size):
            raise UsageError(f"--reference {self.reference} is not a language model with the vocabulary of {name}")
        for metric in self.wanted:
            if metric not in Continuing.metrics:
                raise UsageError(f"{name} has no metric '{metric}'; it has {', '.join(Continuing.metrics)}")
            if metric != PERPLEXITY and not floats:
                raise UsageError(
                    f"{metric} is measured against the float model of {name}", "Name that with --reference"
                )

    def dataset_of(self, model: Model) -> NoReturn:
        raise UsageError(f"{model.name} is not a language model, so it cannot be scored on a text")

    def uses_labels(self, subject: Subject) -> bool:
        return True

    def feeding(self, subject: Subject) -> Subject:
        return subject

    def chosen(self, subject: Subject) -> np.ndarray:
        """Roughly, for a sweep's plan: only a tokenizer knows how many there are."""
        return np.arange(min(len(self.content) // _CHARACTERS_A_TOKEN + 1, self.most_tokens))

    def words(self, subject: Subject) -> list[str]:
        return super().words(subject)[2 * self.is_built_in :]

    def content_hash(self, subject: Subject) -> str:
        """Models with other vocabularies cut it into other tokens."""
        assert subject.model.language
        return text_hash(self.content, self.most_tokens, subject.model.language.vocabulary_size)

    def identity(self, subject: Subject) -> Part:
        floats = self.reference and self._reference.file
        return {
            "sha256": self.content_hash(subject),
            "count": self.most_tokens,
            "reference_sha256": floats and text_hash(*floats.hashes.values()),
        }
