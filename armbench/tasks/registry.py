"""The tasks that armbench has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from armbench.results.quantities import Quantity
from armbench.tasks import fidelity
from armbench.tasks.classify import Classify
from armbench.tasks.detect import RtDetr, Ssd, SsdXy, Yolo, YoloV5, YoloX
from armbench.tasks.detect.masks import SegmentYolo
from armbench.tasks.detect.poses import PoseYolo
from armbench.tasks.language import Continuing
from armbench.tasks.segment import Segment
from armbench.tasks.task import Task
from armbench.tasks.unknown import Unknown

_ALL = (Classify, Yolo, YoloV5, YoloX, RtDetr, Ssd, SsdXy, Segment, SegmentYolo, PoseYolo, Unknown)
TASKS: dict[str, type[Task]] = {task.name: task for task in _ALL}
METRICS = {name: metric for task in (*_ALL, Continuing) for name, metric in task.metrics.items()} | dict(
    fidelity.METRICS
)
DETECTORS = ", ".join(name for name, task in TASKS.items() if task.finds_boxes)
CHOICES = f"{', '.join(TASKS)}, or a .py file"


def metric_named(name: str) -> Quantity:
    """A result may have a metric that no task here declares, or one for a single output."""
    kind, _, output = name.partition(":")
    if output and fidelity.is_fidelity(name):
        return replace(METRICS[kind], label=f"{METRICS[kind].label} of {output}")
    return METRICS.get(name) or Quantity(name)


def headline_metrics(scores: Iterable[Mapping[str, float]]) -> list[str]:
    """The columns that a table of these needs: the first metric of each."""
    return list(dict.fromkeys(next(iter(metrics)) for metrics in scores if metrics))
