"""Whether two candidates of a comparison give the same answer to the same input."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

from armbench.formats import npy
from armbench.formats.artifact import PACKED_TYPES
from armbench.measure.job import open_job
from armbench.measure.quality.original import as_inputs_of
from armbench.measure.recording import record, run_once
from armbench.measure.recording.draft import Draft
from armbench.measure.subject import Subject
from armbench.results.record import Check
from armbench.support.errors import UsageError

_FINEST_FIRST = ("f32", "f16", "int8-dynamic", "int8", *PACKED_TYPES)


def refuse_unlike_inputs(first: Subject, later: Subject) -> None:
    if (wanted := _channels_first(first)) != (other := _channels_first(later)):
        problem = f"--same-answers needs models that take the same inputs, but {first.name} takes {wanted}"
        raise UsageError(f"{problem}, and {later.name} {other}")


def same_answers(first: Subject, later: Subject) -> Check:
    """The cruder of the two is checked, on its own input and by its own tolerance, against the finer one's answer."""
    finer, cruder = sorted((first, later), key=lambda subject: _FINEST_FIRST.index(subject.type))
    with open_job(replace(finer, inputs=as_inputs_of(finer.model, cruder.model, cruder.inputs))) as job:
        answer = job.start().first_outputs
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "answer.npz"))
        npy.write_arrays(answer, path)
        options = replace(cruder.options, input=path, image=None, expect=path, no_check=False)  # the inputs are loaded
        result = record(Draft(replace(cruder, options=options, given=frozenset())), run_once)
    return result.check or Check(detail=result.error)


def _channels_first(subject: Subject) -> list[tuple[int, ...]]:
    specs = subject.model.inputs.values()
    return [(s.shape[0], s.shape[3], *s.shape[1:3]) if s.channels_last else tuple(s.shape) for s in specs]
