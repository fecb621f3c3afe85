"""`eval`: top-1 and top-5 over a dataset, streamed through a worker."""

from __future__ import annotations

from typing import Any

from armbench.datasets.opening import open_dataset
from armbench.measure.job import Job, Source
from armbench.options import Options, parsed, values
from armbench.results import store
from armbench.results.record import Notice, Result
from armbench.support import progress
from armbench.support.files import PathLike
from armbench.tasks.classify.scoring import Scorer


def evaluate(
    model: Source, dataset: PathLike, *, limit: int | None = None, label_offset: int = 0, **options: Any
) -> Result:
    """Do what `armbench eval` does, and return the result. The keywords are its options."""
    return score(Job(model, Options(**options), "eval"), dataset, limit, label_offset)


def score(job: Job, path: PathLike, limit: int | None = None, label_offset: int = 0) -> Result:
    limit, label_offset = parsed("limit", values.whole(), limit), parsed("label_offset", values.whole(0), label_offset)
    dataset, scorer = open_dataset(path), Scorer(label_offset)
    words = ["--dataset", str(path), *["--limit", str(limit)] * bool(limit)]
    words += ["--label-offset", str(label_offset)] * bool(label_offset)
    job.result.command = job.anonymous(job.options.command("eval", job.name, *words))
    store.make_ready(job.options.results)
    name, spec = next(iter(job.model.inputs.items()))
    if job.result.model.weights == "synthetic":
        job.warn(
            Notice(
                "synthetic-weights", "The weights are synthetic, so accuracy is chance.", "Give real ones with --data."
            )
        )
    with job, progress.task(f"Scoring {job.model.name}", min(len(dataset), limit or len(dataset))) as update:
        job.prepare()
        instance, done = job.start(), 0
        for group in dataset.groups(spec, limit, ahead=bool(job.options.host)):
            answers = instance.run_each([{**job.inputs, name: samples} for samples, _ in group])
            for outputs, (_, labels) in zip(answers, group, strict=True):
                assert labels is not None
                scorer.add(next(iter(outputs.values())), labels)
                done += len(labels)
            update(done)
        job.result.accuracy = scorer.accuracy(job.anonymous(str(path)))
        job.describe(instance)
        job.judge([instance.first_outputs])
    store.save(job.result, job.options.results)
    return job.result
