"""Small .tflite files, written with LiteRT's schema alone, and LiteRT's own answers to them."""

from dataclasses import dataclass
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

PADDING, FUSED = schema.Padding, schema.ActivationFunctionType


@dataclass(frozen=True)
class Tensor:
    index: int


class Net:
    """Computed tensors are saved without shapes, so that LiteRT and the importer each have to work them out."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()])
        self.feed = {}

    def tensor(self, name=None, dtype="float32", shape=(), grid=None, axis=0):
        """`grid` is a scale and a zero point, or a list of each."""
        tensor = schema.TensorT(list(shape), getattr(schema.TensorType, dtype.upper()))
        tensor.name = name or f"t{len(self.graph.tensors)}"
        if grid:
            scales, zero_points = (array.tolist() for array in np.broadcast_arrays(*map(np.atleast_1d, grid)))
            tensor.quantization = schema.QuantizationParametersT(None, None, scales, zero_points, 0, None, axis)
        self.graph.tensors.append(tensor)
        return Tensor(len(self.graph.tensors) - 1)

    def __getitem__(self, tensor):
        return self.graph.tensors[tensor.index]

    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def steps(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min + (limits.min < 0), limits.max, shape, dtype, endpoint=True)

    def input(self, values, grid=None, name=None, free_batch=False):
        """`values` is what to feed it, or a shape for random floats."""
        values = self.normal(*values) if isinstance(values, tuple) else np.asarray(values)
        tensor = self.tensor(name or f"x{len(self.feed)}", values.dtype.name, values.shape, grid)
        if free_batch:
            self[tensor].shape, self[tensor].shapeSignature = [1, *values.shape[1:]], [-1, *values.shape[1:]]
        self.graph.inputs.append(tensor.index)
        self.feed[self[tensor].name] = values
        return tensor

    def stored(self, values, grid=None, axis=0):
        """Python's own numbers are stored as float32 or int32."""
        if not isinstance(values, np.ndarray | np.generic):
            values = np.asarray(values)
            values = values.astype({"f": "float32", "i": "int32", "b": "bool"}[values.dtype.kind])
        tensor = self.tensor(None, values.dtype.name, values.shape, grid, axis)
        self[tensor].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return tensor

    def sparse(self, values, order, compressed, block=None):
        """`block` maps axes to their blocks' lengths; `order` and `compressed` number those after the tensor's axes."""
        block = block or {}
        shape = [
            n for axis, length in enumerate(values.shape) for n in (length // block.get(axis, 1), block.get(axis, 1))
        ]
        axes = [2 * axis for axis in range(values.ndim)] + [2 * axis + 1 for axis in block]
        spare = [axis for axis in range(len(shape)) if axis not in axes]
        fibres = values.reshape(shape).transpose([*(axes[level] for level in order), *spare])[None]
        levels = []
        for level in order:
            if level in compressed:
                kept = fibres.reshape(*fibres.shape[:2], -1).any(-1)
                segments = schema.Int32VectorT([0, *np.cumsum(kept.sum(1)).tolist()])
                indices = schema.Uint8VectorT(np.nonzero(kept)[1].tolist())
                kinds = schema.SparseIndexVector
                levels.append(schema.DimensionMetadataT(1, 0, kinds.Int32Vector, segments, kinds.Uint8Vector, indices))
                fibres = fibres[kept]
            else:
                levels.append(schema.DimensionMetadataT(0, fibres.shape[1]))
                fibres = fibres.reshape(-1, *fibres.shape[2:])
        tensor = self.stored(fibres.ravel())
        self[tensor].shape = list(values.shape)
        self[tensor].sparsity = schema.SparsityParametersT(list(order), list(block) or None, levels)
        return tensor

    def op(self, kind, *inputs, table=None, dtype="float32", grid=None, name=None, version=1, custom=None, **options):
        """An input that is None is left out. A list of `dtype` gives a list of outputs."""
        given = [x if isinstance(x, Tensor) else Tensor(-1) if x is None else self.stored(x) for x in inputs]
        outputs = [self.tensor(name, each, (), grid) for each in ([dtype] if isinstance(dtype, str) else dtype)]
        number = getattr(schema.BuiltinOperator, kind if custom is None else "CUSTOM")
        code = schema.OperatorCodeT(min(number, 127), None if custom is None else kind, version, number)
        operator = schema.OperatorT(len(self.model.operatorCodes), [x.index for x in given], [y.index for y in outputs])
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")(**options)
        operator.customOptions = custom and list(custom)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return outputs[0] if isinstance(dtype, str) else outputs

    def save(self, *outputs, path="net.tflite"):
        self.graph.outputs = [y.index for y in outputs]
        return saved(self.model, path)

    @property
    def real_feed(self):
        """The feed as armbench gives it: with reals in place of a quantised input's steps."""
        grids = {self.graph.tensors[i].name: self.graph.tensors[i].quantization for i in self.graph.inputs}
        return {
            name: _real(x, grids[name].scale[0], grids[name].zeroPoint[0]) if grids[name] else x
            for name, x in self.feed.items()
        }


def saved(model, path="edited.tflite"):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    Path(path).write_bytes(builder.Output())
    return Path(path)


def on_litert(path, feed, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES"):
    """Outputs in the file's order, as reals. `feed` is by tensor name; reals for a quantised input are rounded."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType[kernels], num_threads=1)
    inputs = interpreter.get_input_details()
    for tensor in inputs:
        interpreter.resize_tensor_input(tensor["index"], feed[tensor["name"]].shape)
    interpreter.allocate_tensors()
    for tensor in inputs:
        values, (scale, zero_point) = feed[tensor["name"]], tensor["quantization"]
        if scale and values.dtype.kind == "f":
            values = np.round(values / scale + zero_point).astype(tensor["dtype"])
        interpreter.set_tensor(tensor["index"], values)
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    return {y["name"]: _real(interpreter.get_tensor(y["index"]), *y["quantization"]) for y in outputs}


def _real(values, scale, zero_point):
    return (values.astype(np.float32) - zero_point) * np.float32(scale) if scale else values
