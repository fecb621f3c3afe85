"""The least that each metric of quality may be: --min."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from armbench.options import TypeOptions, parsed, values
from armbench.quantising.layers import AUTO
from armbench.results.record import Accuracy, Notice
from armbench.support.errors import UsageError
from armbench.tasks.fidelity import is_fidelity
from armbench.tasks.registry import metric_named

Minimums = Mapping[str, float]


def parse(given: Any, min_top1: Any = None) -> dict[str, float]:
    minimums = dict(TypeOptions(min=given).min)
    if min_top1 is not None:
        minimums["top1"] = max(parsed("min_top1", values.share, min_top1), minimums.get("top1", 0))
    for name, least in minimums.items():
        low, high = metric_named(name).bounds
        if not low <= least <= high:
            share = ", or a percentage such as 95%" if high == 1 else ""
            raise UsageError(f"--min {name} must be from {low:g} to {high:g}{share}, not {least:g}")
    return minimums


def goals_among(minimums: Minimums, keep_float: Any) -> dict[str, float]:
    """Those that --keep-float auto is to reach. It sees no labels."""
    searches = AUTO in (TypeOptions(keep_float=keep_float).keep_float or ())
    return {name: least for name, least in minimums.items() if searches and is_fidelity(name)}


def miss(minimums: Minimums, accuracy: Accuracy | None) -> str | None:
    for name, least in minimums.items():
        metric = metric_named(name)
        if not accuracy or name not in accuracy.metrics:
            return f"{metric.label if accuracy else 'accuracy'} could not be measured"
        if accuracy.metrics[name] < least:
            return f"{metric.label} is below {metric.shown(least)}"
    return None


def doubts(minimums: Minimums, accuracy: Accuracy | None, whose: str = "The") -> list[Notice]:
    """For an accuracy that meets them, but whose intervals reach past them."""
    found = []
    for name, least in minimums.items():
        low, _ = (accuracy and accuracy.ci95.get(name)) or (least, least)
        if low < least:
            metric = metric_named(name)
            message = f"{whose} {metric.label}'s interval reaches down to {metric.shown(low)}, past the limit."
            found.append(Notice("near-limit", message, "Tighten it with a larger dataset."))
    return found
