"""The outline of a .pte file, read without ExecuTorch. The numbers are places and codes in its FlatBuffers schemas."""

from __future__ import annotations

import mmap
import struct
from pathlib import Path

from armbench.formats.format import Format
from armbench.formats.own_files import MODEL_OPTIONS, Declared, open_own_file
from armbench.graph.model import Model, ModelFile
from armbench.options import ModelOptions
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError
from armbench.support.files import reading
from armbench.worker.flatbuffer import DAMAGE, Table

_PROGRAM_METHODS, _PROGRAM_INLINE_DATA, _PROGRAM_SEGMENTS = 1, 3, 4
_METHOD_NAME, _METHOD_VALUES, _METHOD_INPUTS, _METHOD_OPERATORS, _METHOD_DELEGATES = 0, 2, 3, 6, 7
_UNION_KIND, _UNION_VALUE = 0, 1
_TENSOR, _TENSOR_TYPE, _TENSOR_SIZES = 5, 0, 2
_DELEGATE_NAME, _DELEGATE_DATA = 0, 1
_DTYPES = {
    0: "uint8",
    1: "int8",
    2: "int16",
    3: "int32",
    4: "int64",
    5: "float16",
    6: "float32",
    7: "float64",
    11: "bool",
}

_XNNPACK, _XNNPACK_VALUES, _XNNPACK_QUANTISED = "XnnpackBackend", 2, 2
_XNNPACK_TYPES = {2: "f16", 3: "int8", 4: "int8", 9: "int8-dynamic", 11: "int8-dynamic"}
_CRUDEST_FIRST = ("int8-dynamic", "int8", "f16")  # a file with several is named for the first


class Pte(Format):
    name = "pte"
    suffixes = (".pte",)
    model_options = MODEL_OPTIONS

    def open(self, path: Path, options: ModelOptions) -> Model:
        try:
            with reading(path), open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                method = _method(data, path)
                name, inputs, type = method.text(_METHOD_NAME), _inputs(method, path), _type(data, method, path)
        except ArmbenchError:
            raise
        except DAMAGE:
            raise UsageError(f"cannot read {path}: it is truncated, damaged, or not an ExecuTorch program") from None
        return open_own_file(ModelFile(self.name, (path,), type, signature=name), inputs, options)


def _method(data: mmap.mmap, path: Path) -> Table:
    if data[4:6] != b"ET":
        raise ValueError
    methods = {method.text(_METHOD_NAME): method for method in Table(data).tables(_PROGRAM_METHODS)}
    if "forward" not in methods and len(methods) != 1:
        raise UnsupportedError(f"{path} has no method named forward, only {', '.join(methods) or 'none'}")
    return methods.get("forward") or next(iter(methods.values()))


def _inputs(method: Table, path: Path) -> dict[str, Declared]:
    """They have no names. A size that may vary is stored as its largest."""
    values, numbers = method.tables(_METHOD_VALUES), method.numbers(_METHOD_INPUTS)
    inputs = {}
    for place, number in enumerate(numbers):
        name = "input" if len(numbers) == 1 else f"input{place}"
        tensor = values[number].table(_UNION_VALUE) if values[number].number(_UNION_KIND, "B") == _TENSOR else None
        if not tensor or tensor.number(_TENSOR_TYPE, "b") not in _DTYPES:
            raise UnsupportedError(f"'{name}' of {path} is not a tensor of a type that NumPy has")
        inputs[name] = Declared(tensor.numbers(_TENSOR_SIZES), _DTYPES[tensor.number(_TENSOR_TYPE, "b")])
    return inputs


def _type(data: mmap.mmap, method: Table, path: Path) -> str:
    """A quantised file's ends are floats, so this looks inside the parts that XNNPACK runs."""
    types: set[str | None] = set()
    for delegate in method.tables(_METHOD_DELEGATES):
        if (backend := delegate.text(_DELEGATE_NAME)) != _XNNPACK:
            problem = f"{path} was made for {backend}, and armbench runs only XNNPACK and ExecuTorch's own CPU kernels"
            raise UnsupportedError(problem, "Export it with XnnpackPartitioner")
        for value in _xnnpack_graph(data, delegate).tables(_XNNPACK_VALUES):
            tensor = value.table(_UNION_VALUE)
            tensor = tensor.table(0) if value.number(_UNION_KIND, "B") == _XNNPACK_QUANTISED else tensor
            types.add(_XNNPACK_TYPES.get(tensor.number(0, "<h")))
    if any(one.text(0).startswith("quantized_decomposed::") for one in method.tables(_METHOD_OPERATORS)):
        types.add("int8")
    if any(one.dtype == "float16" for one in _inputs(method, path).values()):
        types.add("f16")
    return next((type for type in _CRUDEST_FIRST if type in types), "f32")


def _xnnpack_graph(data: mmap.mmap, delegate: Table) -> Table:
    program, reference = Table(data), delegate.table(_DELEGATE_DATA)
    in_segment, index = reference.number(0, "b"), reference.number(1)
    if in_segment:
        (first_segment,) = struct.unpack_from("<Q", data, 24)  # in the header that follows the file's identifier
        start = first_segment + program.tables(_PROGRAM_SEGMENTS)[index].number(0, "<Q")
    else:
        start = program.tables(_PROGRAM_INLINE_DATA)[index].places(0, 1).start
    magic, offset = struct.unpack_from("<4x4s2xI", data, start)
    return Table(data, start + offset if magic == b"XH00" else start)


PTE = Pte()
