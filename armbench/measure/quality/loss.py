"""The second question: is a model whose precision armbench has lowered still as good as the user's own?"""

from __future__ import annotations

from armbench.graph import reference
from armbench.graph.reference import Arrays
from armbench.measure.job import Built, Job
from armbench.measure.quality.original import open_original
from armbench.measure.subject import Subject
from armbench.options import TypeOptions
from armbench.results.record import Accuracy, Quality
from armbench.support import progress
from armbench.tasks import fidelity
from armbench.tasks.registry import metric_named
from armbench.tasks.task import Task
from armbench.tasks.verdict import DRIFT

SAMPLES = 8  # enough to tell a ruined model from a sound one. `eval` is for the fine differences
ON_GENERATED = 4  # times the floor. Such an input shows ruin, but a model is unsure of it, and so easily moved


def on_own_samples(job: Job) -> Quality | None:
    """Without labels, on a few of the subject's samples. None where there is no quality to lose."""
    subject = job.subject
    if not subject.has_quality:
        return None
    batches = subject.whole_samples(SAMPLES)
    with progress.task("Comparing its answers with the float model's"):
        with job.start() as instance:
            actual = subject.answers_of(instance, batches)
        with open_original(subject, None) as original:
            expected = original.answers_to(batches, actual[0])
    return _of_answers(subject, subject.whole_task, expected, actual)


def by_reference(built: Built) -> Quality | None:
    """For a file whose runtime is not here: NumPy runs the graph that it was made from."""
    subject, floats, lowered = built.subject, built.subject.model.graph, built.mixed.graph
    if not (subject.has_quality and floats and lowered):
        return None
    batches = subject.samples(SAMPLES)
    expected, actual = ([reference.evaluate(graph, x) for x in batches] for graph in (floats, lowered))
    return _of_answers(subject, subject.task, expected, actual)


def _of_answers(subject: Subject, task: Task, expected: list[Arrays], actual: list[Arrays]) -> Quality:
    drift = fidelity.drift(fidelity.answers(task, expected), fidelity.answers(task, actual))
    return of_drift(subject, drift, len(actual) * subject.model.batch)


def in_simulated_f16(subject: Subject, kept: tuple[str, ...]) -> Quality | None:
    """x86 computes an f16 file in f32, which hides an overflow."""
    from armbench.quantising import half

    if not (subject.has_quality and subject.type == "f16" and subject.model.graph):
        return None
    graph, batches = half.with_short_means(subject.model.graph), subject.samples(half.SAMPLES)
    with progress.task("Simulating f16"):
        drift = half.simulated_drift(graph, kept, subject.task, batches)
    quality = of_drift(subject, drift, len(batches) * subject.model.batch)
    quality.simulated = True
    return quality


def floor_of(subject: Subject, usual: float) -> float:
    """A task's floor holds at the default --max-loss, and moves in step with it."""
    return usual * subject.options.max_loss / TypeOptions().max_loss


def of_drift(subject: Subject, drift: float, samples: int) -> Quality:
    limit = min(floor_of(subject, subject.task.most_drift * (1 if subject.given else ON_GENERATED)), 1)
    return Quality(
        passed=drift <= limit, metric=DRIFT, loss=drift, limit=limit, samples=samples, generated=not subject.given
    )


def of_metric(subject: Subject, floats: Accuracy, lowered: Accuracy) -> Quality | None:
    """By the task's first metric. None if the float model has none of it to lose."""
    name, before = next(iter(floats.metrics.items()), ("", 0))
    if not before or name not in lowered.metrics:
        return None
    quantity, limit = metric_named(name), subject.options.max_loss
    loss = (quantity.cost(lowered.metrics[name]) - quantity.cost(before)) / abs(before)
    return Quality(passed=loss <= limit, metric=name, loss=loss, limit=limit, samples=lowered.count)
