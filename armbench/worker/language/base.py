"""What the adapter of a runtime for language models provides."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..adapter import Adapter

TOKENS, LOGITS = "tokens", "logits"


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
