"""The text of a .param file: a line for each layer. pnnx's own graph has the same form."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from armbench.support.errors import UsageError
from armbench.support.files import reading
from armbench.support.versioned import Versioned

MAGIC = "7767517"
NOTE = "# armbench "  # starts a line after the layers, where ncnn has stopped reading
NOTE_VERSION = 1
_NOTE_FORMAT = Versioned("an exported .param", dict, NOTE_VERSION)
LONGEST_NAME = 255  # in bytes


@dataclass
class Layer:
    type: str
    name: str
    inputs: list[str]
    outputs: list[str]
    settings: dict[str, str]

    def number(self, key: int) -> int:
        return int(self.settings.get(str(key), 0))

    def line(self) -> str:
        ends = [len(self.inputs), len(self.outputs), *self.inputs, *self.outputs]
        settings = [f"{key}={value}" for key, value in self.settings.items()]
        return " ".join(map(str, [self.type.ljust(24), self.name.ljust(24), *ends, *settings]))


@dataclass
class Network:
    """`note` is what armbench's exports add: under "inputs" and "outputs", each tensor's blob, shape and batch axis."""

    layers: list[Layer]
    note: dict[str, Any] | None = None

    def text(self) -> str:
        blobs = sum(len(layer.outputs) for layer in self.layers)
        lines = [MAGIC, f"{len(self.layers)} {blobs}", *(layer.line() for layer in self.layers)]
        if self.note:
            lines.append(NOTE + json.dumps({"version": NOTE_VERSION} | self.note))
        return "\n".join(lines) + "\n"


def read_network(path: Path) -> Network:
    with reading(path), open(path, "rb") as file:
        if file.read(len(MAGIC)) != MAGIC.encode():
            raise UsageError(f"{path} is not an ncnn .param file, which is text that starts with {MAGIC}")
        lines = [line for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    try:
        count = int(lines[0].split()[0])
        layers = [_layer(*lines[1 + number].split()) for number in range(count)]
    except (ValueError, TypeError, LookupError):
        raise UsageError(f"{path} is damaged or cut short") from None
    has_note = lines[-1].startswith(NOTE)
    return Network(layers, _NOTE_FORMAT.decode(lines[-1].removeprefix(NOTE), path) if has_note else None)


def _layer(type: str, name: str, reads: str, writes: str, *rest: str) -> Layer:
    first_output, first_setting = int(reads), int(reads) + int(writes)
    if len(rest) < first_setting:
        raise ValueError(name)
    settings = dict(word.partition("=")[::2] for word in rest[first_setting:])
    return Layer(type, name, list(rest[:first_output]), list(rest[first_output:first_setting]), settings)
