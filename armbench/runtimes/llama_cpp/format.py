"""GGUF files, which llama.cpp's own script converts to and its own library quantises."""

from __future__ import annotations

import os
import platform
import sys
from dataclasses import replace
from pathlib import Path

from armbench.formats.artifact import own_file
from armbench.formats.converter import Converter
from armbench.formats.format import Format, Precision
from armbench.formats.language_files import CONVERTING_S, HUB_FORMAT, OFFLINE, TORCH, TRANSFORMERS
from armbench.graph.model import Model, ModelFile
from armbench.options import ModelOptions
from armbench.results.identity import Part
from armbench.runtimes.llama_cpp.release import ARCHITECTURES, FILE_TYPES, PACKAGE, WHEEL_VERSION
from armbench.support import cache, progress
from armbench.support.errors import UnsupportedError
from armbench.support.files import text_hash

_MODEL = "model.gguf"


class _Built(Converter):
    """Its wheel is built here, and never asked of an index."""

    @property
    def title(self) -> str:
        return "llama.cpp"

    def install(self) -> None:
        from armbench.runtimes.llama_cpp.building import wheel_for

        if sys.platform != "linux" or platform.machine() not in ARCHITECTURES:
            raise UnsupportedError("armbench builds it only for 64-bit Linux", "Bring a .gguf file")
        wheel = wheel_for(platform.machine(), with_kernels=False)
        Converter.install(replace(self, requirements=(str(wheel),)))


CONVERTER = _Built(PACKAGE, (), "armbench setup --runtime llama.cpp", switches=OFFLINE)


class Gguf(Format):
    name = "gguf"
    suffixes = (".gguf",)
    made_from = HUB_FORMAT

    def open(self, path: Path, options: ModelOptions) -> Model:
        from armbench.runtimes.llama_cpp.file import open_gguf

        return open_gguf(path, self.name)

    def shaped_by(self, model: Model, precision: Precision) -> Part:
        return {"build": WHEEL_VERSION}

    def make(self, model: Model, precision: Precision, path: Path) -> list[Path]:
        if not (model.language and model.file):
            raise UnsupportedError(f"{model.name} is not a language model, so it cannot be made a GGUF file")
        CONVERTER.require()
        if model.file.format == self.name:
            return _quantised(model.name, model.file.paths[0], precision.type, path)
        (floats,) = _held = _converted(model, model.file)
        return _quantised(model.name, floats, precision.type, path)


def _converted(model: Model, file: ModelFile) -> cache.CachedFiles:
    """In the type that its weights have, so that every other is made from the very same values."""
    from armbench.formats.hub.folder import shown_to_tools

    assert model.language
    type = {"BF16": "bf16", "F16": "f16"}.get(next(iter(model.language.weight_types)), "f32")

    def convert(folder: Path) -> list[Path]:
        TORCH.require()
        TRANSFORMERS.require()
        with progress.task(f"Converting {model.name}"), shown_to_tools(file) as source:
            command: list[str | Path] = [sys.executable, CONVERTER.file(f"{PACKAGE}/convert_hf_to_gguf.py"), source]
            command += ["--outtype", type, "--outfile", _MODEL, f"--model-name={model.name}"]
            CONVERTER.run(command, {}, {_MODEL: folder / _MODEL}, f"convert {model.name}", CONVERTING_S)
        return [folder / _MODEL]

    code = cache.code_hash(Path(__file__).parent)
    return cache.cached(text_hash(own_file(file).hash, model.name, code), convert)


def _quantised(name: str, source: Path, type: str, path: Path) -> list[Path]:
    script, library = Path(__file__).with_name("quantise.py"), CONVERTER.file(f"{PACKAGE}/libllama.so")
    arguments = [os.path.abspath(source), _MODEL, str(FILE_TYPES[type])]
    command: list[str | Path] = [sys.executable, "-I", script, library, *arguments]
    CONVERTER.run(command, {}, {_MODEL: path}, f"make {name} {type}", CONVERTING_S)
    return [path]


GGUF = Gguf()
