"""`eval`: a model's quality over a dataset."""

from __future__ import annotations

from functools import partial
from typing import Any

from armbench.commands.limiting import goals_for_search, max_loss_for
from armbench.commands.stored import read_result
from armbench.loading.language import is_language_model
from armbench.loading.models import Source
from armbench.measure.quality.conventions import refuse_guessed_preprocessing
from armbench.measure.quality.kinds import open_samples, score_on
from armbench.measure.recording import record_and_store
from armbench.measure.recording.draft import Draft
from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.ranking.limits import apply_gate, parse_limits
from armbench.results.record import Result
from armbench.results.warnings import warning
from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.log import takes_verbose
from armbench.tasks.intervals import losses
from armbench.tasks.registry import metric_named


@takes_verbose
def evaluate(
    model: Source,
    dataset: PathLike | None = None,
    *,
    limit: int | None = None,
    label_offset: int | None = None,
    reference: PathLike | None = None,
    baseline: Result | PathLike | None = None,
    max: Any = None,
    **options: Any,
) -> Result:
    """Do what `armbench eval` does, and return the result. The keywords are its options.

    The result's `gate` says whether `min` and `max` were met, and fails if a lower precision lost too much.
    Only a language model can do without a `dataset`.
    """
    limits = parse_limits({}, options.get("min"), max)
    if timed := [limit.name for limit in limits if not limit.is_metric]:
        raise UsageError(f"`eval` does not measure {timed[0]}", "`run` and `sweep` take a limit on that")
    labels, options["min"] = options.pop("labels", None), goals_for_search(limits, options)
    settings = Options(**options | {"max_loss": max_loss_for(limits, options.get("max_loss"))})
    of_datasets = {"label_offset": label_offset, "labels": labels, "set_aside": settings.set_aside}
    wanted = [one.name for one in limits]
    if not (samples := open_samples(is_language_model(model), dataset, limit, wanted, reference, **of_datasets)):
        raise UsageError("`eval` needs samples to score", "Give them with --dataset")
    subject = load_subject(model, settings, scored=samples)
    samples.check(subject)
    refuse_guessed_preprocessing(subject, samples)
    subject = samples.feeding(subject)
    earlier = None if baseline is None else _comparable(baseline, samples.content_hash(subject))
    gates = [word for one in limits if one.name not in subject.options.min for word in one.words]
    draft = Draft(subject, "eval", [*samples.words(subject), *gates], samples.identity(subject))
    gate = partial(apply_gate, limits, remedy="Check the preprocessing, or try another --type.")
    return record_and_store(draft, partial(score_on, samples=samples), partial(_pair, earlier), gate)


def _comparable(baseline: Result | PathLike, samples_hash: str) -> Result:
    result, name = (baseline, "the baseline") if isinstance(baseline, Result) else (read_result(baseline), baseline)
    if not (result.accuracy and result.accuracy.redrawn):
        raise UsageError(f"{name} holds no scores that can be paired", "Give the result of a new `armbench eval`")
    if result.accuracy.redrawn.samples != samples_hash:
        raise UsageError(f"{name} was scored on other samples or labels", f"It came from: {result.command}")
    return result


def _pair(baseline: Result | None, result: Result) -> None:
    if not (baseline and baseline.accuracy and (accuracy := result.accuracy)):
        return
    accuracy.baseline, accuracy.loss = baseline.command, losses(baseline.accuracy, accuracy, metric_named)
    if not accuracy.loss:
        result.warnings.append(warning("no-loss", "The baseline has no metric that can be paired with these."))
