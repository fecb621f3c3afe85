"""A comparison, a sweep or a trace on a terminal."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from rich.text import Text

from armbench.results.record import Notice, Result
from armbench.results.reports import Comparison, ComparisonReport, SweepReport, TraceReport
from armbench.support.units import UNKNOWN, duration, size
from armbench.tasks.registry import headline_metrics, metric_named
from armbench.views.rows import NOT_A_TIME, marks
from armbench.views.screen import Cell, console, interval, show_notices, table

_STYLES = {"faster": "bold green", "slower": "bold red", "same": "bold", "passed": "green", "failed": "bold red"}
_ANSWERS = {True: "right", False: "WRONG", None: "unchecked"}
_COUNTED: dict[str, Callable[[Result], str]] = {
    "instructions": lambda result: _count(result),
    "arithmetic": lambda result: result.config.precision or "",
    "answer": lambda result: _ANSWERS[result.check.passed] if result.check else "",
}
_TIMED: dict[str, Callable[[Result], str]] = {
    "median": lambda result: duration(result.test_s.median) if result.test_s else "",
    "95% interval": lambda result: interval(result.test_s.ci95) if result.test_s else "",
    "p99": lambda result: duration(result.test_s.p99) if result.test_s else "",
    "memory": lambda result: size(result.peak_rss_bytes),
}


def show_comparison(report: ComparisonReport) -> None:
    names = [report.baseline, *(comparison.candidate for comparison in report.comparisons)]
    outcomes: list[Sequence[Cell]] = [("baseline", "", ""), *map(_outcome, report.comparisons)]
    rows: list[Sequence[Cell]] = []
    for name, result, (ratio, bounds, verdict) in zip(names, report.results, outcomes, strict=True):
        median = duration(result.test_s.median if result.test_s else None)
        figures = (median, ratio, bounds) if report.by == "time" else (_count(result), ratio)
        rows.append((name, *figures, verdict, _marks(result)))
    titles = ("median", "ratio", "95% interval") if report.by == "time" else ("instructions", "ratio")
    out = console()
    out.print(table(("candidate", *titles, "verdict", ""), rows, (0, len(titles) + 1, len(titles) + 2)))
    sets = f"{report.sets} interleaved sets of fresh processes; " if report.sets else ""
    out.print(f"\n{sets}a difference within {100 * report.margin:g}% counts as the same.", style="dim")
    if report.by == "instructions":
        out.print(NOT_A_TIME, style="dim")
    if any(comparison.verdict == "inconclusive" for comparison in report.comparisons) and report.sets:
        out.print("Inconclusive is not a finding: allow a larger --budget, or a wider --margin.", style="dim")
    if report.gate:
        out.print(Text.assemble("gate: ", (report.gate, _STYLES.get(report.gate, "yellow"))))
    if report.error:
        out.print(report.error, style="bold red")
    show_notices(_distinct([*report.warnings, *(notice for result in report.results for notice in result.warnings)]))


def show_sweep(report: SweepReport) -> None:
    out, best = console(), report.best
    labels = dict(
        zip((e.command for e in report.entries), _differences([e.command for e in report.entries]), strict=True)
    )
    scored = headline_metrics(entry.accuracy.metrics for entry in report.entries if entry.accuracy)
    results = [entry.result for entry in report.entries if entry.result]
    counted = any(result.counters and not result.test_s for result in results)
    timed = not counted or any(result.test_s for result in results)
    figures = (_COUNTED if counted else {}) | (_TIMED if timed else {})
    rows: list[Sequence[Cell]] = []
    for entry in report.entries:
        if result := entry.result:
            chosen = best and entry.command == best.command
            metrics = entry.accuracy.metrics if entry.accuracy else {}
            quality = [metric_named(name).shown(metrics[name]) if name in metrics else "" for name in scored]
            remark = Text("best", "bold green") if chosen else Text(entry.reason or "", "dim")
            note = Text(" ").join(part for part in (remark, _marks(result)) if part)
            rows.append((labels[entry.command], *(cell(result) for cell in figures.values()), *quality, note))
    headers = ("configuration", *figures, *(metric_named(name).label for name in scored), "")
    out.print(table(headers, rows, (0, len(headers) - 1)))
    if counted:
        out.print(f"\n{NOT_A_TIME}", style="dim")
    if any(result.system.emulated for result in results):
        out.print("Nothing that was emulated can be named the best.", style="dim")
    if impossible := [(labels[e.command], e.reason or "") for e in report.entries if not e.result]:
        out.print("", table(("not possible", "because"), impossible, (0, 1)))
    if resumed := sum(entry.resumed for entry in report.entries):
        out.print(
            f"\n{resumed} result(s) came from an earlier start of this sweep; --fresh measures again.", style="dim"
        )
    if best:
        out.print(Text.assemble("\nBest: ", (best.command, "bold"), f"\nFile: {best.artifact}"), soft_wrap=True)
        if best.confirmation:
            (other,) = best.confirmation.comparisons
            ratio, bounds, verdict = _outcome(other)
            pair = f"'{labels[other.candidate]}' took {ratio} times as long as '{labels[best.confirmation.baseline]}'"
            out.print(Text.assemble(f"Measured again, {pair} ({bounds}): ", verdict))
    if report.error:
        out.print(f"\n{report.error.capitalize()}.", style="bold red")
    show_notices(report.warnings)


def show_trace(report: TraceReport) -> None:
    def number(value: float | None, form: str) -> str:
        return "NaN" if value is None else format(value, form)

    rows = [
        (
            Text.assemble(layer.name, ("".join(f" + {name}" for name in layer.merged), "dim")),
            "x".join(map(str, layer.shape)),
            number(layer.min, ".4g"),
            number(layer.max, ".4g"),
            Text(number(layer.max_error, ".1e"), "" if layer.passed else "bold red"),
        )
        for layer in report.layers
    ]
    console().print(table(("layer", "shape", "min", "max", "error"), rows), "")
    against = f"the reference on {report.config.runtime}, with a tolerance of {report.tolerance:g}"
    if report.first_wrong:
        console().print(f"The first wrong layer is '{report.first_wrong}', against {against}.", style="bold red")
    else:
        console().print(f"Every layer matches {against}.", style="green")
    show_notices(report.warnings)


def _outcome(comparison: Comparison) -> tuple[str, str, Text]:
    bounds = f"{comparison.ci95[0]:.3f} to {comparison.ci95[1]:.3f}" if comparison.ci95 else "no interval"
    verdict = Text(comparison.verdict or "no verdict", _STYLES.get(comparison.verdict or "", "yellow"))
    return f"{comparison.ratio:.3f}" if comparison.ratio else "-", bounds, verdict


def _count(result: Result) -> str:
    return f"{result.counters.instructions:,}" if result.counters else UNKNOWN


def _marks(result: Result) -> Text:
    return Text(", ".join(marks(result)), "yellow")


def _distinct(notices: list[Notice]) -> list[Notice]:
    """Candidates on one machine report its troubles alike, in slightly different figures."""
    return list({re.sub(r"[\d.]+", "", notice.message): notice for notice in notices}.values())


def _differences(commands: list[str]) -> list[str]:
    """Each command without the parts that all of them share."""
    parts = [re.split(r" (?=--)", command.removeprefix("armbench run ")) for command in commands]
    shared = set.intersection(*map(set, parts))
    return [" ".join(part for part in own if part not in shared) or own[0] for own in parts]
