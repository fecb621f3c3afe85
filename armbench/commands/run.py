"""`run`: time one model in fresh processes, check its answer, and store the result."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from armbench.commands.limiting import goals_for_search, not_measured, workload_of
from armbench.formats import npy
from armbench.loading.language import is_language_model
from armbench.loading.models import Source
from armbench.measure.feeding.starting import whole_sound
from armbench.measure.recording import Recording, record_and_store
from armbench.measure.recording.draft import Draft
from armbench.measure.subject import Subject, load_subject
from armbench.measure.timing.alone import measure_alone
from armbench.options import Options
from armbench.pipeline.pictures import picture_size
from armbench.ranking.limits import Limit, apply_gate, parse_limits
from armbench.results import timer_file
from armbench.results.record import Result
from armbench.results.warnings import warning
from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.labels import read_labels
from armbench.support.log import takes_verbose
from armbench.support.overwriting import sparing_inputs
from armbench.tasks.choosing import refuse_oriented
from armbench.tasks.registry import CHOICES, DETECTORS
from armbench.views import drawing


@takes_verbose
def run(
    model: Source,
    *,
    save_image: PathLike | None = None,
    max_latency: str | float | None = None,
    max_memory: str | float | None = None,
    max: Any = None,
    **options: Any,
) -> Result:
    """Do what `armbench run` does, and return the result. The keywords are its options: `target="neon"`, and so on.

    A failed run or a wrong answer is a result with that status. Bad usage raises UsageError.
    The result's `gate` says whether its limits were met, and fails if a lower precision lost too much.
    """
    timer = timer_file.location(options.get("timer_file"))
    timer_file.remove_stale(timer)
    workload = workload_of(options, is_language_model(model))
    limits = parse_limits(workload.measurements, options.get("min"), max, max_latency, max_memory)
    options["min"] = goals = goals_for_search(limits, options)
    if metrics := [limit.name for limit in limits if limit.is_metric and limit.name not in goals]:
        raise not_measured(metrics[0], workload, "`run` scores nothing: test a metric with `armbench eval`")
    with sparing_inputs(writes=[timer, save_image]):
        subject = load_subject(model, Options(**options))
    if save_image:
        _check_findings_can_be_drawn(subject, save_image)
    with timer_file.needed_only_if_named(subject.options.timer_file):
        timer_file.make_ready(timer)
    result = measure(subject, [limit for limit in limits if not limit.is_metric])
    if result.status == "ok" and result.setup_s and result.test_s:
        with timer_file.needed_only_if_named(subject.options.timer_file):
            timer_file.write(timer, [result.setup_s.median, result.test_s.median])
    if save_image and subject.options.image and result.predictions is not None:
        image = subject.options.image
        masks = subject.task.masks(result.outputs or {}, picture_size(image, image))
        drawing.save_with_findings(image, result.predictions, masks, save_image)
    return result


def _check_findings_can_be_drawn(subject: Subject, path: PathLike) -> None:
    drawing.format_of(path)
    if not subject.options.image:
        raise UsageError("--save-image draws on the picture of --image, which is not given")
    if not (subject.task.finds_boxes or subject.task.finds_masks):
        refuse_oriented(subject.model)
        problem = f"--save-image draws boxes, masks and poses, and {subject.model.name} is not known to find any"
        raise UsageError(problem, f"Give --task, which is one of {DETECTORS}, segment")


def measure(subject: Subject, limits: Sequence[Limit] = ()) -> Result:
    _check_outputs_can_be_used(subject)
    if subject.options.seeks_capacity and (subject.options.processes or subject.options.runs):
        raise UsageError("--streams max chooses its own runs", "--sustain sets the length of the last")
    return record_and_store(
        Draft(subject), _time_and_judge, partial(apply_gate, limits), partial(_use_outputs, subject)
    )


def _time_and_judge(recording: Recording) -> None:
    """Quality is asked only on real samples: a made-up one is for timing, and so is a picture of guessed values."""
    measure_alone(recording)
    subject = recording.job.subject
    if subject.options.audio:
        recording.whole_sound = whole_sound(recording.job, recording.draft.result.test_s)
    if subject.has_quality and subject.model.language:
        from armbench.measure.language.scoring import on_built_in_text

        recording.draft.enter_quality(on_built_in_text(recording.job))
    elif subject.has_quality and subject.given and (subject.knows_preprocessing or not subject.options.image):
        from armbench.measure.quality import loss

        recording.draft.enter_quality(loss.on_own_samples(recording.job))


def _labels(subject: Subject) -> str | None:
    return subject.options.labels or subject.model.hints.labels


def _check_outputs_can_be_used(subject: Subject) -> None:
    path, graph, labels = subject.options.save_output, subject.model.graph, _labels(subject)
    if path and not path.lower().endswith((".npy", ".npz")):
        raise UsageError(f"--save-output must end in .npy or .npz, not '{path}'")
    if path and subject.options.audio and subject.listening and len(subject.listening.sounds) > 1:
        raise UsageError(f"--save-output holds the outputs for one sound, and {subject.options.audio} has several")
    if path and graph and not subject.options.audio:
        _check_file_can_hold(path, graph.outputs)
    if labels and graph:
        subject.task.predictions({name: np.zeros(node.shape) for name, node in graph.outputs.items()}, labels, None)
    elif labels:
        read_labels(labels)


def _check_file_can_hold(path: str, outputs: Collection[str]) -> None:
    if len(outputs) > 1 and not npy.is_archive(path):
        raise UsageError(f"--save-output must be a .npz: the model has the outputs {', '.join(outputs)}")


def _use_outputs(subject: Subject, result: Result) -> None:
    if not (outputs := result.outputs):
        return
    is_from_a_dataset = subject.listening or (subject.given and not subject.options.input)  # which no result shows
    if subject.options.image or (_labels(subject) and not is_from_a_dataset):
        image = subject.options.image
        picture = picture_size(image, image) if image else None
        if subject.type == "f32":
            subject.task.vouch_for(outputs)
        result.predictions = subject.task.predictions(outputs, _labels(subject), picture)
        if result.predictions is None and not subject.options.task:
            message = f"What the outputs of {subject.model.name} mean is not known, so none is shown."
            result.warnings.append(warning("unknown-task", message, f"Give --task, which is one of {CHOICES}."))
    if path := subject.options.save_output:
        _check_file_can_hold(path, outputs)  # a file that is not imported names its outputs only now
        npy.write_arrays(outputs, path)
