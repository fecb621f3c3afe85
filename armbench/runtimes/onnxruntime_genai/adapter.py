"""onnxruntime-genai on the CPU."""

from __future__ import annotations

import json
import os
from functools import cached_property
from typing import Any, Sequence

import numpy as np
import onnxruntime_genai as genai

from armbench.worker.adapter import Facts, Settings
from armbench.worker.language.base import LanguageAdapter

VERSION = genai.__version__


class Model(LanguageAdapter):
    def __init__(self, path: str, settings: Settings) -> None:
        with open(path, encoding="utf-8-sig") as file:
            stated = json.load(file)["model"]
        self.vocabulary_size, self._longest = stated["vocab_size"], stated["context_length"]
        self._ends, self._threads = np.ravel(stated["eos_token_id"]).tolist(), settings.threads
        config = genai.Config(os.path.dirname(path))
        config.clear_providers()
        session = {**settings.options, "intra_op_num_threads": settings.threads}
        config.overlay(json.dumps({"model": {"decoder": {"session_options": session}}}))
        self._model = genai.Model(config)
        self._one_token = np.zeros(1, np.int32)
        self._rows: np.ndarray | None = None  # where every token has logits
        self.reserve(settings.context)

    def reserve(self, context: int) -> None:
        parameters = genai.GeneratorParams(self._model)
        parameters.set_search_options(max_length=min(context + 1, self._longest), do_sample=False, num_beams=1)
        self._generator: Any = None  # its cache is freed before the next is made
        self._generator, self.context = genai.Generator(self._model, parameters), context

    def reset(self) -> bool:
        try:
            self._generator.rewind_to(0)
        except RuntimeError:  # a model with recurrent layers cannot go back
            self.reserve(self.context)
        return True

    def length(self) -> int:
        return int(self._generator.token_count())

    def prompt(self, tokens: Sequence[int], every: bool = False) -> None:
        start, self._rows = self.length(), None
        self._generator.append_tokens(np.array(tokens, np.int32))
        if every:
            rows = self._generator.get_output("logits")[0].astype(np.float32)
            self._rows = rows if len(rows) == len(tokens) else np.array([*self._by_steps(start, tokens), rows[-1]])

    def _by_steps(self, start: int, tokens: Sequence[int]) -> list[np.ndarray]:
        """All but the last row, from a model that gives only that. What follows still rests on the prompt's path."""
        self._generator.rewind_to(start)
        rows = []
        for token in tokens[:-1]:
            self.step(token)
            rows.append(self.logits()[0])
        self._generator.rewind_to(start)
        self.prompt(tokens)
        return rows

    def step(self, token: int) -> None:
        self._one_token[0], self._rows = token, None
        self._generator.append_tokens(self._one_token)

    def logits(self) -> np.ndarray:
        return self._generator.get_logits()[0] if self._rows is None else self._rows

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = genai.Tokenizer(self._model)
        tokenizer.update_options(add_special_tokens="false")
        return tokenizer

    def encode(self, text: str, with_controls: bool = False) -> list[int]:
        """Its tokenizer always reads the names of special tokens."""
        return self._tokenizer.encode(text).tolist()

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(np.array(tokens, np.int32))

    def is_end(self, token: int) -> bool:
        return token in self._ends

    def describe(self) -> Facts:
        return Facts(kernels="MLAS", threads=self._threads)
