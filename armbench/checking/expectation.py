"""The answer that a run should give, from a source that is independent of the runtime."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from armbench.checking import check
from armbench.formats import npy
from armbench.graph import ops, reference
from armbench.graph.graph import Graph, Node
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import optimise
from armbench.measure.artifacts import arrays_hash, own_file
from armbench.results.record import Check, Config
from armbench.runtimes.instance import run_on_reference_kernels
from armbench.support import cache, progress
from armbench.support.errors import ArmbenchError

LITERT_REFERENCE = "litert-reference"
INT8_TOLERANCES = (0.02, 0.5)  # a channel that is lost altogether has an error of 1
INT8_ALLOWANCE = 5  # times the simulated error: real ranges are wider than one input's


@dataclass(frozen=True)
class Expectation:
    """`outputs` is None when no reference could run the model, and `source` then says why."""

    outputs: Arrays | None
    source: str
    softmax: frozenset[str]
    criterion: check.Criterion

    def error(self, outputs: Arrays, config: Config) -> tuple[float, str, float]:
        """The worst error, its place, and the tolerance for it."""
        criterion = check.adapted(self.criterion, config)
        return *check.worst_error(outputs, self.outputs or {}, self.softmax, criterion), criterion.tolerance

    def judge(self, answers: list[Arrays], config: Config) -> Check:
        if self.outputs is None:
            return Check(detail=self.source)
        error, place, tolerance = max(self.error(outputs, config) for outputs in answers)
        verdict = Check(passed=error <= tolerance, reference=self.source, tolerance=tolerance, detail=place or None)
        verdict.max_error = error if math.isfinite(error) else None
        if (
            verdict.passed
            and self.source == LITERT_REFERENCE
            and config.runtime == "litert"
            and not config.delegated_share
        ):
            verdict.passed, verdict.detail = None, "LiteRT's own kernels ran it, and they are also the only reference"
        return verdict


def expect(model: Model, inputs: Arrays, type: str) -> Expectation:
    criterion = criterion_for(type)
    if graph := model.graph:
        softmax = frozenset(name for name, node in graph.outputs.items() if ends_in_softmax(node))
        key = (graph.structure_hash, graph.weights_hash, arrays_hash(inputs))
        outputs = _cached(("numpy", *key), lambda: reference.evaluate(graph, inputs))
        if type == "int8":
            rounded = _cached(("int8", *key), lambda: _with_int8_rounding(graph, inputs))
            noise, _ = check.worst_error(rounded, outputs, softmax, criterion)
            criterion = replace(criterion, tolerance=float(np.clip(INT8_ALLOWANCE * noise, *INT8_TOLERANCES)))
        return Expectation(outputs, "numpy", softmax, criterion)
    assert model.file
    artifact, softmax = own_file(model), model.file.ends_in_softmax
    if model.file.type == "int8":
        criterion = replace(criterion, probability_floor=check.INT8_PROBABILITY_FLOOR)
    source, evaluate = (LITERT_REFERENCE, lambda: run_on_reference_kernels(artifact, inputs))
    if model.file.format == "onnx":
        source, evaluate = "onnx-reference", lambda: _on_onnx_reference(artifact.path, inputs)
    try:
        return Expectation(
            _cached((source, artifact.hash, artifact.signature, arrays_hash(inputs)), evaluate),
            source,
            softmax,
            criterion,
        )
    except ArmbenchError as error:
        return Expectation(None, f"{source} cannot run it: {error}", softmax, criterion)


def criterion_for(type: str) -> check.Criterion:
    return {"f32": check.F32, "f16": check.F16}.get(type, check.INT8)


def ends_in_softmax(node: Node) -> bool:
    while isinstance(node.op, ops.Reshape | ops.Transpose | ops.Trace | ops.Dropout | ops.Slice):
        node = node.inputs[0]
    return isinstance(node.op, ops.Softmax)


def _cached(key: tuple[object, ...], evaluate: Callable[[], Arrays]) -> Arrays:
    def make(folder: Path) -> list[Path]:
        with progress.task("Working out the reference answer"):
            npy.write_arrays(evaluate(), folder / "outputs.npz")
        return [folder / "outputs.npz"]

    (path,) = cache.cached(key, make)
    return npy.read_archive(path)


def _on_onnx_reference(path: Path, inputs: Arrays) -> Arrays:
    from onnx import load
    from onnx.reference import ReferenceEvaluator

    try:
        with np.errstate(all="ignore"):
            evaluator = ReferenceEvaluator(load(path))
            outputs = evaluator.run(None, inputs)
    except Exception as error:  # it raises whatever NumPy does
        raise ArmbenchError(str(error).partition("\n")[0][:200]) from None
    if not all(isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf" for x in outputs):
        raise ArmbenchError("an output is not a tensor of numbers")
    return dict(zip(evaluator.output_names, map(np.asarray, outputs), strict=True))


def _with_int8_rounding(graph: Graph, inputs: Arrays) -> Arrays:
    """The outputs when weights and layers' values are rounded to 8 bits, which shows what int8 must cost this model."""
    graph = optimise(graph)
    values = {node: _rounded(inputs[name]) for name, node in graph.inputs.items()}
    for node in graph.nodes:
        if node.inputs:
            operands = [values[x] if x in values else _rounded_weights(reference.compute(x)) for x in node.inputs]
            value = reference.compute(node, *operands)
            values[node] = value if ends_in_softmax(node) else _rounded(value)
    return {name: values[node] if node in values else reference.compute(node) for name, node in graph.outputs.items()}


def _rounded(x: np.ndarray) -> np.ndarray:
    step = (x.max(initial=0) - x.min(initial=0)) / 255 or 1
    return np.round(x / step) * step


def _rounded_weights(x: np.ndarray) -> np.ndarray:
    """Each output channel has a scale of its own."""
    step = np.abs(x).max(tuple(range(1, x.ndim)), keepdims=True) / 127 + 1e-30
    return np.round(x / step) * step
