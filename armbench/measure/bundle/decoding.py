"""What a bundle needs in order to answer for a picture, or why it cannot."""

from __future__ import annotations

from armbench.graph.reference import Arrays
from armbench.measure.quality.samples import Samples
from armbench.measure.subject import Subject
from armbench.results.manifest import Decoding
from armbench.support.classes import Names
from armbench.support.errors import UnsupportedError
from armbench.tasks.registry import TASKS


def decoding_of(subject: Subject, outputs: Arrays, labels: str | None, samples: Samples | None) -> Decoding:
    """The classes' names are those of `labels`, or the model's own, or else the dataset's."""
    model, labels = subject.model, labels or subject.model.hints.labels
    (name, spec), *others = model.inputs.items()
    if subject.task.name not in TASKS:
        raise UnsupportedError("its task is your own .py file, which a bundle leaves out. Use start()")
    if len(spec.shape) != 4 or not all(other.default for _, other in others):
        raise UnsupportedError("its model does not take just a picture. Use start()")
    if not subject.knows_preprocessing:
        raise UnsupportedError("its preprocessing is not known. Sweep with --scale, --mean and --std")
    if not (task := subject.task.settled(outputs, labels)):
        raise UnsupportedError("what its outputs mean is not known. Sweep with --task, or use start()")
    names = task.names(labels)
    if not names.listed and samples and samples.uses_labels(subject):
        names = Names(task.names_in(samples.dataset_for(subject), outputs, samples.labelling))
    return Decoding(input=name, meaning=task.decoder.meaning, classes=task.class_names(outputs, names))
