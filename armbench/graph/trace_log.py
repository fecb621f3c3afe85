"""What a TraceLayer prints, in the format of CNTK's Trace node."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.support.errors import UsageError
from armbench.support.labels import read_labels

NO_LIMIT = 100_000_000
_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\s": " "}
_CNTK_NAMES = {"add": "Plus", "sub": "Minus", "mul": "ElementTimes", "Dense": "Times", "Conv": "Convolution"}


@dataclass(frozen=True)
class TraceFormat:
    """`type` is real, category or sparse. `precision_format` goes between the % and the letter of a C format."""

    type: str = "real"
    label_mapping_file: str = ""
    transpose: bool = True
    precision_format: str = ""
    element_separator: str = " "
    sample_separator: str = "\n"
    sequence_prologue: str = ""
    sequence_epilogue: str = "\n"
    sequence_separator: str = ""
    prologue: str = ""
    epilogue: str = ""  # CNTK accepts it and never prints it

    def __post_init__(self) -> None:
        if self.type not in ("real", "category", "sparse"):
            raise UsageError(f"a trace's type is real, category or sparse, not '{self.type}'")
        if not re.fullmatch(r"[-+ 0#]*\d{0,3}(\.\d{0,3})?", self.precision_format):
            raise UsageError(f"a trace's precision_format looks like '.2' or '8.3', not '{self.precision_format}'")


@dataclass(frozen=True)
class TraceSettings:
    """A batch is sequences of one step each, unless `time_axis` names the NumPy axis that holds the steps."""

    say: str = ""
    log_first: int = 10
    log_frequency: int = 10
    log_gradient_too: bool = False
    only_up_to_row: int = NO_LIMIT
    only_up_to_t: int = NO_LIMIT
    format: TraceFormat = field(default_factory=TraceFormat)
    time_axis: int | None = None

    def __post_init__(self) -> None:
        if min(self.log_first, self.log_frequency, self.only_up_to_row, self.only_up_to_t) < 0:
            raise UsageError("a trace's counts and limits must not be negative")

    def logs(self, run: int) -> bool:
        return run <= self.log_first or (self.log_frequency > 0 and (run - 1) % self.log_frequency == 0)


class TraceLog:
    """Counts the runs of one Trace node, and writes the chosen ones to stderr."""

    def __init__(self, node: Node) -> None:
        assert isinstance(node.op, ops.Trace)
        saved = dict(node.op.settings)
        self.format = TraceFormat(**saved.pop("format", {}))
        self.settings = TraceSettings(**saved, format=self.format)
        self.name, self.prototype = node.name, _prototype(node.inputs[0])
        labelled = self.format.label_mapping_file and self.format.type != "real"
        self.labels = read_labels(self.format.label_mapping_file) if labelled else []
        self.run = 0

    def forward(self, values: np.ndarray) -> None:
        self.run += 1
        self._write(values, "")

    def backward(self, gradient: np.ndarray) -> None:
        """Log the input's gradient, on the same runs as its values."""
        if self.settings.log_gradient_too:
            self._write(gradient, "(gradient) ")

    def _write(self, values: np.ndarray, note: str) -> None:
        text = self._expand(self.format.prologue) if self.run == 1 else ""
        if self.settings.logs(self.run):
            text += f"------- Trace[] {self.settings.say} {note}--> {self.prototype}\n"
            axis = self.settings.time_axis
            sequences = values[:, None] if axis is None else np.moveaxis(values, axis, 1) if axis else values[None]
            text += self._expand(self.format.sequence_separator).join(
                map(self._sequence, range(len(sequences)), sequences)
            )
        sys.stderr.write(text)

    def _expand(self, text: str, sequence_tokens: dict[str, str] | None = None) -> str:
        tokens = _ESCAPES | {"%s": self.name, "%n": str(self.run)} | (sequence_tokens or {})
        return re.sub(r"[\\%].", lambda match: tokens.get(match[0], match[0]), text)

    def _sequence(self, number: int, steps: np.ndarray) -> str:
        dims, matrix = steps.shape[:0:-1] or (1,), steps.reshape(len(steps), -1)
        tokens = {"%d": str(number), "%x": " ".join(map(str, (*dims, len(steps))))}
        between_lines = self._expand(self.format.sample_separator, tokens)
        within_line = self._expand(self.format.element_separator)
        if self.format.type == "sparse":
            body = (between_lines if self.format.transpose else within_line).join(self._sparse(matrix, dims))
        else:
            body = between_lines.join(map(within_line.join, self._lines(matrix, dims)))
        return self._expand(self.format.sequence_prologue, tokens) + body + self._expand(self.format.sequence_epilogue)

    def _lines(self, matrix: np.ndarray, dims: ops.Shape) -> Iterable[list[str]]:
        category = self.format.type == "category"
        if category:  # the last of equal maxima wins
            matrix = matrix.shape[1] - 1 - matrix[:, ::-1].argmax(1, keepdims=True)
        limits = [self.settings.only_up_to_t, self.settings.only_up_to_row]
        if not self.format.transpose:
            matrix, limits = matrix.T, limits[::-1]
        (lines, more_lines), (columns, more_columns) = map(_shortened, matrix.shape, limits)
        for row in range(lines):
            cells = [self._category(v, dims) if category else self._real(v) for v in matrix[row, :columns]]
            cells += more_columns
            if not self.format.transpose and not category and len(dims) > 1:
                cells[0] = f"[{','.join(map(str, np.unravel_index(row, dims, 'F')))}]\t{cells[0]}"
            yield cells
        if more_lines:
            yield more_lines

    def _real(self, value: float) -> str:
        return f"%{self.format.precision_format}f" % (value + 0.0)  # adding zero turns -0 into 0

    def _category(self, index: int, dims: ops.Shape) -> str:
        if len(self.labels) in (np.prod(dims), dims[0]):
            return f"%{self.format.precision_format}s" % self.labels[index % len(self.labels)]
        if self.labels:
            print(f"warning: {len(self.labels)} labels do not fit trace '{self.name}' {dims}", file=sys.stderr)
            self.labels = []
        return f"%{self.format.precision_format}u" % index

    def _sparse(self, matrix: np.ndarray, dims: ops.Shape) -> Iterable[str]:
        places = np.argwhere(matrix.T)[:, ::-1] if self.format.transpose else np.argwhere(matrix)
        for step, element in places:
            indices = zip(np.unravel_index(element, dims, "F"), dims, strict=True)
            where = ",".join(f"{i}={self.labels[i]}" if n == len(self.labels) else str(i) for i, n in indices)
            value = matrix[step, element]
            yield f"{'' if value == 1 else self._real(value)}[{where}{f';{step}' if len(matrix) > 1 else ''}]"


