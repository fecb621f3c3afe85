"""Streams a dataset through a worker, and scores the answers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from armbench.datasets.dataset import Dataset
from armbench.datasets.opening import open_dataset
from armbench.measure.input_notices import of_clipping, of_pictures
from armbench.measure.recording import Recording
from armbench.measure.subject import Subject
from armbench.options import parsed, values
from armbench.results.identity import Part
from armbench.results.record import Notice
from armbench.support import progress
from armbench.support.files import PathLike
from armbench.tasks.task import Labelling


@dataclass(frozen=True)
class Samples:
    """The first `limit` samples of a dataset."""

    path: str
    dataset: Dataset
    limit: int | None
    label_offset: int

    @classmethod
    def open(cls, path: PathLike, limit: object = None, label_offset: object = 0) -> Samples:
        first = parsed("limit", values.whole(), limit)
        offset = parsed("label_offset", values.whole(0), label_offset)
        return cls(str(path), open_dataset(path), first, offset)

    def __len__(self) -> int:
        return min(len(self.dataset), self.limit or len(self.dataset))

    def words(self) -> list[str]:
        words = ["--dataset", self.path]
        if self.limit:
            words += ["--limit", str(self.limit)]
        if self.label_offset:
            words += ["--label-offset", str(self.label_offset)]
        return words

    def identity(self, subject: Subject) -> Part:
        """A model file's own preprocessing is in no other part."""
        _, spec = subject.model.first_input
        own = spec.preprocessing and repr(replace(spec.preprocessing, mean_image=None))
        scoring = {"task": subject.task.name, "label_offset": self.label_offset, "preprocessing": own}
        return {"sha256": self._hash, "count": len(self), **scoring}

    @cached_property
    def _hash(self) -> str:
        return self.dataset.hash(self.limit)


def score(recording: Recording, samples: Samples) -> None:
    """Fill in a prepared recording."""
    subject = recording.subject
    if subject.info.weights == "synthetic":
        message = "The weights are synthetic, so accuracy is chance."
        recording.warn(Notice("synthetic-weights", message, "Give real ones with --data."))
    name, spec = subject.model.first_input
    if samples.dataset.holds_pictures:
        recording.warn(*of_pictures(subject))
    scorer = subject.task.scorer(samples.dataset, Labelling(offset=samples.label_offset))
    chosen = samples.dataset.chosen(samples.limit)
    with progress.task(f"Scoring {subject.model.name}", len(samples)) as update:
        instance, done = recording.start(), 0
        for group in samples.dataset.groups(spec, samples.limit, ahead=bool(subject.options.host)):
            if not done:
                recording.warn(*of_clipping(subject, name, group[0][0]))
            answers = instance.run_each([{**subject.inputs, name: batch} for batch, _ in group])
            for outputs, (_, truths) in zip(answers, group, strict=True):
                assert truths is not None
                scorer.add(outputs, chosen[done : done + len(truths)])
                done += len(truths)
            update(done)
    recording.result.accuracy = scorer.accuracy()
    recording.result.accuracy.dataset = recording.anonymous(samples.path)
    recording.describe(instance)
    recording.judge([instance.first_outputs])
