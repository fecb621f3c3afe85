"""`trace`: each layer's values on the runtime, beside the reference's."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from armbench.checking import rounding
from armbench.checking.rounding import Arithmetic
from armbench.checking.yardstick import Outcome, Yardstick
from armbench.graph import ops
from armbench.graph.graph import Graph, Node, ends_in_softmax
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import optimise, without_traces
from armbench.loading.models import Source
from armbench.measure.job import prepare, stored_as
from armbench.measure.mixed import Mixed, mixed, quantiser_for, refuse_idle_minimums
from armbench.measure.recording.draft import Draft
from armbench.measure.recording.input_notices import input_notices
from armbench.measure.subject import Subject, load_subject
from armbench.options import Options
from armbench.results.record import LayerCost, Result
from armbench.results.reports import TracedLayer, TraceReport
from armbench.runtimes.choosing import open_backend
from armbench.runtimes.runtime import Backend
from armbench.support import progress
from armbench.support.log import takes_verbose

_TRACED = ":traced"


@takes_verbose
def trace(model: Source, **options: Any) -> TraceReport:
    """Do what `armbench trace` does. The keywords are its options."""
    settings = Options(**options)
    refuse_idle_minimums(settings, "trace")
    subject = load_subject(model, settings)
    graph = subject.model.graph_for("trace")
    with open_backend(subject.model, subject.type, subject.options) as backend:
        mix, ranking = _int8_choices(subject, backend)
        # The rewritten graph is probed, so that what runs is what `run` runs, faults of the rewrites included.
        probed = _probed(mix.graph if mix else optimise(without_traces(graph)))
        outputs, result = _run_once(subject, probed, backend, mix)

    runtime = backend.runtime
    arithmetic = rounding.arithmetic_of(subject.model, subject.type, result.config, runtime.keeps_half_values)
    compared = list(_compared(subject, graph, probed, outputs, arithmetic))
    wrong = [(layer, tolerance) for layer, tolerance in compared if not layer.passed]
    return TraceReport(
        status="wrong" if wrong else "ok",
        config=result.config,
        tolerance=wrong[0][1] if wrong else max((tolerance for _, tolerance in compared), default=0),
        first_wrong=wrong[0][0].name if wrong else None,
        layers=[layer for layer, _ in compared],
        warnings=result.warnings,
        ranking=ranking,
        quantisation=mix.record if mix else None,
    )


def _int8_choices(subject: Subject, backend: Backend) -> tuple[Mixed | None, list[LayerCost]]:
    stored, features = stored_as(subject, backend), backend.machine.system.features
    mix = mixed(subject, *stored, features)
    return mix, quantiser_for(subject, *stored, features).ranking if subject.calibration else []


def _probed(graph: Graph) -> Graph:
    ends = {layer: node for layer, node in _ends_of_layers(graph).items() if node.layers[-1] == layer}
    return replace(graph, outputs={f"{layer}{_TRACED}": node for layer, node in ends.items()})


def _run_once(subject: Subject, probed: Graph, backend: Backend, mix: Mixed | None) -> tuple[Arrays, Result]:
    """The outputs, and a result that only says what ran."""
    subject = subject.with_graph(probed)
    draft, job = Draft(subject), prepare(subject, backend)
    draft.enter_backend(backend)
    draft.warn(*job.notices, *(mix.notices if mix else ()), *input_notices(subject))
    with progress.task(f"Tracing {subject.model.name}"):
        instance = job.start()
        draft.enter_versions(instance)
        draft.enter_what_ran(instance, backend)
    return instance.first_outputs, draft.result


def _compared(
    subject: Subject, graph: Graph, probed: Graph, outputs: Arrays, arithmetic: Arithmetic
) -> Iterator[tuple[TracedLayer, float]]:
    """Each layer in the model's own order, with its tolerance."""
    ends = {f"{layer}{_TRACED}": node for layer, node in _ends_of_layers(graph).items()}
    position = {node: index for index, node in enumerate(graph.nodes)}
    in_order = sorted(probed.outputs.keys() & ends.keys(), key=lambda name: (position[ends[name]], name))
    has_our_scales = bool(subject.calibration and probed.is_quantised)
    with progress.task("Working out each layer's values"):
        exact = rounding.exact(replace(graph, outputs={name: ends[name] for name in in_order}), subject.inputs)
        if has_our_scales:
            rounded = rounding.rounded(probed, subject.inputs, rounding.OWN_INT8)
        else:
            rounded = rounding.rounded(probed, subject.inputs, arithmetic, subject.calibration or ())

    stored_type = subject.model.file.type if subject.model.file else "f32"
    for name, wanted in exact.items():
        node = probed.outputs[name]
        is_probabilities = ends[name] in graph.outputs.values() and ends_in_softmax(ends[name])
        if has_our_scales and isinstance(node.op, ops.Quantize):  # a fitted range clips on purpose
            wanted = wanted.clip(*node.op.values(node.op.steps(np.array([-np.inf, np.inf]))))
        yardstick = Yardstick(
            arithmetic,
            [name] if is_probabilities else [],
            lowered=subject.type not in (stored_type, "f32"),
            fixed=subject.options.tolerance,
        )
        yardstick.calibrate([{name: draw[name].reshape(wanted.shape)} for draw in rounded], {name: wanted})
        got = outputs[name].reshape(wanted.shape)
        outcome = yardstick.compare({name: got}, {name: wanted})
        yield _layer(node, got, outcome), outcome.tolerance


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
