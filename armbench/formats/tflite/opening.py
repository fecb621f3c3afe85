"""What armbench needs to know of a user's .tflite file. No runtime loads it here: a bad file can crash one."""

from __future__ import annotations

import math
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.sizes import Dimension, Sizes
from armbench.formats.tflite.file import schema
from armbench.graph.model import INPUT_SEED, Grid, InputSpec, Model, ModelFile
from armbench.graph.ops import Shape
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import reading

# The last three exist only in LiteRT's XNNPACK delegate.
SHIPPED_CUSTOM_OPERATORS = {
    *("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify"),
    *("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"),
}

_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
_OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_INPUT_TYPES = {"bool", "float16", "float32", "float64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))}
_PRECISIONS = {"float32": "f32", "float16": "f16", "int8": "int8", "uint8": "int8", "int4": "int4"}
_RANDOM = {"RANDOM_UNIFORM", "RANDOM_UNIFORM_INT", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"}
_SELECTING = {"TFLite_Detection_PostProcess", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "TOPK_V2"}
_WEIGHTED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"}
_KEEPS_VALUES = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE"}


def open_tflite(path: Path, sizes: Sizes, signature: str | None = None, outputs: Sequence[str] = ()) -> Model:
    """Inputs and outputs have the names of the first signature, or of the named one; without any, their tensors'."""
    if outputs:
        raise UnsupportedError(f"--outputs cannot cut {path}, which is not imported into armbench's graph")
    with reading(path):
        if not path.stat().st_size:
            raise UsageError(f"cannot read {path}: it is empty")
        content = np.memmap(path, mode="r").data
    if content[4:8] != b"TFL3":
        raise UsageError(f"cannot read {path}: it is not a TFLite model")
    try:
        return _describe(path, schema.ModelT.InitFromPackedBuf(content, 0), sizes, signature, len(content))
    except UsageError:
        raise
    # The flatbuffers library has no verifier: a bad offset shows as any of these.
    except (struct.error, ValueError, TypeError, LookupError, AttributeError, OverflowError):
        raise UsageError(f"cannot read {path}: it is truncated or damaged") from None


def _describe(path: Path, model: Any, sizes: Sizes, wanted: str | None, file_size: int) -> Model:
    if any(buffer.offset + buffer.size > file_size for buffer in model.buffers):
        raise IndexError
    _refuse_custom_operators(path, model)
    signature, subgraph, inputs, outputs = _entry_point(path, model, wanted)
    if not inputs or not outputs:
        raise UsageError(f"{path} has no {'outputs' if inputs else 'inputs'}")
    tensors = {name: subgraph.tensors[index] for name, index in inputs.items()}
    shapes = sizes.settle({name: _dimensions(tensor) for name, tensor in tensors.items()}, path)
    specs = {name: _spec(path, name, tensors[name], shapes[name], INPUT_SEED + i) for i, name in enumerate(tensors)}
    counts = _weight_counts(model)
    precision = next((_PRECISIONS[dtype] for dtype, _ in counts.most_common() if dtype in _PRECISIONS), "f32")
    if precision == "int8" and _quantises_on_the_fly(model, subgraph):
        precision = "int8-dynamic"
    softmaxes = _softmax_tensors(model, subgraph)
    ends_in_softmax = frozenset(name for name, index in outputs.items() if index in softmaxes)
    kinds = _operators_used(model)
    has_variables = any(tensor.isVariable for graph in model.subgraphs for tensor in graph.tensors or ())
    file = ModelFile(
        "tflite",
        (path,),
        precision,
        signature,
        counts.total(),
        ends_in_softmax,
        random=not kinds.isdisjoint(_RANDOM),
        stateful=has_variables or "ASSIGN_VARIABLE" in kinds,
        selects=not kinds.isdisjoint(_SELECTING),
    )
    return Model(path.stem, specs, file=file, import_problem="armbench does not import .tflite files into its graph")


def _entry_point(path: Path, model: Any, wanted: str | None) -> tuple[str | None, Any, dict[str, int], dict[str, int]]:
    """The signature's name, its subgraph, and the tensor of each input and each output."""
    signatures = {entry.signatureKey.decode(): entry for entry in model.signatureDefs or ()}
    if wanted is not None and wanted not in signatures:
        raise UsageError(f"{path} has no signature '{wanted}'; it has {', '.join(signatures) or 'none'}")
    if signatures:
        key = next(iter(signatures)) if wanted is None else wanted
        entry = signatures[key]
        ends = [{end.name.decode(): end.tensorIndex for end in ends or ()} for ends in (entry.inputs, entry.outputs)]
        return key, model.subgraphs[entry.subgraphIndex], ends[0], ends[1]
    subgraph = model.subgraphs[0]
    ends = []
    for indices in (_integers(subgraph.inputs), _integers(subgraph.outputs)):
        ends.append({(subgraph.tensors[index].name or b"").decode(): index for index in indices})
        if len(ends[-1]) < len(set(indices)):
            raise UnsupportedError(f"{path} has no signature, and its inputs or outputs lack names of their own")
    return None, subgraph, ends[0], ends[1]


def _integers(vector: Any) -> list[int]:
    return [] if vector is None else vector.tolist()


def _kind(code: Any) -> str:
    return _OPERATORS.get(max(code.builtinCode, code.deprecatedBuiltinCode), "")


def _operators_used(model: Any) -> set[str]:
    codes = [model.operatorCodes[op.opcodeIndex] for subgraph in model.subgraphs for op in subgraph.operators or ()]
    return {code.customCode.decode() if _kind(code) == "CUSTOM" else _kind(code) for code in codes}


def _quantises_on_the_fly(model: Any, subgraph: Any) -> bool:
    """Whether every layer that has quantised weights reads floats."""
    layers = [op for op in subgraph.operators or () if _kind(model.operatorCodes[op.opcodeIndex]) in _WEIGHTED]
    read = [subgraph.tensors[op.inputs[0]] for op in layers if _is_quantised(subgraph.tensors[op.inputs[1]])]
    return bool(read) and not any(map(_is_quantised, read))


def _refuse_custom_operators(path: Path, model: Any) -> None:
    used = {operator.opcodeIndex for subgraph in model.subgraphs for operator in subgraph.operators or ()}
    codes = [model.operatorCodes[index] for index in used]
    names = sorted({code.customCode.decode() for code in codes if _kind(code) == "CUSTOM"} - SHIPPED_CUSTOM_OPERATORS)
    flex = [name for name in names if name.startswith("Flex")]
    kinds = {"TensorFlow (Flex)": flex, "custom": [name for name in names if name not in flex]}
    if names:
        needs = " and ".join(f"the {kind} operator(s) {', '.join(found)}" for kind, found in kinds.items() if found)
        raise UnsupportedError(f"{path} needs {needs}, which LiteRT lacks: convert it with built-in operators only")


def _dimensions(tensor: Any) -> list[Dimension]:
    return [None if n < 0 else n for n in _integers(tensor.shapeSignature) or _integers(tensor.shape)]


def _is_quantised(tensor: Any) -> bool:
    scale = tensor.quantization and tensor.quantization.scale
    return "int" in _TYPES.get(tensor.type, "") and scale is not None and scale.any()


def _spec(path: Path, name: str, tensor: Any, shape: Shape, seed: int) -> InputSpec:
    dtype = _TYPES.get(tensor.type, f"type {tensor.type}")
    if dtype not in _INPUT_TYPES:
        raise UnsupportedError(f"input '{name}' of {path} takes {dtype}; armbench gives only real numbers and booleans")
    if not _is_quantised(tensor):
        return InputSpec(shape, dtype, len(shape) == 4)
    zero_point = (_integers(tensor.quantization.zeroPoint) or [0])[0]
    grid = Grid(dtype, float(tensor.quantization.scale[0]), zero_point)
    return InputSpec(shape, "float32", len(shape) == 4, default=_on_grid(grid, seed), grid=grid)


def _on_grid(grid: Grid, seed: int) -> Callable[[InputSpec], np.ndarray]:
    """Reals that quantise exactly, over the grid's whole range."""

    def values(spec: InputSpec) -> np.ndarray:
        limits = np.iinfo(grid.dtype)
        steps = np.random.default_rng(seed).integers(limits.min, limits.max, spec.shape, grid.dtype, endpoint=True)
        return np.asarray((steps - np.float64(grid.zero_point)) * grid.scale, np.float32)

    return values


def _weight_counts(model: Any) -> Counter[str]:
    """Stored values by type, each buffer once. Integers that are not quantised are shapes and indices."""
    weights = {}
    for subgraph in model.subgraphs:
        for tensor in subgraph.tensors or ():
            buffer, dtype = model.buffers[tensor.buffer], _TYPES.get(tensor.type, "")
            stored = buffer.size or (buffer.data is not None and len(buffer.data))
            if stored and ("float" in dtype or _is_quantised(tensor)):
                weights[tensor.buffer] = dtype, math.prod(_integers(tensor.shape))
    counts: Counter[str] = Counter()
    for dtype, size in weights.values():
        counts[dtype] += size
    return counts


def _softmax_tensors(model: Any, subgraph: Any) -> set[int]:
    found: set[int] = set()
    for operator in subgraph.operators or ():
        kind = _kind(model.operatorCodes[operator.opcodeIndex])
        if kind == "SOFTMAX" or (kind in _KEEPS_VALUES and operator.inputs[0] in found):
            found.update(_integers(operator.outputs))
    return found
