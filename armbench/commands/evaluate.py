"""`eval`: a model's quality over a dataset."""

from __future__ import annotations

from typing import Any

from armbench.loading.models import Source
from armbench.measure.recording import Recording
from armbench.measure.scoring import Samples, score
from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.results import store
from armbench.results.record import Result
from armbench.support.files import PathLike
from armbench.support.log import takes_verbose


@takes_verbose
def evaluate(
    model: Source, dataset: PathLike, *, limit: int | None = None, label_offset: int = 0, **options: Any
) -> Result:
    """Do what `armbench eval` does, and return the result. The keywords are its options."""
    subject = load_subject(model, Options(**options))
    samples = Samples.open(dataset, limit, label_offset)
    store.make_ready(subject.options.results)
    with Recording(subject, "eval", samples.words()) as recording:
        recording.prepare(samples.identity(subject))
        score(recording, samples)
    return recording.save()
