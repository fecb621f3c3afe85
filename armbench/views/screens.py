"""A comparison, a sweep or a trace on a terminal."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rich.text import Text

from armbench.results.record import Notice, Result
from armbench.results.reports import Comparison, ComparisonReport, SweepReport, TraceReport
from armbench.support.units import duration, size
from armbench.tasks.registry import headline_metrics, metric_named
from armbench.views.rows import marks
from armbench.views.screen import Cell, console, interval, show_notices, table

_STYLES = {"faster": "bold green", "slower": "bold red", "same": "bold", "passed": "green", "failed": "bold red"}


def show_comparison(report: ComparisonReport) -> None:
    names = [report.baseline, *(comparison.candidate for comparison in report.comparisons)]
    outcomes: list[Sequence[Cell]] = [("baseline", "", ""), *map(_outcome, report.comparisons)]
    rows = [
        (name, duration(result.test_s.median if result.test_s else None), *outcome, _marks(result))
        for name, result, outcome in zip(names, report.results, outcomes, strict=True)
    ]
    out = console()
    out.print(table(("candidate", "median", "ratio", "95% interval", "verdict", ""), rows, (0, 4, 5)))
    sets = f"{report.sets} interleaved sets of fresh processes; " if report.sets else ""
    out.print(f"\n{sets}a difference within {100 * report.margin:g}% counts as the same.", style="dim")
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
    rows: list[Sequence[Cell]] = []
    for entry in report.entries:
        if result := entry.result:
            test, chosen = result.test_s, best and entry.command == best.command
            times = (duration(test.median), interval(test.ci95), duration(test.p99)) if test else ("", "", "")
            metrics = entry.accuracy.metrics if entry.accuracy else {}
            quality = [metric_named(name).shown(metrics[name]) if name in metrics else "" for name in scored]
            remark = Text("best", "bold green") if chosen else Text(entry.reason or "", "dim")
            note = Text(" ").join(part for part in (remark, _marks(result)) if part)
            rows.append((labels[entry.command], *times, size(result.peak_rss_bytes), *quality, note))
    headers = (
        "configuration",
        "median",
        "95% interval",
        "p99",
        "memory",
        *(metric_named(name).label for name in scored),
        "",
    )
    out.print(table(headers, rows, (0, len(headers) - 1)))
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
