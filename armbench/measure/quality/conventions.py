"""Refuses to calibrate on or score pictures whose preprocessing is not known, and says what it might be."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from armbench.loading.models import with_preprocessing
from armbench.measure.quality.original import Original, open_original
from armbench.measure.quality.samples import Samples
from armbench.measure.subject import Subject
from armbench.options import PictureOptions
from armbench.pipeline.inputs import picture_shape
from armbench.support import progress
from armbench.support.errors import ArmbenchError, UsageError
from armbench.support.stopwatch import Stopwatch
from armbench.tasks.registry import metric_named

TRIED_SAMPLES = 200

_FOR_ANY_PICTURE = {
    "0 to 1": {"scale": "1/255"},
    "-1 to 1": {"scale": "1/127.5", "mean": "1"},
    "0 to 255": {"scale": "1"},
}
_FOR_COLOUR = {
    "ImageNet's, as in PyTorch": {"scale": "1/255", "mean": "0.485,0.456,0.406", "std": "0.229,0.224,0.225"},
    "ImageNet's, as in Caffe": {"bgr": "", "mean": "104,117,123"},
}


def refuse_guessed_preprocessing(subject: Subject, samples: Samples | None = None) -> None:
    """Of the `samples` that are to be scored, and of those that are to be calibrated on."""
    if subject.knows_preprocessing:
        return
    if samples and samples.dataset_for(subject).holds_pictures:
        raise _refusal(subject, samples, "scored")
    if (path := subject.options.samples) and subject.calibrates_on_pictures:
        raise _refusal(subject, samples or Samples.open(path), "calibrated on")


def _refusal(subject: Subject, samples: Samples, use: str) -> UsageError:
    is_colour = (
        picture_shape(subject.model.first_input[1])[2] == 3 if len(subject.model.first_input[1].shape) == 4 else 0
    )
    conventions = _FOR_ANY_PICTURE | (_FOR_COLOUR if is_colour else {})
    scores: dict[str, tuple[float, str]] = {}
    with suppress(ArmbenchError):  # the list serves without them
        scores = _scores(
            subject, replace(samples, limit=min(samples.limit or TRIED_SAMPLES, TRIED_SAMPLES)), conventions
        )
    lines = []
    for name in sorted(conventions, key=lambda name: scores.get(name, (0, ""))[0]):
        flags = " ".join(f"--{flag} {value}".strip() for flag, value in conventions[name].items())
        lines.append(f"\n  {flags}  ({', '.join(filter(None, [name, scores.get(name, (0, ''))[1]]))})")
    order = ", of which the first scores best" if scores else ""
    problem = f"{subject.model.name} does not say how its pictures are preprocessed, so they cannot be {use}"
    return UsageError(
        problem, f"Give the flags that it was trained with. These are the usual ones{order}:{''.join(lines)}"
    )


def _scores(subject: Subject, samples: Samples, conventions: dict[str, dict[str, str]]) -> dict[str, tuple[float, str]]:
    """Each one's cost, and its score in words. There are none without labels."""
    if not samples.uses_labels(subject):
        return {}
    with progress.task("Trying the usual ways to preprocess"), open_original(subject, None) as original:
        return {name: _score(subject, samples, original, flags) for name, flags in conventions.items()}


def _score(subject: Subject, samples: Samples, original: Original, flags: dict[str, str]) -> tuple[float, str]:
    options = PictureOptions(**{flag: value or True for flag, value in flags.items()})  # type: ignore[arg-type]
    subject, chosen = replace(subject, model=with_preprocessing(subject.model, options)), samples.chosen(subject)
    scorer, left = subject.task.scorer(samples.dataset_for(subject), chosen, samples.labelling), len(chosen)
    for batches in samples.groups(subject, None, Stopwatch()):
        for outputs in original.instance.run_each(batches):
            scorer.add(outputs, min(subject.model.batch, left), Stopwatch())
            left -= subject.model.batch
    name, value = next(iter(scorer.accuracy().metrics.items()))
    metric = metric_named(name)
    return metric.cost(value), f"{metric.label} {metric.shown(value)}"
