"""What one configuration loses against another, paired on the same samples."""

from __future__ import annotations

from collections.abc import Sequence

from armbench.results.record import Accuracy
from armbench.results.reports import Entry
from armbench.tasks.intervals import losses
from armbench.tasks.registry import metric_named


def set_against(accuracy: Accuracy, baseline: Accuracy, name: str | None) -> None:
    accuracy.loss = losses(baseline, accuracy, metric_named)
    accuracy.baseline = name if accuracy.loss else None


def set_against_first(entries: Sequence[Entry]) -> None:
    """The baseline of a sweep is its first f32 entry that was scored, or else the first of any type."""
    scored = [(entry, entry.accuracy) for entry in entries if entry.accuracy]
    scored.sort(key=lambda pair: not pair[0].result or pair[0].result.model.type != "f32")
    for _, accuracy in scored[1:]:
        set_against(accuracy, scored[0][1], scored[0][0].command)
