"""Writing a TFLite flatbuffer without holding its weights in memory."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from armbench.formats.tflite.layout import SIGNATURE
from armbench.graph.ops import Quantize, Shape, is_integer
from armbench.support.errors import UnsupportedError, require

schema: Any = require("ai_edge_litert.schema_py_generated", "ai-edge-litert", "Writing or reading a .tflite file")
flatbuffers: Any = require("flatbuffers", "flatbuffers", "Writing a .tflite file")

ALIGNMENT = 64
SIZE_LIMIT = 2**31 - 2**20  # a flatbuffer's offsets are 31 bits
CHUNK_BYTES = 8 << 20
_BUFFER_DATA, _TENSOR_INDEX = 0, 1  # fields' numbers in the schema


@dataclass(frozen=True, eq=False)
class Tensor:
    """`load` gives a constant's values, in any shape. Tensors with one `load` share one buffer.

    `grid` has the scales of quantised integers, or those that a float tensor's values are known to fit.
    """

    name: str
    shape: Shape
    dtype: str = "float32"
    load: Callable[[], np.ndarray] | None = None
    grid: Quantize | None = None


@dataclass(frozen=True)
class Operator:
    """`kind` is a builtin's name in the schema; `options_table` and `options` are its options' table and fields.

    `unread` are outputs that come before `output`, and that nothing needs.
    """

    kind: str
    inputs: tuple[Tensor, ...]
    output: Tensor
    options_table: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    version: int = 1
    unread: tuple[Tensor, ...] = ()

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return (*self.unread, self.output)


def write_flatbuffer(
    file: BinaryIO,
    operators: list[Operator],
    inputs: Mapping[str, Tensor],
    outputs: Mapping[str, Tensor],
    metadata: Mapping[str, bytes],
) -> None:
    used = [*inputs.values(), *(t for operator in operators for t in (*operator.inputs, *operator.outputs))]
    tensors = {tensor: index for index, tensor in enumerate(dict.fromkeys(used))}
    constants = {tensor.load: tensor for tensor in tensors if tensor.load}
    sizes = [math.prod(tensor.shape) * np.dtype(tensor.dtype).itemsize for tensor in constants.values()]
    if sum(sizes) > SIZE_LIMIT:
        raise UnsupportedError(f"{sum(sizes) / 2**30:.1f} GiB of weights pass TFLite's limit of 2 GiB; use ONNX")

    buffers = {load: index for index, load in enumerate(constants, 1)}
    model = _model(operators, inputs, outputs, tensors, buffers)
    model.buffers = [schema.BufferT() for _ in range(len(buffers) + 1)]
    for name, value in metadata.items():
        model.metadata.append(schema.MetadataT(name=name, buffer=len(model.buffers)))
        model.buffers.append(schema.BufferT(data=list(value)))
    chunks = map(_in_chunks, constants.values())
    write_aligned(file, model, dict(enumerate(zip(sizes, chunks, strict=True), 1)))


def write_aligned(file: BinaryIO, model: Any, buffers: Mapping[int, tuple[int, Iterable[Any]]]) -> None:
    """Write the structure with a stub for each buffer, then each one's size and chunks, pointing its stub at them.

    The builder would not align the values, and would keep two copies of them all.
    """
    for index in buffers:
        model.buffers[index] = schema.BufferT(data=[0])
    structure = packed(model)
    root = schema.Model.GetRootAs(structure)
    file.write(structure)
    for index, (size, chunks) in buffers.items():
        file.write(bytes(-(file.tell() + 4) % ALIGNMENT))
        pointer = field_position(root.Buffers(index), _BUFFER_DATA)
        struct.pack_into("<I", structure, pointer, file.tell() - pointer)
        file.write(struct.pack("<I", size))
        file.writelines(chunks)
    file.write(bytes(ALIGNMENT))  # XNNPACK reads a little past the end of an array
    file.seek(0)
    file.write(structure)


def field_position(table: Any, number: int) -> int:
    """Where a table's field lies in the file, or 0 for one left out at its default. flatbuffers keeps this private."""
    offset = table._tab.Offset(4 + 2 * number)
    return table._tab.Pos + offset if offset else 0


