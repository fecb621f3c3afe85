"""Reduces a language model's logits to a few figures for each token, where the model runs."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..messages import Sketch
from .base import LanguageAdapter

PIECE = 128  # tokens at a time, where each gives logits: with a large vocabulary they take much memory
_STANDARD_ERRORS = 5


def read(model: LanguageAdapter, tokens: list[int], steps: int, sketch: Sketch | None) -> dict[str, np.ndarray]:
    """`compare` for a text, of which the last `steps` go in one by one. Its very last token is only to be foretold."""
    given, prompt_end = len(tokens) - 1, len(tokens) - 1 - steps
    if given > model.context:
        model.reserve(given)
        model.prompt(tokens[:0:-1][:8])  # so that there is something to forget, as there otherwise is
    model.reset()
    starts, parts = [*range(0, prompt_end, PIECE), *range(prompt_end, given)], []
    for start, end in zip(starts, [*starts[1:], given]):
        if start < prompt_end:
            model.prompt(tokens[start:end], every=True)
        else:
            model.step(tokens[start])
        parts.append(compare(model.logits(), tokens[start + 1 : end + 1], sketch, start))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def compare(
    logits: np.ndarray, following: Sequence[int], sketch: Sketch | None, start: int = 0
) -> dict[str, np.ndarray]:
    """For each row: the `surprise` at the token that follows, in nats.

    With a sketch, from its row `start` on, also the `kl` divergence from that, and `agreement` on the top token.
    """
    found: dict[str, list[float]] = {"surprise": [], "kl": [], "agreement": []} if sketch else {"surprise": []}
    with np.errstate(all="ignore"):  # a wrong answer may hold anything
        for place, (row, token) in enumerate(zip(logits, following), start):
            logs = log_softmax(row)
            found["surprise"].append(-logs[token])
            if sketch:
                found["kl"].append(_divergence(logs, sketch, place))
                found["agreement"].append(row[sketch.words[place, 0]] == row.max())
    return {name: np.array(values, float) for name, values in found.items()}


def _divergence(logs: np.ndarray, sketch: Sketch, place: int) -> float:
    """By the chain rule: over the likeliest words with the rest as one, and then within the rest, from its draws."""
    words, theirs, exact = sketch.words[place], sketch.log_chances[place].astype(float), sketch.likeliest
    outer = np.append(theirs[:exact], sketch.log_rests[place])
    outer -= np.logaddexp.reduce(outer)  # which takes out the rounding to 32 bits
    gaps = outer - np.append(logs[words[:exact]], log_of_rest(logs, words[:exact]))
    within = _within_the_rest(theirs[exact:] - logs[words[exact:]] - gaps[-1])
    return float(np.maximum(np.sum(np.exp(outer) * gaps) + np.exp(outer[-1]) * within, 0))


def _within_the_rest(gaps: np.ndarray) -> float:
    """The gaps' mean is right but noisy. That among the draws alone is steady, but blind to every other word."""
    steady = np.logaddexp.reduce(gaps.mean() - gaps) - np.log(len(gaps))
    has_missed_one = gaps.mean() - steady > _STANDARD_ERRORS * gaps.std() / np.sqrt(len(gaps))
    return float(gaps.mean() if has_missed_one else steady)


def log_softmax(row: np.ndarray) -> np.ndarray:
    shifted = row.astype(float) - row.max()
    return shifted - np.log(np.exp(shifted).sum())


def log_of_rest(logs: np.ndarray, left_out: np.ndarray) -> float:
    """It is summed afresh, since one less the others would lose a small rest to rounding."""
    chances = np.exp(logs)
    chances[left_out] = 0
    return float(np.log(np.maximum(chances.sum(), 1e-300)))
