"""`eval`: a model's quality over a dataset."""

from __future__ import annotations

from typing import Any

from armbench.commands.stored import read_result
from armbench.loading.models import Source
from armbench.measure import minimums
from armbench.measure.recording import Recording
from armbench.measure.samples import Samples
from armbench.measure.scoring import score
from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.results import store
from armbench.results.record import Notice, Result
from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.log import takes_verbose
from armbench.tasks.intervals import losses
from armbench.tasks.registry import metric_named


@takes_verbose
def evaluate(
    model: Source,
    dataset: PathLike,
    *,
    limit: int | None = None,
    label_offset: int | None = None,
    reference: PathLike | None = None,
    baseline: Result | PathLike | None = None,
    **options: Any,
) -> Result:
    """Do what `armbench eval` does, and return the result. The keywords are its options.

    With `min`, the result's `gate` says whether it was met.
    """
    least = minimums.parse(options.get("min"))
    options["min"] = goals = minimums.goals_among(least, options.get("keep_float"))
    labels = options.pop("labels", None)
    subject = load_subject(model, Options(**options))
    limits = [word for name in least if name not in goals for word in ("--min", f"{name}={least[name]}")]
    samples = Samples.open(dataset, limit, label_offset, labels, least, reference)
    samples.check(subject)
    earlier = None if baseline is None else _comparable(baseline, samples.content_hash(subject))
    store.make_ready(subject.options.results)
    with Recording(subject, "eval", [*samples.words(), *limits]) as recording:
        recording.prepare(samples.identity(subject))
        score(recording, samples)
        if earlier:
            _pair(recording, earlier)
        if least:
            _judge(recording, least)
    return recording.save()


def _comparable(baseline: Result | PathLike, samples_hash: str) -> Result:
    result, name = (baseline, "the baseline") if isinstance(baseline, Result) else (read_result(baseline), baseline)
    if not (result.accuracy and result.accuracy.redrawn):
        raise UsageError(f"{name} holds no scores that can be paired", "Give the result of a new `armbench eval`")
    if result.accuracy.redrawn.samples != samples_hash:
        raise UsageError(f"{name} was scored on other samples or labels", f"It came from: {result.command}")
    return result


def _pair(recording: Recording, baseline: Result) -> None:
    accuracy = recording.result.accuracy
    assert accuracy and baseline.accuracy
    accuracy.baseline, accuracy.loss = baseline.command, losses(baseline.accuracy, accuracy, metric_named)
    if not accuracy.loss:
        message = "The baseline has no metric that can be paired with these."
        recording.warn(Notice("no-loss", message, "Score it again, with the same --task."))


def _judge(recording: Recording, least: minimums.Minimums) -> None:
    """The measurement is sound either way, so its status stays as it is."""
    result = recording.result
    miss = minimums.miss(least, result.accuracy)
    result.gate = "failed" if miss else "passed"
    if miss:
        can_mix = recording.subject.calibration and not recording.options.keep_float
        remedy = "Try --keep-float auto." if can_mix else "Check the preprocessing, or try another --type."
        recording.warn(Notice("below-limit", f"The limit is not met: {miss}.", remedy))
    else:
        recording.warn(*minimums.doubts(least, result.accuracy))
