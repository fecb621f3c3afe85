"""Reads a user's .onnx file: its inputs, its stored tensors, and the data files beside it."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from armbench.formats.onnx.private import onnxruntime_operators
from armbench.formats.sizes import Dimension
from armbench.graph.model import ModelFile
from armbench.graph.outputs import MOVES, Operator, declared_ends
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import reading

STANDARD_DOMAINS = ("", "ai.onnx")

_PLAIN_TYPES = {
    getattr(TensorProto, name): helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    for name in ("BOOL", "FLOAT16", "FLOAT", "DOUBLE", *(f"{u}INT{n}" for u in ("", "U") for n in (8, 16, 32, 64)))
}
_NIBBLES = (TensorProto.INT4, TensorProto.UINT4)
_PRECISIONS: dict[int, str] = {
    TensorProto.DOUBLE: "f64",
    TensorProto.FLOAT: "f32",
    TensorProto.FLOAT16: "f16",
    TensorProto.INT8: "int8",
    TensorProto.UINT8: "int8",
    **dict.fromkeys(_NIBBLES, "int4"),
}
_NO_NAMES = ("", "?", "-1", "None")  # exporters write these for dimensions that have nothing to do with each other
_RANDOM = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial"}
_MOVING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Cast", "QuantizeLinear", "DequantizeLinear")
_ROLES = {"Softmax": "probabilities", "ArgMax": "labels", "ArgMin": "labels", **dict.fromkeys(_MOVING, MOVES)}
_ROLES |= {"Sigmoid": "scores", "NonMaxSuppression": "rows", "TopK": "rows"}


class OnnxFile:
    """A parsed model whose stored tensors are all there. External ones are not read until they are asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = self._read()
        self.graph = self.model.graph
        self._nodes = list(_nested([*self.graph.node, *(n for f in self.model.functions for n in f.node)]))
        self._tensors = list(self._stored_tensors())
        self._data_paths = dict.fromkeys(filter(None, map(self._check_values, self._tensors)))
        stored = {t.name for t in self.graph.initializer} | {t.values.name for t in self.graph.sparse_initializer}
        self.inputs = {value.name: value for value in self.graph.input if value.name not in stored}
        if not self.inputs or not self.graph.output:
            raise UsageError(f"{path} has no {'outputs' if self.inputs else 'inputs'}")

    def dtype(self, name: str) -> str:
        declared = self.inputs[name].type
        if declared.tensor_type.elem_type not in _PLAIN_TYPES:
            kind = TensorProto.DataType.DESCRIPTOR.values_by_number.get(declared.tensor_type.elem_type)
            what = kind.name.lower() if kind and kind.number else declared.WhichOneof("value") or "no type"
            raise UnsupportedError(
                f"input '{name}' of {self.path} takes {what}; armbench gives only tensors of real numbers and booleans"
            )
        return _PLAIN_TYPES[declared.tensor_type.elem_type].name

    def dimensions(self, name: str) -> list[Dimension] | None:
        declared = self.inputs[name].type.tensor_type
        if not declared.HasField("shape"):
            return None
        return [_dimension(dim) for dim in declared.shape.dim]

    def values(self, tensor: TensorProto) -> np.ndarray:
        if tensor.data_location != TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
        path, offset, _ = self._place(tensor)
        if tensor.data_type in _NIBBLES:
            with reading(path):
                packed = np.fromfile(path, np.uint8, (math.prod(tensor.dims) + 1) // 2, offset=offset).tobytes()
            return numpy_helper.to_array(TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=packed))
        if tensor.data_type not in _PLAIN_TYPES:
            raise UnsupportedError(f"the type of the external tensor '{tensor.name}' is not supported")
        with reading(path):
            flat = np.fromfile(path, _PLAIN_TYPES[tensor.data_type], math.prod(tensor.dims), offset=offset)
        return flat.reshape(tensor.dims)

    def with_weights(self) -> onnx.ModelProto:
        """The model, with its external tensors read into it."""
        for tensor in self._tensors:
            if tensor.data_location == TensorProto.EXTERNAL:
                tensor.CopyFrom(numpy_helper.from_array(self.values(tensor), tensor.name))
        return self.model

    def describe(self) -> ModelFile:
        """The file as onnxruntime will get it. Raises for operators that onnxruntime lacks."""
        self._refuse_custom_operators()
        counts = self._weight_counts()
        precision = max(counts, key=counts.__getitem__, default="f32")
        # Quantisation-aware training keeps float weights, and quantises them inside the graph.
        if precision == "f32" and any(node.op_type == "QuantizeLinear" for node in self._nodes):
            precision = "int8"
        kinds = {node.op_type for node in self._nodes}
        on_the_fly = any(kind.startswith(("DynamicQuantize", "MatMulNBits")) for kind in kinds)
        if precision == "int8" and on_the_fly and "QuantizeLinear" not in kinds:
            precision = "int8-dynamic"
        roles = (Operator(_ROLES.get(node.op_type, "values"), node.input, node.output) for node in self.graph.node)
        return ModelFile(
            "onnx",
            (self.path, *self._data_paths),
            precision,
            None,
            counts.total(),
            declared_ends(roles, {output.name: output.name for output in self.graph.output}),
            random=not kinds.isdisjoint(_RANDOM),
        )

    def _weight_counts(self) -> Counter[str]:
        """By type. MatMulNBits packs its weights into bytes."""
        packers = [node for node in self._nodes if node.op_type == "MatMulNBits" and node.input[1:]]
        packed = {node.input[1]: _bits(node) for node in packers}
        counts: Counter[str] = Counter()
        for tensor in self._tensors:
            if bits := packed.get(tensor.name):
                counts[f"int{bits}"] += math.prod(tensor.dims) * 8 // bits
            elif tensor.data_type in _PRECISIONS and tensor.dims:
                counts[_PRECISIONS[tensor.data_type]] += math.prod(tensor.dims)
        return counts

    def _read(self) -> onnx.ModelProto:
        return _parse(self.path)

    def _refuse_custom_operators(self) -> None:
        used = {(node.domain, node.op_type) for node in self._nodes if node.domain not in STANDARD_DOMAINS}
        used -= {(function.domain, function.name) for function in self.model.functions}
        if used:
            used -= onnxruntime_operators(f"Checking {self.path}'s operators")
        if used:
            raise UnsupportedError(
                f"{self.path} needs the custom operator(s) {', '.join(sorted(map('.'.join, used)))}, which onnxruntime "
                "lacks. If they are only in its tail, cut that off with --outputs TENSOR"
            )

    def _stored_tensors(self) -> Iterator[TensorProto]:
        yield from self.graph.initializer
        for node in self._nodes:
            for attribute in node.attribute:
                yield from attribute.g.initializer
                if attribute.HasField("t"):
                    yield attribute.t

    def _place(self, tensor: TensorProto) -> tuple[Path, int, int]:
        """An external tensor's file, offset and declared length."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset, length = entries.get("location", ""), entries.get("offset", "0"), entries.get("length", "0")
        if not location or "\0" in location or not offset.isdecimal() or not length.isdecimal():
            raise UsageError(f"cannot read {self.path}: it does not say where the values of '{tensor.name}' are")
        return self.path.parent / os.path.normpath(location), int(offset), int(length)

    def _check_values(self, tensor: TensorProto) -> Path | None:
        """Make sure that a tensor's values are all there; gives its data file if it has one."""
        count, dtype = math.prod(tensor.dims), _PLAIN_TYPES.get(tensor.data_type)
        size = 0 if dtype is None else count * dtype.itemsize
        if tensor.data_location != TensorProto.EXTERNAL:
            listed = dtype is None or len(getattr(tensor, helper.tensor_dtype_to_field(tensor.data_type))) == count
            if min(tensor.dims, default=0) < 0 or not (listed or len(tensor.raw_data) == size):
                raise UsageError(f"cannot read {self.path}: the values of '{tensor.name}' do not fit its shape")
            return None
        path, offset, length = self._place(tensor)
        # A download cache links the model and its data to one other folder.
        homes = (Path(os.path.realpath(self.path.parent)), Path(os.path.realpath(self.path)).parent)
        beside = path.is_relative_to(self.path.parent) and ".." not in path.relative_to(self.path.parent).parts
        if not beside or not any(Path(os.path.realpath(path)).is_relative_to(home) for home in homes):
            raise UsageError(f"{self.path} keeps weights in {path}, which is outside the model's folder")
        with reading(path):
            if not path.is_file():
                raise UsageError(f"{self.path} keeps its weights in {path}, which is missing")
            if path.stat().st_size < offset + max(size, length) or min(tensor.dims, default=0) < 0:
                raise UsageError(f"{path} is truncated: it ends before '{tensor.name}' of {self.path} does")
        return path


