"""`trace`: each layer's values on the runtime, beside the reference's for the same inputs."""

from __future__ import annotations

import math
from typing import Any

from armbench.checking.layers import Layer
from armbench.loading.models import Source
from armbench.measure.job import prepare, stored_as
from armbench.measure.mixed import quantiser_for, refuse_idle_minimums
from armbench.measure.probing import Probing
from armbench.measure.quality.conventions import refuse_guessed_preprocessing
from armbench.measure.recording.draft import Draft
from armbench.measure.recording.input_notices import input_notices
from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.results.reports import TracedLayer, TraceReport
from armbench.runtimes.choosing import open_backend
from armbench.support import progress
from armbench.support.errors import UnsupportedError
from armbench.support.log import takes_verbose


@takes_verbose
def trace(model: Source, **options: Any) -> TraceReport:
    """Do what `armbench trace` does. The keywords are its options."""
    settings = Options(**options)
    refuse_idle_minimums(settings, "trace")
    subject = load_subject(model, settings)
    subject.model.graph_for("trace")
    refuse_guessed_preprocessing(subject)
    draft = Draft(subject)
    with open_backend(subject.model, subject.type, subject.options) as backend:
        job = prepare(subject, backend)
        if not job.shows_scales:
            raise UnsupportedError("trace cannot read the scales of this int8 file", "Leave out --quantiser")
        stored, features = stored_as(subject, backend), backend.machine.system.features
        ranking = quantiser_for(subject, *stored, features).ranking if subject.calibration else []
        draft.enter_backend(backend)
        draft.warn(*job.notices, *input_notices(subject))
        probing = Probing(job)
        with progress.task(f"Tracing {subject.model.name}"), probing.job.start() as instance:
            draft.enter_versions(instance)
            draft.enter_what_ran(instance, backend)
    layers = probing.layers(subject.inputs, instance.first_outputs, job.arithmetic(draft.result.config))
    wrong = [layer for layer in layers if layer.outcome.differs]
    return TraceReport(
        status="wrong" if wrong else "ok",
        config=draft.result.config,
        tolerance=max((layer.outcome.tolerance for layer in wrong[:1] or layers), default=0),
        first_wrong=wrong[0].names[0] if wrong else None,
        layers=list(map(_traced, layers)),
        warnings=draft.result.warnings,
        ranking=ranking,
        quantisation=job.mixed.record,
    )


def _traced(layer: Layer) -> TracedLayer:
    name, *merged = layer.names
    return TracedLayer(
        name=name,
        merged=merged,
        shape=list(layer.values.shape),
        min=_finite(layer.values.min()),
        max=_finite(layer.values.max()),
        max_error=_finite(layer.outcome.error),
        passed=not layer.outcome.differs,
    )


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
