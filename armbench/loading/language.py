"""Which MODELs are language models, told without loading them, and opening those that are folders or on the hub."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from armbench.formats.format import Format
from armbench.formats.hub import fetching
from armbench.formats.registry import READ, format_of
from armbench.graph.model import Model
from armbench.loading import bundles
from armbench.options import ModelOptions
from armbench.support.errors import UsageError

_GGUF, _GENAI = ".gguf", "genai_config.json"


def is_language_model(source: object) -> bool:
    if isinstance(source, Model):
        return bool(source.language)
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source)
    if bundles.is_bundle(path):
        with suppress(UsageError):  # which opening it will report
            return bundles.holds_language_model(path)
        return False
    if os.path.isdir(path):
        return os.path.isfile(path / _GENAI) or _is_hubs(path) or any(path.glob(f"*{_GGUF}"))
    return fetching.is_on_hub(source) or path.suffix.lower() == _GGUF or path.name == _GENAI


def open_folder(folder: Path, options: ModelOptions, formats: Iterable[Format]) -> Model | None:
    """None if it is not a language model as a whole."""
    if os.path.isfile(folder / _GENAI):
        return _open_file(folder / _GENAI, options, formats)
    if not _is_hubs(folder):
        return None
    from armbench.formats.hub.folder import open_folder

    options.allow_only((), folder)
    return open_folder(folder, str(folder))


def open_on_hub(name: str, options: ModelOptions, formats: Iterable[Format]) -> Model:
    """hf:OWNER/NAME, or hf:OWNER/NAME/FILE.gguf."""
    from armbench.formats.hub.folder import fetched, open_folder

    options.allow_only((), name)
    *repository, file = name.split("/", 2)
    if name.lower().endswith(_GGUF) and len(repository) == 2:
        return _open_file(fetching.fetch_file("/".join(repository), file), options, formats)
    return open_folder(fetched(name), name)


def _open_file(path: Path, options: ModelOptions, formats: Iterable[Format]) -> Model:
    options.allow_only((), path)
    return format_of(path, formats).open(path, options)


def _is_hubs(folder: Path) -> bool:
    """One that also holds an export, such as model.onnx, stands for that."""
    if not os.path.isfile(folder / "config.json"):
        return False
    suffixes = {path.suffix.lower() for path in folder.glob("*")}
    return ".safetensors" in suffixes and not any(suffixes.intersection(format.suffixes) for format in READ)
