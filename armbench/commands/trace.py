"""`trace`: each layer's values on the runtime, beside the reference's."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from armbench.checking import rounding
from armbench.checking.yardstick import Outcome, Yardstick
from armbench.graph import ops
from armbench.graph.graph import Graph, Node, ends_in_softmax
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import optimise, without_traces
from armbench.loading.models import Source
from armbench.measure.input_notices import input_notices
from armbench.measure.job import open_job
from armbench.measure.recording import Recording
from armbench.measure.subject import Subject, load_subject
from armbench.options import Options
from armbench.results.record import Result
from armbench.results.reports import TracedLayer, TraceReport
from armbench.runtimes import registry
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
    runtime = registry.named(str(result.config.runtime))

    arithmetic = rounding.arithmetic_of(subject.model, subject.type, result.config, runtime.keeps_half_values)
    ends = _ends_of_layers(graph)
    position = {node: index for index, node in enumerate(graph.nodes)}
    in_order = sorted(probes.keys() & ends.keys(), key=lambda layer: (position[ends[layer]], layer))
    written = replace(graph, outputs={f"{layer}:traced": ends[layer] for layer in in_order})
    with progress.task("Working out each layer's values"):
        exact = rounding.exact(written, subject.inputs)
        rounded = rounding.rounded(probed, subject.inputs, arithmetic, subject.calibration or ())

    layers, tolerances = [], []
    stored_type = subject.model.file.type if subject.model.file else "f32"
    for layer, (name, wanted) in zip(in_order, exact.items(), strict=True):
        is_probabilities = ends[layer] in graph.outputs.values() and ends_in_softmax(ends[layer])
        yardstick = Yardstick(
            arithmetic,
            [name] if is_probabilities else [],
            lowered=subject.type not in (stored_type, "f32"),
            fixed=subject.options.tolerance,
        )
        yardstick.calibrate([{name: draw[name].reshape(wanted.shape)} for draw in rounded], {name: wanted})
        got = outputs[name].reshape(wanted.shape)
        outcome = yardstick.compare({name: got}, {name: wanted})
        layers.append(_layer(probes[layer], got, outcome))
        tolerances.append(outcome.tolerance)
    wrong = [index for index, layer in enumerate(layers) if not layer.passed]
    return TraceReport(
        status="wrong" if wrong else "ok",
        config=result.config,
        tolerance=tolerances[wrong[0]] if wrong else max(tolerances, default=0),
        first_wrong=layers[wrong[0]].name if wrong else None,
        layers=layers,
        warnings=result.warnings,
    )


def _run_once(subject: Subject) -> tuple[Arrays, Result]:
    """The outputs, and a result that only says what ran."""
    recording = Recording(subject)
    with open_job(subject) as job, progress.task(f"Tracing {subject.model.name}"):
        recording.note_backend(job.backend)
        recording.warn(*job.notices, *input_notices(subject))
        instance = job.start()
        recording.note_versions(instance)
        recording.describe(instance)
    return instance.first_outputs, recording.result


def _layer(node: Node, values: np.ndarray, outcome: Outcome) -> TracedLayer:
    name, *merged = node.layers
    return TracedLayer(
        name=name,
        merged=merged,
        shape=list(values.shape),
        min=_finite(values.min()),
        max=_finite(values.max()),
        max_error=_finite(outcome.error),
        passed=not outcome.differs,
    )


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _ends_of_layers(graph: Graph) -> dict[str, Node]:
    computed = [node for node in graph.nodes if not isinstance(node.op, ops.Input | ops.Constant)]
    return {layer: node for node in computed for layer in node.layers}
