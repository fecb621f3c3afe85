"""What a language model's files say of it, whatever their format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from armbench.language.transformer import Transformer

TYPES = ("f16", "int8", "int4")  # each stands for one or more of a runtime's own
FLOATS = ("f32", "f16", "bf16")


@dataclass(frozen=True)
class Template:
    """The Jinja `source` that lays out a chat, if there is one, and the texts of the special `tokens` that it names."""

    source: str | None
    tokens: Mapping[str, str]


@dataclass(frozen=True)
class Vocabulary:
    """A text begins with the tokens of `start`. Without a tokenizer.json as its `file`, only a runtime splits text."""

    start: tuple[int, ...]
    template: Template
    file: Path | None = None


@dataclass(frozen=True)
class Language:
    """It attends to at most `context` tokens, for each of which its cache holds `cached_values`.

    `weight_types` has the share of the weights that is in each type. `transformer` gives None where armbench's own
    reference does not know the architecture, and `vocabulary` where there is no tokenizer.
    """

    architecture: str
    vocabulary_size: int
    context: int
    cached_values: int
    weight_types: Mapping[str, float]
    transformer: Callable[[], Transformer | None]
    vocabulary: Callable[[], Vocabulary | None]


def shares_of(sizes: Iterable[tuple[str, int]]) -> dict[str, float]:
    """From each tensor's type and number of values. The largest share comes first."""
    totals: Counter[str] = Counter()
    for type, size in sizes:
        totals[type] += size
    return {type: round(size / totals.total(), 4) for type, size in totals.most_common()}


def bits_of(type: str) -> int:
    """For each weight, by a name such as f16, int8 or q4_k_m. Scales come on top, and so do layers that get more."""
    number = re.search(r"\d+", type)
    return int(number[0]) if number else 4
