"""What the adapter of a runtime for language models provides, and the requests that compare its logits."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .adapter import Adapter
from .messages import Sketch

TOKENS, LOGITS = "tokens", "logits"
PIECE = 128  # tokens at a time, where each gives logits: with a large vocabulary they take much memory


class LanguageAdapter(Adapter):
    """Making one loads the weights, and reserves `settings.context`. Its inference is one step."""

    context: int
    vocabulary_size: int

    def reserve(self, context: int) -> None:
        """Start again, with room for so many tokens."""
        raise NotImplementedError

    def reset(self) -> bool:
        """Forget every token."""
        raise NotImplementedError

    def length(self) -> int:
        """How many tokens it has been given since then."""
        raise NotImplementedError

    def prompt(self, tokens: Sequence[int], every: bool = False) -> None:
        """Take these all at once. With `every`, there are then logits for each, and not only for the last."""
        raise NotImplementedError

    def step(self, token: int) -> None:
        raise NotImplementedError

    def logits(self) -> np.ndarray:
        """Of the last prompt or step, with a row for each token that has them."""
        raise NotImplementedError

    def encode(self, text: str, with_controls: bool = False) -> list[int]:
        """No token is added at the start. `with_controls`, the names of special tokens stand for those."""
        raise NotImplementedError

    def decode(self, tokens: Sequence[int]) -> str:
        raise NotImplementedError

    def is_end(self, token: int) -> bool:
        """Whether it ends an answer."""
        raise NotImplementedError

    def set_inputs(self, arrays: dict[str, np.ndarray]) -> None:
        *earlier, self._token = arrays[TOKENS].tolist()
        self.reset()
        self.prompt(earlier)

    def infer(self) -> None:
        if self.length() >= self.context:
            self.reset()
        self.step(self._token)

    def outputs(self) -> dict[str, np.ndarray]:
        return {LOGITS: self.logits()[-1]}


def read(model: LanguageAdapter, tokens: list[int], steps: int, sketch: Sketch | None) -> dict[str, np.ndarray]:
    """`compare` for a text, of which the last `steps` go in one by one. Its very last token is only to be foretold."""
    given, prompt_end = len(tokens) - 1, len(tokens) - 1 - steps
    if given > model.context:
        model.reserve(given)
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
    words, theirs, their_rest = sketch.words[place], sketch.log_chances[place].astype(float), sketch.log_rests[place]
    gaps, exact = theirs - logs[words], sketch.likeliest
    outer = np.sum(np.exp(theirs[:exact]) * gaps[:exact])
    rest_gap = float(their_rest) - log_of_rest(logs, words[:exact])
    drawn = gaps[exact:] - gaps[exact:].mean()
    within = np.logaddexp.reduce(-drawn) - np.log(len(drawn))
    return float(np.maximum(outer + np.exp(float(their_rest)) * (rest_gap + within), 0))


def log_softmax(row: np.ndarray) -> np.ndarray:
    shifted = row.astype(float) - row.max()
    return shifted - np.log(np.exp(shifted).sum())


def log_of_rest(logs: np.ndarray, left_out: np.ndarray) -> float:
    """It is summed afresh, since one less the others would lose a small rest to rounding."""
    chances = np.exp(logs)
    chances[left_out] = 0
    return float(np.log(np.maximum(chances.sum(), 1e-300)))
