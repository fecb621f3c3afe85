"""A format that a vendor's converter makes from ONNX."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from armbench.formats.converter import ConversionFailed, Converter, ConverterCrashed, with_companions
from armbench.formats.converting import layer_of
from armbench.formats.format import Format, Precision
from armbench.formats.onnx import ONNX
from armbench.graph.model import Model
from armbench.results.identity import Part
from armbench.support import progress
from armbench.support.files import write_file

if TYPE_CHECKING:
    from onnx import NodeProto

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


def run_converter(
    converter: Converter, model: Model, command: Sequence[str], inputs: Mapping[str, Path], outputs: Mapping[str, Path]
) -> None:
    """On the inputs of `as_onnx`. A crash does not say which operator caused it, so parts of the model are tried."""

    def run(source: Path) -> None:
        converter.run(command, {**inputs, SOURCE: source}, outputs, f"convert {model.name}")

    def crashes(part: bytes) -> bool:
        try:
            run(write_file(Path(scratch, SOURCE), part))
        except ConversionFailed as failure:
            return isinstance(failure, ConverterCrashed)
        return False

    try:
        run(inputs[SOURCE])
    except ConverterCrashed as crash:
        from armbench.formats.onnx.parts import first_failing

        folder = next(iter(outputs.values())).parent
        with (
            tempfile.TemporaryDirectory(dir=folder) as scratch,
            progress.task(f"Finding what {converter.name} crashed at"),
        ):
            node = first_failing(inputs[SOURCE], crashes)
        place = f" at {_as_the_user_knows(node, model)}" if node else ""
        also = f". Nor can armbench import it: {model.import_problem}" if model.import_problem else ""
        raise ConversionFailed(crash.cause + place + also, "Try another --runtime or format") from None


def _as_the_user_knows(node: NodeProto, model: Model) -> str:
    """armbench's export may have made several nodes of one operator in the user's file."""
    layer = layer_of(node.name or node.output[0])
    steps = ONNX.steps(model.file.paths[0]) if model.file and model.file.format == ONNX.name else []
    operator = next((step.op for step in steps if layer in step.aliases), node.op_type)
    return f"{operator} '{layer}'"
