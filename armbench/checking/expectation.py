"""The answer that a run should give, from a source that is independent of the runtime."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from armbench.checking import check
from armbench.formats import npy
from armbench.formats.artifact import own_file
from armbench.formats.registry import format_of
from armbench.graph import reference
from armbench.graph.graph import Graph, ends_in_softmax
from armbench.graph.model import Model, ModelFile
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import optimise
from armbench.machines.machine import Machine
from armbench.options import MachineOptions
from armbench.results.identity import REFERENCE, Identity
from armbench.results.record import Check, Config
from armbench.runtimes import registry
from armbench.runtimes.instance import Instance
from armbench.runtimes.runtime import Runtime
from armbench.support import cache, progress
from armbench.support.errors import ArmbenchError
from armbench.support.packages import versions
from armbench.worker.messages import Settings

INT8_TOLERANCES = (0.02, 0.5)  # a channel that is lost altogether has an error of 1
INT8_ALLOWANCE = 5  # times the simulated error: real ranges are wider than one input's


@dataclass(frozen=True)
class Expectation:
    """`outputs` is None when no reference could run the model, and `source` then says why."""

    outputs: Arrays | None
    source: str
    softmax: frozenset[str]
    criterion: check.Criterion
    runtime: str | None = None  # whose plain kernels gave the outputs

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
        if verdict.passed and config.runtime == self.runtime and not config.delegated_share:
            verdict.passed, verdict.detail = None, "LiteRT's own kernels ran it, and they are also the only reference"
        return verdict


def expect(model: Model, inputs: Arrays, type: str, identity: Identity) -> Expectation:
    criterion = criterion_for(type)
    if graph := model.graph:
        softmax = frozenset(name for name, node in graph.outputs.items() if ends_in_softmax(node))
        outputs = _cached(identity, {"reference": "numpy"}, lambda: reference.evaluate(graph, inputs))
        if type == "int8":
            rounded = _cached(identity, {"reference": "int8"}, lambda: _with_int8_rounding(graph, inputs))
            noise, _ = check.worst_error(rounded, outputs, softmax, criterion)
            criterion = replace(criterion, tolerance=float(np.clip(INT8_ALLOWANCE * noise, *INT8_TOLERANCES)))
        return Expectation(outputs, "numpy", softmax, criterion)
    file = model.file
    assert file
    if file.type == "int8":
        criterion = replace(criterion, probability_floor=check.INT8_PROBABILITY_FLOOR)
    plain = next((r for r in registry.runtimes() if r.format.name == file.format and r.has_reference_kernels), None)
    source = f"{plain.name if plain else file.format}-reference"

    def evaluate() -> Arrays:
        if plain:
            return _on_reference_kernels(plain, file, inputs)
        return format_of(file.paths[0]).evaluate(file.paths[0], inputs) or {}

    try:
        outputs = _cached(identity, versions(list(plain.packages) if plain else [file.format]), evaluate)
    except ArmbenchError as error:
        return Expectation(None, f"{source} cannot run it: {error}", file.ends_in_softmax, criterion)
    return Expectation(outputs, source, file.ends_in_softmax, criterion, plain.name if plain else None)


def _on_reference_kernels(runtime: Runtime, file: ModelFile, inputs: Arrays) -> Arrays:
    """On this machine, and in a worker, since a bad file can crash them."""
    artifact, settings = own_file(file), Settings(options=dict(runtime.plain_kernels[0]))
    with Machine(MachineOptions()) as machine:
        instance = Instance(machine, runtime, machine.allowed_cpus)
        return instance.load(artifact, machine.place(artifact.files), settings, inputs).run_first().first_outputs


def criterion_for(type: str) -> check.Criterion:
    return {"f32": check.F32, "f16": check.F16}.get(type, check.INT8)


def _cached(identity: Identity, code: dict[str, str], evaluate: Callable[[], Arrays]) -> Arrays:
    def make(folder: Path) -> list[Path]:
        with progress.task("Working out the reference answer"):
            npy.write_arrays(evaluate(), folder / "outputs.npz")
        return [folder / "outputs.npz"]

    (path,) = cache.cached(identity.adding(code=code).key(REFERENCE), make)
    return npy.read_archive(path)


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