def _bits(node: onnx.NodeProto) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == "bits"), 4)


def _dimension(dim: onnx.TensorShapeProto.Dimension) -> Dimension:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    return None if dim.dim_param in _NO_NAMES else dim.dim_param


def _parse(path: Path) -> onnx.ModelProto:
    with reading(path):
        content = path.read_bytes()
    if not content:
        raise UsageError(f"cannot read {path}: it is empty")
    try:
        model = onnx.ModelProto.FromString(content)
        if model.HasField("graph") and model.opset_import and _names_are_text(model):
            return model
    except (DecodeError, UnicodeDecodeError):
        pass
    raise UsageError(f"cannot read {path}: it is not an ONNX model, or it is truncated or damaged")


def _names_are_text(message: Any) -> bool:
    """protobuf hands over a string that is not UTF-8 as bytes. Doc strings may be anything."""
    for field in message.DESCRIPTOR.fields:
        if field.type == field.TYPE_STRING and field.name != "doc_string":
            value = getattr(message, field.name)
            if isinstance(value, bytes) or (not isinstance(value, str) and any(isinstance(v, bytes) for v in value)):
                return False
        elif field.type == field.TYPE_MESSAGE and field.name != "metadata_props":
            value = getattr(message, field.name)
            single = hasattr(value, "DESCRIPTOR")
            if not all(map(_names_are_text, [value] * message.HasField(field.name) if single else value)):
                return False
    return True


def _nested(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those in their branches and loop bodies."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _nested(attribute.g.node)
