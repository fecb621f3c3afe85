"""The only place that uses LiteRT's private API.

The public signature runner copies its inputs and outputs at every call, which would be inside the clock, and nothing
public says which operators a delegate took.
"""

from __future__ import annotations

import functools
import struct
from typing import Any, Callable, NamedTuple

import numpy as np

_SUBGRAPHS_FIELD = 2  # in the schema's Model


class Tensor(NamedTuple):
    """A scale of 0 means that it is not quantised."""

    number: int
    shape: list[int]
    dtype: np.dtype
    scale: float
    zero_point: int


class Operator(NamedTuple):
    kind: str
    inputs: list[int]
    outputs: list[int]


class Subgraph:
    """The part of a file that a signature runs, or the file's main part."""

    def __init__(self, interpreter: Any, signature: str | None) -> None:
        self._interpreter, self._signature = interpreter, signature
        self._native = interpreter._interpreter
        self.index = self._native.GetSubgraphIndexFromSignature(signature) if signature else 0

    def bound_invoke(self) -> Callable[[], object]:
        return functools.partial(self._native.Invoke, self.index) if self.index else self._native.Invoke

    def ends(self, end: str) -> dict[str, Tensor]:
        """The "inputs" or the "outputs", by the signature's names or else by their own."""
        interpreter = self._interpreter
        if self._signature:
            numbers = dict(interpreter._get_full_signature_list()[self._signature][end])
        else:
            details = interpreter.get_input_details() if end == "inputs" else interpreter.get_output_details()
            numbers = {detail["name"]: detail["index"] for detail in details}
        return {name: self.tensor(number) for name, number in numbers.items()}

    def tensor(self, number: int) -> Tensor:
        detail = self._interpreter._get_tensor_details(int(number), self.index)
        return Tensor(detail["index"], list(detail["shape"]), np.dtype(detail["dtype"]), *detail["quantization"])

    def resize(self, tensor: Tensor, shape: list[int]) -> None:
        self._native.ResizeInputTensor(tensor.number, np.array(shape, np.int32), False, self.index)

    def allocate(self) -> None:
        self._native.AllocateTensors(self.index)

    def write(self, tensor: Tensor, values: np.ndarray) -> None:
        self._native.SetTensor(tensor.number, values, self.index)

    def read(self, tensor: Tensor) -> np.ndarray:
        return np.asarray(self._native.GetTensor(tensor.number, self.index))

    def operators(self) -> list[Operator]:
        """The file's operators, then a DELEGATE for each part that a delegate took. It must be the first part."""
        details = self._interpreter._get_ops_details()
        return [Operator(op["op_name"], list(op["inputs"]), list(op["outputs"])) for op in details]


def with_first_subgraph(path: str, index: int) -> bytes:
    """The file's content with two subgraphs swapped. A board need not have the flatbuffers library."""
    with open(path, "rb") as file:
        content = bytearray(file.read())

    def follow(place: int) -> int:
        return place + struct.unpack_from("<I", content, place)[0]

    model = follow(0)
    layout = model - struct.unpack_from("<i", content, model)[0]
    (field,) = struct.unpack_from("<H", content, layout + 4 + 2 * _SUBGRAPHS_FIELD)
    first = follow(model + field) + 4
    other = first + 4 * index
    first_table, other_table = follow(first), follow(other)
    struct.pack_into("<I", content, first, other_table - first)
    struct.pack_into("<I", content, other, first_table - other)
    return bytes(content)
