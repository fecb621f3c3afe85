"""A format that a vendor's converter makes from ONNX."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from armbench.formats.converter import Converter, with_companions
from armbench.formats.format import Format, Precision
from armbench.formats.onnx import ONNX
from armbench.graph.model import Model
from armbench.results.identity import Part

SOURCE = "model.onnx"


class FromOnnx(Format):
    """A subclass sets `converter`, and writes `make`."""

    converter: Converter
    made_from = ONNX.name

    def shaped_by(self, model: Model, precision: Precision) -> Part:
        is_own_file = model.file and model.file.format == self.name
        return {} if is_own_file else {"converters": {self.converter.name: self.converter.version}}


@contextmanager
def as_onnx(model: Model, folder: Path, precision: Precision | None = None) -> Iterator[dict[str, Path]]:
    """A converter's inputs, with the model as SOURCE: the graph's export, or else the user's own ONNX file."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        yield with_companions(ONNX.make(model, precision or Precision(), Path(scratch, SOURCE)), SOURCE)
