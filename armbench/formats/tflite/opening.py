"""A user's .tflite file as a model: the file for LiteRT, and the graph for every runtime where it can be had."""

from __future__ import annotations

import difflib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.converting import layer_of
from armbench.formats.sizes import Dimension, Sizes
from armbench.formats.tflite.importing.importer import Importer
from armbench.formats.tflite.importing.source import EntryPoint, TfliteFile, dtype_of, is_quantised, listed, name_of
from armbench.formats.tflite.importing.stored import NUMBERS
from armbench.formats.tflite.metadata import SSD_DECODER, description_of, notes_of
from armbench.graph.graph import SYNTHETIC
from armbench.graph.inputs import has_channels_last, made_up_pictures
from armbench.graph.model import INPUT_SEED, Grid, InputSpec, Model, ModelFile
from armbench.graph.ops import TO_NCHW, Shape
from armbench.graph.outputs import MOVES, Operator, declared_ends
from armbench.support.errors import UnsupportedError, UsageError

# The last three exist only in LiteRT's XNNPACK delegate.
SHIPPED_CUSTOM_OPERATORS = {
    *(SSD_DECODER, "AudioSpectrogram", "Mfcc", "NumericVerify"),
    *("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"),
}

_PRECISIONS = {"float32": "f32", "float16": "f16", "int8": "int8", "uint8": "int8", "int4": "int4"}
_RANDOM = {"RANDOM_UNIFORM", "RANDOM_UNIFORM_INT", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"}
_ROLES = {"SOFTMAX": "probabilities", "LOGISTIC": "scores", "ARG_MAX": "labels", "ARG_MIN": "labels"}
_ROLES |= dict.fromkeys((SSD_DECODER, "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "TOPK_V2"), "rows")
_ROLES |= dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE"), MOVES)
_WEIGHTED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"}


def open_tflite(path: Path, sizes: Sizes, signature: str | None = None, outputs: Sequence[str] = ()) -> Model:
    """Inputs and outputs have the names of the first signature, or of the named one; without any, their tensors'.

    A model that is cut at `outputs` has no `file`, since the file itself is not what is to run.
    """
    source = TfliteFile(path)
    with source.reporting_damage():
        entry = source.entry_point(signature)
        if not entry.inputs or not entry.outputs:
            raise UsageError(f"{path} has no {'outputs' if entry.inputs else 'inputs'}")
        description = description_of(source)
        sizes = description.settling(sizes)
        model = _cut(source, entry, outputs, sizes) if outputs else _whole(source, entry, sizes)
        return description.laid_on(model, is_whole=not outputs)


def _whole(source: TfliteFile, entry: EntryPoint, sizes: Sizes) -> Model:
    _refuse_custom_operators(source, entry)
    file, specs = _describe(source, entry), _specs(source, entry, sizes, entry.inputs)
    try:
        graph = Importer(source, entry, entry.outputs).graph({name: spec.shape for name, spec in specs.items()})
    except UnsupportedError as error:
        return Model(source.path.stem, specs, file=file, import_problem=str(error))
    key, value = (word.encode() for word in SYNTHETIC)
    graph = replace(graph, is_synthetic=notes_of(source).get(key) == value)
    return Model(source.path.stem, specs, graph, replace(file, parameters=graph.parameters))


def _cut(source: TfliteFile, entry: EntryPoint, outputs: Sequence[str], sizes: Sizes) -> Model:
    """A tensor goes by its own name, by that of its layer in a profile, or by that of an output."""
    computed = [number for operator in entry.subgraph.operators or () for number in listed(operator.outputs)]
    own = {name_of(entry.subgraph.tensors[number]): number for number in computed}
    tensors = {layer_of(name): number for name, number in own.items()} | own | entry.outputs
    for name in outputs:
        if name not in tensors:
            near = difflib.get_close_matches(name, tensors, cutoff=0)
            raise UsageError(f"--outputs: {source.path} computes no tensor '{name}'; the nearest: {', '.join(near)}")
    try:
        importer = Importer(source, entry, {name: tensors[name] for name in outputs})
        specs = _specs(source, entry, sizes, importer.needed_inputs)
        return Model(source.path.stem, specs, importer.graph({name: spec.shape for name, spec in specs.items()}))
    except UnsupportedError as error:
        raise UnsupportedError(f"cannot import {source.path} as far as {', '.join(outputs)}: {error}") from None


def _describe(source: TfliteFile, entry: EntryPoint) -> ModelFile:
    counts = _weight_counts(source)
    precision = next((_PRECISIONS[dtype] for dtype, _ in counts.most_common() if dtype in _PRECISIONS), "f32")
    if precision == "int8" and _quantises_on_the_fly(source, entry.subgraph):
        precision = "int8-dynamic"
    if precision == "f16" and not _allows_half_arithmetic(source):
        precision = "f32"  # the weights are widened once, at setup
    kinds = set(map(source.kind, source.operators))
    has_variables = any(tensor.isVariable for graph in source.model.subgraphs for tensor in graph.tensors or ())
    return ModelFile(
        "tflite",
        (source.path,),
        precision,
        entry.signature,
        counts.total(),
        declared_ends(_roles(source, entry.subgraph), entry.outputs),
        random=not kinds.isdisjoint(_RANDOM),
        stateful=has_variables or "ASSIGN_VARIABLE" in kinds,
    )


def _allows_half_arithmetic(source: TfliteFile) -> bool:
    """XNNPACK needs leave for FP16 sums too, which TensorFlow's converter does not give unless it is asked."""
    inference, _, sums = notes_of(source).get(b"reduced_precision_support", b"").partition(b"acc")
    return b"fp16" in inference and sums == b"fp16"


def _quantises_on_the_fly(source: TfliteFile, subgraph: Any) -> bool:
    """Whether every layer that has quantised weights reads floats."""
    layers = [op for op in subgraph.operators or () if source.kind(op) in _WEIGHTED]
    read = [subgraph.tensors[op.inputs[0]] for op in layers if is_quantised(subgraph.tensors[op.inputs[1]])]
    return bool(read) and not any(map(is_quantised, read))


def _refuse_custom_operators(source: TfliteFile, entry: EntryPoint) -> None:
    custom = {source.kind(operator) for operator in source.operators if source.is_custom(operator)}
    names = sorted(custom - SHIPPED_CUSTOM_OPERATORS)
    flex = [name for name in names if name.startswith("Flex")]
    kinds = {"TensorFlow (Flex)": flex, "custom": [name for name in names if name not in flex]}
    if names:
        needs = " and ".join(f"the {kind} operator(s) {', '.join(found)}" for kind, found in kinds.items() if found)
        _, cut = Importer(source, entry, entry.outputs).unknown_operators()
        remedy = f"convert it with built-in operators only{cut}"
        raise UnsupportedError(f"{source.path} needs {needs}, which LiteRT lacks: {remedy}")


def _specs(source: TfliteFile, entry: EntryPoint, sizes: Sizes, names: Iterable[str]) -> dict[str, InputSpec]:
    tensors = {name: entry.subgraph.tensors[entry.inputs[name]] for name in names}
    shapes = sizes.settle({name: _dimensions(tensor) for name, tensor in tensors.items()}, source.path)
    seeds = {name: INPUT_SEED + place for place, name in enumerate(entry.inputs)}
    return {name: _spec(source.path, name, tensor, shapes[name], seeds[name]) for name, tensor in tensors.items()}


def _dimensions(tensor: Any) -> list[Dimension]:
    return [None if n < 0 else n for n in listed(tensor.shapeSignature) or listed(tensor.shape)]


def _spec(path: Path, name: str, tensor: Any, shape: Shape, seed: int) -> InputSpec:
    dtype = dtype_of(tensor)
    if dtype not in NUMBERS:
        raise UnsupportedError(f"input '{name}' of {path} takes {dtype}; armbench gives only real numbers and booleans")
    channels_last = has_channels_last(shape, usually=True)
    if not is_quantised(tensor):
        return InputSpec(shape, dtype, channels_last)
    zero_point = (listed(tensor.quantization.zeroPoint) or [0])[0]
    grid = Grid(dtype, float(tensor.quantization.scale[0]), zero_point)
    if not all(abs(limit) <= np.finfo(np.float32).max.item() for limit in grid.limits):
        raise UsageError(f"cannot read {path}: input '{name}' has a scale of {grid.scale:g}")
    return InputSpec(shape, "float32", channels_last, default=_on_grid(grid, seed), grid=grid)


def _on_grid(grid: Grid, seed: int) -> Callable[[InputSpec], np.ndarray]:
    """Reals that quantise exactly, over the grid's whole range."""

    def values(spec: InputSpec) -> np.ndarray:
        limits, random = np.iinfo(grid.dtype), np.random.default_rng(seed)
        if len(spec.shape) == 4 and limits.bits == 8:
            steps = made_up_pictures(spec, random).astype(int) + limits.min
            steps = steps if spec.channels_last else steps.transpose(TO_NCHW)
        else:
            steps = random.integers(limits.min, limits.max, spec.shape, grid.dtype, endpoint=True)
        return np.asarray((steps - np.float64(grid.zero_point)) * grid.scale, np.float32, order="C")

    return values


def _weight_counts(source: TfliteFile) -> Counter[str]:
    """Stored values by type, each buffer once. Integers that are not quantised are shapes and indices."""
    weights = {}
    for subgraph in source.model.subgraphs:
        for tensor in subgraph.tensors or ():
            dtype = dtype_of(tensor)
            if len(source.stored_bytes(tensor)) and ("float" in dtype or is_quantised(tensor)):
                weights[tensor.buffer] = dtype, math.prod(listed(tensor.shape))
    counts: Counter[str] = Counter()
    for dtype, size in weights.values():
        counts[dtype] += size
    return counts


def _roles(source: TfliteFile, subgraph: Any) -> Iterator[Operator]:
    for operator in subgraph.operators or ():
        kind, inputs, outputs = source.kind(operator), listed(operator.inputs), listed(operator.outputs)
        steps = [subgraph.tensors[n].quantization.scale[0] for n in outputs if is_quantised(subgraph.tensors[n])]
        yield Operator(_ROLES.get(kind, "values"), inputs, outputs, float(max(steps, default=0)))
        if kind == SSD_DECODER:
            yield Operator("count", inputs, outputs[3:])
