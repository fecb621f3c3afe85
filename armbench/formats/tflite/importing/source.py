"""Reading the tables of a user's .tflite file. No runtime loads it here: a bad file can crash one."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.tflite.file import schema
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import reading

# The flatbuffers library has no verifier: a bad offset, index or count shows as any of these.
MISFITS = (struct.error, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)

_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
_OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


@dataclass(frozen=True)
class EntryPoint:
    """A signature, or a file's first subgraph, with the number of the tensor of each input and each output."""

    signature: str | None
    subgraph: Any
    inputs: dict[str, int]
    outputs: dict[str, int]


class TfliteFile:
    """`model` is the schema's object for the file, whose weights stay on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path):
            if not path.stat().st_size:
                raise UsageError(f"cannot read {path}: it is empty")
            self._content = np.memmap(path, mode="r").data
        if self._content[4:8] != b"TFL3":
            raise UsageError(f"cannot read {path}: it is not a TFLite model")
        with self.reporting_damage():
            self.model = schema.ModelT.InitFromPackedBuf(self._content, 0)
            if any(buffer.offset + buffer.size > len(self._content) for buffer in self.model.buffers):
                raise IndexError

    @contextlib.contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except MISFITS:
            raise UsageError(f"cannot read {self.path}: it is truncated or damaged") from None

    def entry_point(self, wanted: str | None) -> EntryPoint:
        """The named signature, or the first. Without any, inputs and outputs have their tensors' names."""
        signatures = {entry.signatureKey.decode(): entry for entry in self.model.signatureDefs or ()}
        if wanted is not None and wanted not in signatures:
            raise UsageError(f"{self.path} has no signature '{wanted}'; it has {', '.join(signatures) or 'none'}")
        if signatures:
            key = next(iter(signatures)) if wanted is None else wanted
            entry = signatures[key]
            ends = [{end.name.decode(): end.tensorIndex for end in e or ()} for e in (entry.inputs, entry.outputs)]
            return EntryPoint(key, self.model.subgraphs[entry.subgraphIndex], *ends)
        subgraph, ends = self.model.subgraphs[0], []
        for indices in (listed(subgraph.inputs), listed(subgraph.outputs)):
            ends.append({(subgraph.tensors[index].name or b"").decode(): index for index in indices})
            if len(ends[-1]) < len(set(indices)):
                problem = "has no signature, and its inputs or outputs lack names of their own"
                raise UnsupportedError(f"{self.path} {problem}")
        return EntryPoint(None, subgraph, *ends)

    @property
    def operators(self) -> list[Any]:
        """Those of every subgraph."""
        return [operator for subgraph in self.model.subgraphs for operator in subgraph.operators or ()]

    def is_custom(self, operator: Any) -> bool:
        return self._builtin(operator) == schema.BuiltinOperator.CUSTOM

    def kind(self, operator: Any) -> str:
        """A built-in operator's name in the schema, or a custom one's own."""
        if self.is_custom(operator):
            return str(self.model.operatorCodes[operator.opcodeIndex].customCode.decode())
        number = self._builtin(operator)
        return _OPERATORS.get(number, f"operator {number}")

    def _builtin(self, operator: Any) -> int:
        code = self.model.operatorCodes[operator.opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def stored_bytes(self, owner: Any) -> np.ndarray:
        """Of a tensor or of metadata; none for a computed tensor. Files over 2 GiB keep them after the flatbuffer."""
        buffer = self.model.buffers[owner.buffer]
        if buffer.offset > 1:
            return np.frombuffer(self._content, np.uint8, buffer.size, buffer.offset)
        return np.zeros(0, np.uint8) if buffer.data is None else buffer.data


def listed(vector: Any) -> list[Any]:
    return [] if vector is None else vector.tolist()


def name_of(tensor: Any) -> str:
    return (tensor.name or b"").decode(errors="replace")


def dtype_of(tensor: Any) -> str:
    """The type as it is stored, under NumPy's name where NumPy has it."""
    return _TYPES.get(tensor.type, f"type {tensor.type}")


def is_quantised(tensor: Any) -> bool:
    scale = tensor.quantization and tensor.quantization.scale
    return "int" in dtype_of(tensor) and scale is not None and bool(scale.any())
