"""`trace`: each layer's values on the runtime, beside the reference's."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from armbench.checking import check
from armbench.checking.expectation import INT8_TOLERANCES, criterion_for
from armbench.graph import ops, reference
from armbench.graph.graph import Graph, Node, ends_in_softmax
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import optimise, without_traces
from armbench.loading.models import Source
from armbench.measure.job import open_job
from armbench.measure.recording import Recording
from armbench.measure.subject import Subject, load_subject
from armbench.options import Options
from armbench.results.record import Result
from armbench.results.reports import TracedLayer, TraceReport
from armbench.support import progress
from armbench.support.errors import UnsupportedError
from armbench.support.log import takes_verbose


@takes_verbose
def trace(model: Source, **options: Any) -> TraceReport:
    """Do what `armbench trace` does. The keywords are its options."""
    subject = load_subject(model, Options(**options))
    graph = subject.model.graph
    if not graph:
        problem = subject.model.import_problem
        raise UnsupportedError(f"trace needs the layers of {subject.name}, which cannot be imported: {problem}")
    # The rewritten graph is probed, so that what runs is what `run` runs, faults of the rewrites included.
    rewritten = optimise(without_traces(graph))
    probes = {layer: node for layer, node in _ends_of_layers(rewritten).items() if node.layers[-1] == layer}
    probed = replace(rewritten, outputs={f"{layer}:traced": node for layer, node in probes.items()})
    outputs, result = _run_once(subject.with_graph(probed))

    criterion = check.adapted(criterion_for(subject.type), result.config)
    if criterion == check.INT8:
        criterion = replace(criterion, tolerance=INT8_TOLERANCES[1])
    ends, layers = _ends_of_layers(graph), []
    final_softmax = [node for node in graph.outputs.values() if ends_in_softmax(node)]
    for node, wanted in reference.values(graph, subject.inputs):
        if node.name in probes and ends.get(node.name) is node:
            got = outputs[f"{node.name}:traced"].reshape(wanted.shape)
            error, _ = check.worst_error({"": got}, {"": wanted}, [""] if node in final_softmax else [], criterion)
            layers.append(_layer(probes[node.name], got, error, criterion.tolerance))
    first_wrong = next((layer.name for layer in layers if not layer.passed), None)
    return TraceReport(
        status="wrong" if first_wrong else "ok",
        config=result.config,
        tolerance=criterion.tolerance,
        first_wrong=first_wrong,
        layers=layers,
        warnings=result.warnings,
    )


def _run_once(subject: Subject) -> tuple[Arrays, Result]:
    """The outputs, and a result that only says what ran."""
    recording = Recording(subject)
    with open_job(subject) as job, progress.task(f"Tracing {subject.model.name}"):
        recording.note_backend(job.backend)
        recording.warn(*job.notices)
        instance = job.start()
        recording.note_versions(instance)
        recording.describe(instance)
    return instance.first_outputs, recording.result


def _layer(node: Node, values: np.ndarray, error: float, tolerance: float) -> TracedLayer:
    name, *merged = node.layers
    return TracedLayer(
        name=name,
        merged=merged,
        shape=list(values.shape),
        min=_finite(values.min()),
        max=_finite(values.max()),
        max_error=_finite(error),
        passed=error <= tolerance,
    )


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _ends_of_layers(graph: Graph) -> dict[str, Node]:
    computed = [node for node in graph.nodes if not isinstance(node.op, ops.Input | ops.Constant)]
    return {layer: node for node in computed for layer in node.layers}
