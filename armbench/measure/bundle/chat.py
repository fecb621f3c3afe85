"""Lays out a language model's chat template here, so that a bundle needs no Jinja."""

from __future__ import annotations

import re
from datetime import datetime
from typing import NoReturn

from armbench.formats.language_files import READING
from armbench.graph.model import Model
from armbench.language.facts import Template
from armbench.measure.bundle.describing import NoDecoding
from armbench.results.manifest import Chat
from armbench.support.errors import require

_PROMPT = "ThePromptGoesHere"


def chat_of(model: Model) -> Chat:
    """A model that has no template goes on from the prompt itself."""
    assert model.language
    if not (vocabulary := model.language.vocabulary()):
        raise NoDecoding("its model has no tokenizer")
    template = vocabulary.template
    if not template.source:
        start = template.tokens.get("bos_token", "") if vocabulary.start else ""
        return Chat(before=start, after="", context=model.language.context)
    before, *after = _laid_out(template).split(_PROMPT)
    if len(after) != 1:
        raise NoDecoding("its chat template does not show the prompt just once")
    return Chat(before=before, after=after[0], context=model.language.context)


def _laid_out(template: Template) -> str:
    """In Jinja's sandbox, with the settings and the functions that transformers gives a template."""

    def raise_exception(message: str) -> NoReturn:
        raise ValueError(message)

    sandbox = require("jinja2.sandbox", READING, "A chat template").ImmutableSandboxedEnvironment
    environment = sandbox(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    functions = {"raise_exception": raise_exception, "strftime_now": datetime.now().strftime}
    source = re.sub(r"{%(-?)\s*(end)?generation\s*(-?)%}", r"{#\1 \3#}", str(template.source))  # only for training
    messages = [{"role": "user", "content": _PROMPT}]
    try:
        return environment.from_string(source, functions).render(
            messages=messages, add_generation_prompt=True, **template.tokens
        )
    except Exception as error:  # a template may raise anything
        raise NoDecoding(f"its chat template fails: {error}") from None
