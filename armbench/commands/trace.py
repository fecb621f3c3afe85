"""`trace`: each layer's values on the runtime, beside the reference's."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from armbench.checking import check
from armbench.checking.expectation import INT8_TOLERANCES, criterion_for, ends_in_softmax
from armbench.graph import ops, reference
from armbench.graph.graph import Graph, Node
from armbench.graph.rewrite import optimise, without_traces
from armbench.measure.job import Job, Source
from armbench.options import Options
from armbench.results.record import Config, Notice, Record
from armbench.support import progress
from armbench.support.errors import UnsupportedError


class TracedLayer(Record, kw_only=True):
    """The values are those after the layers in `merged`, which the runtime computes together with this one."""

    name: str
    merged: list[str]
    shape: list[int]
    min: float | None
    max: float | None
    max_error: float | None
    passed: bool


class TraceReport(Record, kw_only=True):
    status: Literal["ok", "wrong"]
    config: Config
    tolerance: float
    first_wrong: str | None
    layers: list[TracedLayer]
    warnings: list[Notice]


def trace(model: Source, **options: Any) -> TraceReport:
    """Do what `armbench trace` does. The keywords are its options."""
    job = Job(model, Options(**options))
    if not (graph := job.model.graph):
        raise UnsupportedError(
            f"trace needs the layers of {job.name}, which cannot be imported: {job.model.import_problem}"
        )
    # The rewritten graph is probed, so that what runs is what `run` runs, faults of the rewrites included.
    rewritten = optimise(without_traces(graph))
    probes = {layer: node for layer, node in _ends_of_layers(rewritten).items() if node.layers[-1] == layer}
    with job.closing, progress.task(f"Tracing {job.model.name}"):
        instance = job.start(replace(rewritten, outputs={f"{layer}:traced": node for layer, node in probes.items()}))
        job.describe(instance)
    config = job.result.config
    criterion = check.adapted(criterion_for(job.backend.type), config)
    if criterion == check.INT8:
        criterion = replace(criterion, tolerance=INT8_TOLERANCES[1])
    ends, layers = _ends_of_layers(graph), []
    final_softmax = [node for node in graph.outputs.values() if ends_in_softmax(node)]
    for node, wanted in reference.values(graph, job.inputs):
        if node.name in probes and ends.get(node.name) is node:
            got = instance.first_outputs[f"{node.name}:traced"].reshape(wanted.shape)
            error, _ = check.worst_error({"": got}, {"": wanted}, [""] * (node in final_softmax), criterion)
            name, *merged = probes[node.name].layers
            low, high, max_error = (
                x if math.isfinite(x) else None for x in (float(np.min(got)), float(np.max(got)), error)
            )
            passed = error <= criterion.tolerance
            layers.append(
                TracedLayer(
                    name=name,
                    merged=merged,
                    shape=list(got.shape),
                    min=low,
                    max=high,
                    max_error=max_error,
                    passed=passed,
                )
            )
    first_wrong = next((layer.name for layer in layers if not layer.passed), None)
    return TraceReport(
        status="wrong" if first_wrong else "ok",
        config=config,
        tolerance=criterion.tolerance,
        first_wrong=first_wrong,
        layers=layers,
        warnings=job.result.warnings,
    )


def _ends_of_layers(graph: Graph) -> dict[str, Node]:
    computed = [node for node in graph.nodes if not isinstance(node.op, ops.Input | ops.Constant)]
    return {layer: node for node in computed for layer in node.layers}
