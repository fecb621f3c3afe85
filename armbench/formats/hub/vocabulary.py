"""The tokenizer in a folder, as transformers saves it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from armbench.formats.language_files import READING
from armbench.language.facts import Template, Vocabulary
from armbench.support.errors import UsageError, require
from armbench.support.files import read_text

# By their own names, since these go to the board and into a bundle, and a token.json may hold a password.
PATTERNS = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("tokenizer.model", "spiece.model", "vocab.json", "merges.txt", "chat_template.jinja"),
)
_FILE, _SETTINGS, _TEMPLATE = "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"


def read_json(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(read_text(path), type=dict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def files_in(folder: Path, patterns: Iterable[str] = PATTERNS) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})


def vocabulary_in(folder: Path) -> Vocabulary | None:
    if not (folder / _FILE).exists():
        return None
    settings = read_json(folder / _SETTINGS) if (folder / _SETTINGS).exists() else {}
    named = {key: one.get("content") if isinstance(one, dict) else one for key, one in settings.items()}
    tokens = {key: text for key, text in named.items() if key.endswith("_token") and isinstance(text, str)}
    source = read_text(folder / _TEMPLATE) if (folder / _TEMPLATE).exists() else settings.get("chat_template")
    if isinstance(source, list):
        source = next((one["template"] for one in source if one["name"] == "default"), None)
    word = _tokenizer(folder / _FILE).encode("a")
    start = itertools.takewhile(lambda pair: pair[1], zip(word.ids, word.special_tokens_mask, strict=True))
    return Vocabulary(tuple(token for token, _ in start), Template(source, tokens), folder / _FILE)


def encode(file: Path, text: str) -> list[int]:
    """Nothing is added, and the name of a special token is plain text."""
    return _tokenizer(file).encode(text, add_special_tokens=False).ids


def _tokenizer(file: Path) -> Any:
    return _parsed(file, read_text(file))


@functools.lru_cache(2)
def _parsed(file: Path, text: str) -> Any:
    tokenizers = require("tokenizers", READING, f"Reading {file}")
    try:
        tokenizer = tokenizers.Tokenizer.from_str(text)
    except Exception as error:  # it raises no narrower kind
        raise UsageError(f"cannot read {file}: {error}") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True
    return tokenizer
