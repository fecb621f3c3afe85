"""A result's metrics, their loss, and the time of each stage, in words."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy, Interval, Loss, Result
from armbench.support.units import duration
from armbench.tasks.registry import metric_named
from armbench.tasks.verdict import samples_in

Fact = tuple[str, str | Text]

_GATES = {"passed": ("met", "green"), "failed": ("NOT MET", "bold red"), "inconclusive": ("UNDECIDED", "bold yellow")}


def facts(result: Result) -> Iterator[Fact]:
    if accuracy := result.accuracy:
        yield from _metrics(accuracy)
        if accuracy.reference:
            yield "against", accuracy.reference
        yield from _losses(accuracy)
    if result.gate:
        yield "limits", Text(*_GATES[result.gate])
    yield from _stages(result)


def loss_text(name: str, loss: Loss) -> str:
    """A loss that is negative is a gain."""
    metric = metric_named(name)
    return metric.shown(loss.value) + (f" ({_between(metric, loss.ci95)})" if loss.ci95 else "")


def _between(metric: Quantity, bounds: Interval) -> str:
    return f"{metric.shown(bounds[0])} to {metric.shown(bounds[1])}"


def _metrics(accuracy: Accuracy) -> Iterator[Fact]:
    """Those for single outputs go on a line for each output."""
    by_output: dict[str, list[str]] = {}
    count = accuracy.count
    for name, value in accuracy.metrics.items():
        kind, _, output = name.partition(":")
        if output and kind in accuracy.metrics:
            by_output.setdefault(output, []).append(f"{metric_named(kind).label} {metric_named(kind).shown(value)}")
            continue
        metric = metric_named(name)
        detail = f"{round(value * count):,} of {count:,}" if metric.counts else samples_in(accuracy)
        if bounds := accuracy.ci95.get(name):
            detail += f"; 95% interval {_between(metric, bounds)}"
        yield metric.label, Text.assemble((metric.shown(value), "bold"), f" ({detail})")
    if by_output:
        yield "outputs", "\n".join(f"{output}: {', '.join(figures)}" for output, figures in by_output.items())


def _losses(accuracy: Accuracy) -> Iterator[Fact]:
    lines = [
        f"{metric_named(name).label} {loss_text(name, loss)}" for name, loss in accuracy.loss.items() if ":" not in name
    ]
    if lines:
        yield "loss", Text.assemble("\n".join(lines), ("\nwith 95% intervals, paired on the same samples", "dim"))
        yield "baseline", accuracy.baseline or ""


def _stages(result: Result) -> Iterator[Fact]:
    if not (stages := result.stages):
        return
    system = result.system
    here = f"this machine ({stages.machine})"
    before, after = f"preprocessing {duration(stages.preprocess_s)}", f"decoding {duration(stages.decode_s)}"
    inference = f"inference {duration(stages.inference_s)}"
    if stages.inference_s is None:
        where = f"{before} and {after} on {here}\ninference was emulated, so it has no time"
    elif system.host:
        where = f"{inference} on {system.host} ({system.arch})\n{before} and {after} on {here}, not on the board"
    else:
        where = f"{before}, {inference}, {after}\nall on {here}"
    yield "a sample", where