def _in_chunks(tensor: Tensor) -> Iterator[memoryview]:
    """Nothing is loaded until the first chunk is asked for, so one weight is in memory at a time."""
    assert tensor.load
    array = np.atleast_1d(tensor.load())
    rows = max(1, CHUNK_BYTES * len(array) // array.nbytes)
    for start in range(0, len(array), rows):
        yield np.ascontiguousarray(array[start : start + rows], tensor.dtype).data


def _model(
    operators: list[Operator],
    inputs: Mapping[str, Tensor],
    outputs: Mapping[str, Tensor],
    tensors: dict[Tensor, int],
    buffers: dict[Any, int],
) -> Any:
    end_names = {tensor: name for end in (inputs, outputs) for name, tensor in end.items()}
    kinds = list(dict.fromkeys((operator.kind, operator.version) for operator in operators))
    subgraph = schema.SubGraphT(
        name="main",
        inputs=[tensors[tensor] for tensor in inputs.values()],
        outputs=[tensors[tensor] for tensor in outputs.values()],
        tensors=[
            schema.TensorT(
                name=end_names.get(tensor, f"{tensor.name}#{index}"),
                shape=list(tensor.shape),
                type=getattr(schema.TensorType, tensor.dtype.upper()),
                buffer=buffers.get(tensor.load, 0),
                quantization=_quantization(tensor),
            )
            for tensor, index in tensors.items()
        ],
        operators=[_operator(op, kinds.index((op.kind, op.version)), tensors) for op in operators],
    )
    maps = [[schema.TensorMapT(name, tensors[tensor]) for name, tensor in end.items()] for end in (inputs, outputs)]
    codes = [(getattr(schema.BuiltinOperator, kind), version) for kind, version in kinds]
    return schema.ModelT(
        version=3,
        description="armbench",
        # Arm NN 20.08 reads only the deprecated code.
        operatorCodes=[
            schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code, version=version)
            for code, version in codes
        ],
        subgraphs=[subgraph],
        signatureDefs=[schema.SignatureDefT(inputs=maps[0], outputs=maps[1], signatureKey=SIGNATURE)],
        metadata=[],
    )


def _quantization(tensor: Tensor) -> Any:
    if not tensor.grid or not is_integer(tensor.dtype):
        return None
    scales, zeros = list(tensor.grid.scales), list(tensor.grid.zero_points)
    return schema.QuantizationParametersT(scale=scales, zeroPoint=zeros, quantizedDimension=tensor.grid.axis)


def _operator(operator: Operator, code: int, tensors: dict[Tensor, int]) -> Any:
    inputs, outputs = ([tensors[tensor] for tensor in end] for end in (operator.inputs, operator.outputs))
    entry = schema.OperatorT(opcodeIndex=code, inputs=inputs, outputs=outputs)
    if operator.options_table:
        table = f"{operator.options_table}Options"
        entry.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        entry.builtinOptions = getattr(schema, f"{table}T")(**operator.options)
    return entry


def packed(model: Any) -> bytearray:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytearray(builder.Output())


def with_signature(content: bytes) -> bytearray:
    """A file that has no signature, with one that keeps its inputs' and outputs' present names."""
    model = schema.ModelT.InitFromPackedBuf(content)
    for code in model.operatorCodes:  # files this old have only the deprecated code, and the quantiser reads the other
        code.builtinCode = max(code.builtinCode, code.deprecatedBuiltinCode)
    graph = model.subgraphs[0]
    maps = [[schema.TensorMapT(graph.tensors[i].name, i) for i in end] for end in (graph.inputs, graph.outputs)]
    model.signatureDefs = [schema.SignatureDefT(inputs=maps[0], outputs=maps[1], signatureKey=SIGNATURE)]
    return packed(model)


def with_signatures_mended(content: bytes, original: bytes) -> bytearray:
    """litert-quantizer can leave a signature pointing at an output's int8 form, which is no longer the output."""
    mended = bytearray(content)
    new, old = schema.Model.GetRootAs(mended), schema.Model.GetRootAs(original)
    for number in range(old.SignatureDefsLength()):
        new_signature, old_signature = new.SignatureDefs(number), old.SignatureDefs(number)
        subgraph = old_signature.SubgraphIndex()
        new_outputs, old_outputs = (model.Subgraphs(subgraph).OutputsAsNumpy().tolist() for model in (new, old))
        for output in range(old_signature.OutputsLength()):
            place = old_outputs.index(old_signature.Outputs(output).TensorIndex())
            if position := field_position(new_signature.Outputs(output), _TENSOR_INDEX):
                struct.pack_into("<I", mended, position, new_outputs[place])
    return mended
