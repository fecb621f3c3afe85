"""CNTK's text format: lines of `|name values` fields. Each line is one sample, and sequence ids are ignored."""

from __future__ import annotations

import array
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from armbench.datasets.dataset import MAX_CLASS, Dataset, Indices
from armbench.graph.model import InputSpec
from armbench.graph.ops import TO_NHWC
from armbench.pipeline.inputs import from_pixels, picture_shape
from armbench.pipeline.preprocessing import Jitter, Preprocessing
from armbench.support.delimited import has_markdown_table
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, reading

FEATURE_NAMES = ("features", "feature", "x", "f")
LABEL_NAMES = ("labels", "label", "y", "l")


@dataclass(frozen=True)
class TextStream:
    """`alias` is the stream's name in the file, where that differs from its own."""

    dim: int
    sparse: bool = False
    alias: str | None = None


def read_streams(path: PathLike, streams: Mapping[str, TextStream]) -> dict[str, np.ndarray]:
    """Each stream as a dense float32 array of (samples, dim). As in CNTK, short rows are padded, with a warning."""
    rows: dict[str, list[np.ndarray]] = {name: [] for name in streams}
    short = []
    for number, _, fields in _samples(Path(path)):
        where = f"{path}, line {number}"
        for name, stream in streams.items():
            text = _field(fields, stream.alias or name, where)
            row = _sparse(text, stream.dim, where) if stream.sparse else _numbers(text.split(), where)
            if len(row) > stream.dim:
                raise UsageError(f"{where}: '{name}' has {len(row)} values, but its dim is {stream.dim}")
            if len(row) < stream.dim:
                short.append(where)
                row = np.pad(row, (0, stream.dim - len(row)))
            rows[name].append(row)
    if not all(rows.values()):
        raise UsageError(f"{path} holds no samples")
    if short:
        warnings.warn(f"{short[0]}: too few values, so zeros were added ({len(short)} in all)", stacklevel=2)
    return {name: np.stack(values) for name, values in rows.items()}


def is_text_format(path: Path) -> bool:
    with reading(path), open(path, encoding="utf-8-sig") as file:
        start = file.read(4096)
    return bool(re.match(r"\s*\d*\s*\|", start)) and not has_markdown_table(start)


class TextDataset(Dataset):
    """A stream of features, in planes (C, H, W) where they are pictures, and a stream of labels."""

    def __init__(self, path: Path, labelled: bool) -> None:
        self._lines, self._offsets, labels = array.array("q"), array.array("q"), array.array("q")
        for number, offset, fields in _samples(path):
            where = f"{path}, line {number}"
            if not self._lines:
                self._features, label_name = _roles(list(fields), labelled, where)
            _field(fields, self._features, where)
            if labelled:
                labels.append(_class(_field(fields, label_name, where), where))
            self._lines.append(number)
            self._offsets.append(offset)
        super().__init__(path, len(self._lines), np.array(labels) if labelled else None)

    def origin(self, index: int) -> str:
        return f"{self.path}, line {self._lines[index]}"

    def _read(self, indices: Indices, spec: InputSpec, jitter: Jitter | None) -> np.ndarray:
        dim = math.prod(spec.shape[1:])
        values = np.empty((len(indices), dim), np.float32)
        with reading(self.path), open(self.path, "rb") as file:
            for position, index in enumerate(indices):
                file.seek(self._offsets[index])
                where = self.origin(index)
                text = _field(_fields(file.readline(), where), self._features, where)
                row = _sparse(text, dim, where) if ":" in text or not text else _numbers(text.split(), where)
                if len(row) != dim:
                    raise UsageError(f"{where}: '{self._features}' has {len(row)} values, but the model takes {dim}")
                values[position] = row
        # The planes are in the model's own order already.
        spec = replace(spec, preprocessing=replace(spec.preprocessing or Preprocessing(), bgr=False))
        spec = self._as_pictures(spec, (1, dim))
        height, width, channels = picture_shape(spec)
        return from_pixels(values.reshape(-1, channels, height, width).transpose(TO_NHWC), spec)


def _roles(names: list[str], labelled: bool, where: str) -> tuple[str, str]:
    labels = next((name for name in names if name.lower() in LABEL_NAMES), "")
    others = [name for name in names if name != labels]
    features = others[0] if len(others) == 1 else next((n for n in others if n.lower() in FEATURE_NAMES), "")
    if not features or (labelled and not labels):
        raise UsageError(f"{where}: expected the streams |features and |labels, but found {', '.join(names)}")
    return features, labels


def _samples(path: Path) -> Iterator[tuple[int, int, dict[str, str]]]:
    """The line number, offset and fields of each line that has any."""
    offset = 0
    with reading(path), open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            if fields := _fields(line, f"{path}, line {number}"):
                yield number, offset, fields
            offset += len(line)


def _fields(line: bytes, where: str) -> dict[str, str]:
    sequence, *parts = line.decode("utf-8-sig").split("|")
    if (sequence := sequence.strip()) and not (sequence.isdecimal() and parts):
        raise UsageError(f"{where}: expected fields such as '|features 1 2', but found {sequence[:80]!r}")
    fields: dict[str, str] = {}
    for part in parts:
        if part.startswith("#"):
            continue
        if not part[:1].strip():
            raise UsageError(f"{where}: a name must follow each '|', with no space between")
        name = part.split(maxsplit=1)[0]
        if name in fields:
            raise UsageError(f"{where}: |{name} appears twice")
        fields[name] = part[len(name) :].strip()
    return fields


def _field(fields: dict[str, str], name: str, where: str) -> str:
    if name not in fields:
        raise UsageError(f"{where} has no |{name}, only {', '.join(fields)}; each line must be a whole sample")
    return fields[name]


def _numbers(words: list[str], where: str) -> np.ndarray:
    try:
        values = np.array(words, float)
    except ValueError as error:
        raise UsageError(f"{where}: {str(error)[:120]}") from None
    if not (abs(values) <= np.finfo(np.float32).max).all():
        raise UsageError(f"{where} holds NaN or infinite values")
    return values.astype(np.float32)


def _pairs(text: str, dim: int, where: str) -> tuple[np.ndarray, np.ndarray]:
    pairs = [word.partition(":") for word in text.split()]
    for index, colon, value in pairs:
        if not (colon and index.isdecimal() and len(index) < 20 and int(index) < dim):
            raise UsageError(f"{where}: '{index}{colon}{value}' is not index:value with an index below {dim}")
    return np.array([int(pair[0]) for pair in pairs], np.int64), _numbers([pair[2] for pair in pairs], where)


def _sparse(text: str, dim: int, where: str) -> np.ndarray:
    indices, values = _pairs(text, dim, where)
    return np.bincount(indices, values, dim).astype(np.float32)


def _class(text: str, where: str) -> int:
    """From one number, a one-hot row, or one `class:1` pair."""
    if ":" in text:
        indices, values = _pairs(text, MAX_CLASS, where)
    else:
        values = _numbers(text.split(), where)
        indices = np.arange(len(values))
        if len(values) == 1 and 0 <= values[0] < MAX_CLASS and values[0] % 1 == 0:
            return int(values[0])
    if values[values != 0].tolist() != [1]:
        raise UsageError(f"{where}: the label {text[:80]!r} is neither a class number nor one-hot")
    return int(indices[values.argmax()])
