"""Answers a prompt with a language model, through its chat template. It always takes the likeliest token."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from armbench.support.errors import UsageError

MOST_TOKENS = 512


class Talker:
    """`chat` is the manifest's, and `model` the runtime's adapter. `was_cut_short` is of the last answer."""

    def __init__(self, chat: Mapping[str, Any], model: Any) -> None:
        self._chat, self._model, self.was_cut_short = chat, model, False

    def __call__(self, prompt: str, most_tokens: int = MOST_TOKENS) -> str:
        return "".join(self.stream(prompt, most_tokens))

    def stream(self, prompt: str, most_tokens: int = MOST_TOKENS) -> Iterator[str]:
        """The answer in pieces, as it is made. A character may take several tokens."""
        answer, text, given = [], "", 0
        for token in self._generate(self._tokens_of(prompt), most_tokens):
            answer.append(token)
            text = self._model.decode(answer)
            if len(whole := text.rstrip("\ufffd")) > given:
                yield whole[given:]
                given = len(whole)
        if text[given:]:
            yield text[given:]

    def _tokens_of(self, prompt: str) -> list[int]:
        if not isinstance(prompt, str) or not prompt.strip():
            raise UsageError("the prompt holds no text")
        if any(map(self._model.is_end, self._model.encode(prompt, True))):
            raise UsageError("the prompt holds a token with which the model ends a turn, so it is not plain text")
        tokens = self._model.encode(self._chat["before"] + prompt + self._chat["after"], True)
        if len(tokens) >= self._chat["context"]:
            raise UsageError(
                f"the prompt takes {len(tokens):,} tokens, and the context holds {self._chat['context']:,}"
            )
        return tokens

    def _generate(self, tokens: list[int], most_tokens: int) -> Iterator[int]:
        model, context = self._model, min(len(tokens) + most_tokens, self._chat["context"])
        if context > model.context:
            model.reserve(context)
        model.reset()
        model.prompt(tokens)
        self.was_cut_short = False
        for _ in range(context - len(tokens)):
            token = int(model.logits()[-1].argmax())
            if model.is_end(token):
                return
            yield token
            model.step(token)
        self.was_cut_short = True