def _shortened(length: int, limit: int) -> tuple[int, list[str]]:
    """How many items to show, and the mark for the rest. A single item is never hidden."""
    return (limit, [f"...+{length - limit}"]) if limit < length - 1 else (length, [])


def _prototype(node: Node) -> str:
    def unshaped(x: Node) -> Node:
        return x.inputs[0] if isinstance(x.op, ops.Reshape) and isinstance(x.inputs[0].op, ops.Constant) else x

    def shape(x: Node) -> str:
        dims = x.shape[::-1] if isinstance(x.op, ops.Constant) else (*x.shape[:0:-1], "*")
        return f"[{' x '.join(map(str, dims))}]"

    def name(x: Node) -> str:
        return Path(x.op.file).stem if isinstance(x.op, ops.Constant) and x.op.file else x.name

    kind = node.op.kind if isinstance(node.op, ops.Binary | ops.Unary) else type(node.op).__name__
    inputs = [*map(unshaped, node.inputs)]
    call = f"{_CNTK_NAMES.get(kind, kind[0].upper() + kind[1:])} ({', '.join(map(name, inputs))})"
    shapes = ", ".join(map(shape, inputs))
    return f"{node.name} = {call if node.inputs else 'InputValue()'} : {shapes} -> {shape(node)}"
