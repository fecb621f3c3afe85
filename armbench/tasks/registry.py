"""The tasks that armbench has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from armbench.tasks.classify import CLASSIFY
from armbench.tasks.task import Metric, Task

TASKS: tuple[Task, ...] = (CLASSIFY,)
DEFAULT_TASK: Task = CLASSIFY


def metric_named(name: str) -> Metric:
    """A stored result may have a metric that no task here declares."""
    for task in TASKS:
        if name in task.metrics:
            return task.metrics[name]
    return Metric(name)


def headline_metrics(scores: Iterable[Mapping[str, float]]) -> list[str]:
    """The columns that a table of these needs: the first metric of each."""
    return list(dict.fromkeys(next(iter(metrics)) for metrics in scores if metrics))
