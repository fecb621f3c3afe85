"""The worker's part: one pass of a prompt and its steps, and the requests that only a language model takes."""

from __future__ import annotations

import time
from typing import cast

import numpy as np

from armbench.worker import emulator, inference
from armbench.worker.language import comparing
from armbench.worker.language.base import LanguageAdapter
from armbench.worker.loop import Tally
from armbench.worker.messages import Sketch

QUICK_PROMPT_S = 3.0  # a longer one hides what a first prompt costs, which is touching its buffers

_has_prompted = False


def run(
    model: LanguageAdapter,
    seconds: float,
    at_least: int,
    tally: Tally,
    prompt: int,
    steps: int,
    depth: int,
    warms_up: bool,
) -> dict[str, float]:
    """The tokens are drawn at random, and so are those of the steps: no time depends on what a model says."""
    global _has_prompted
    tokens = _any_tokens(model, max(prompt, depth + steps))
    prompt_s, first_token_s = _time_prompt(model, tokens[:prompt])
    if warms_up and not _has_prompted and prompt_s < QUICK_PROMPT_S:
        prompt_s, first_token_s = _time_prompt(model, tokens[:prompt])
    _has_prompted = True

    model.reset()
    if depth:
        model.prompt(tokens[:depth])
    step, clock = model.step, time.perf_counter
    tally.begin_now()
    began = end = clock()
    for token in tokens[depth : depth + steps]:
        start = clock()
        step(token)
        end = clock()
        tally.add(end - start)
    return {"generation_rate": steps / (end - began), "first_token_s": first_token_s, "prompt_rate": prompt / prompt_s}


def _any_tokens(model: LanguageAdapter, count: int) -> list[int]:
    return np.random.RandomState(0).randint(model.vocabulary_size, size=count).tolist()


def _time_prompt(model: LanguageAdapter, tokens: list[int]) -> tuple[float, float]:
    """Until it has been taken, and until the first token of the answer has been chosen."""
    model.reset()
    start = time.perf_counter()
    model.prompt(tokens)
    taken = time.perf_counter()
    model.logits()[-1].argmax()
    return taken - start, time.perf_counter() - start


def read(tokens: list[int], steps: int, sketch: Sketch | None) -> dict[str, np.ndarray]:
    return comparing.read(_model(), tokens, steps, sketch)


def encode(text: str) -> list[int]:
    return _model().encode(text)


def count_prompt(length: int) -> int:
    """A virtual board's instructions for each token of a prompt."""
    model = _model()
    model.reserve(max(length, model.context))
    tokens = _any_tokens(model, length)

    def prompt() -> None:
        model.reset()
        model.prompt(tokens)

    return emulator.count(prompt) // length


def _model() -> LanguageAdapter:
    return cast(LanguageAdapter, inference.model)
