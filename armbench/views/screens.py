"""A comparison or a trace on a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from rich.text import Text

from armbench.results.record import Notice, Result
from armbench.results.reports import Comparison, ComparisonReport, TraceReport
from armbench.support.units import UNKNOWN, duration
from armbench.views.quantisation import show_choices, show_quantisation, show_ranking
from armbench.views.rows import NOT_A_TIME, marks
from armbench.views.screen import Cell, console, show_notices, table

_STYLES = {"faster": "bold green", "slower": "bold red", "same": "bold", "passed": "green", "failed": "bold red"}
_SAME = {
    True: "gives the same answer as the baseline",
    False: "gives ANOTHER answer than the baseline, at {}",
    None: "cannot be shown to give the same answer: {}",
}


def show_comparison(report: ComparisonReport) -> None:
    out, (headers, rows) = console(), comparison_table(report)
    out.print(table(headers, rows, (0, len(headers) - 2, len(headers) - 1)), "")
    for line in comparison_notes(report):
        out.print(line, style="dim")
    if report.gate:
        out.print(Text.assemble("gate: ", (report.gate, _STYLES.get(report.gate, "yellow"))))
    if report.error:
        out.print(report.error, style="bold red")
    show_choices(zip(_names(report), report.results, strict=True))
    show_notices(comparison_warnings(report))


def comparison_table(report: ComparisonReport) -> tuple[list[str], list[Sequence[Cell]]]:
    outcomes: list[Sequence[Cell]] = [("baseline", "", ""), *map(_outcome, report.comparisons)]
    rows: list[Sequence[Cell]] = []
    for name, result, (ratio, bounds, verdict) in zip(_names(report), report.results, outcomes, strict=True):
        median = duration(result.test_s.median if result.test_s else None)
        figures = (median, ratio, bounds) if report.by == "time" else (instructions(result), ratio)
        rows.append((name, *figures, verdict, _marks(result)))
    titles = ("median", "ratio", "95% interval") if report.by == "time" else ("instructions", "ratio")
    return ["candidate", *titles, "verdict", ""], rows


def comparison_notes(report: ComparisonReport) -> Iterator[str]:
    sets = f"{report.sets} interleaved sets of fresh processes; " if report.sets else ""
    yield f"{sets}a difference within {100 * report.margin:g}% counts as the same."
    if report.by == "instructions":
        yield NOT_A_TIME
    if any(comparison.verdict == "inconclusive" for comparison in report.comparisons) and report.sets:
        yield "Inconclusive is not a finding: allow a larger --budget, or a wider --margin."
    for comparison in report.comparisons:
        if check := comparison.answers:
            yield f"'{comparison.candidate}' {_SAME[check.passed].format(check.detail)}."


def comparison_warnings(report: ComparisonReport) -> list[Notice]:
    return _distinct([*report.warnings, *(notice for result in report.results for notice in result.warnings)])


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
    if report.ranking and not (report.quantisation and report.quantisation.search):
        show_ranking(report.ranking)
    if report.quantisation:
        show_quantisation(report.quantisation)
    elif report.ranking:
        console().print("The first of these do most harm for their size: --keep-float auto chooses among them.\n")
    against = f"the reference on {report.config.runtime}, with a tolerance of {report.tolerance:g}"
    if report.first_wrong:
        console().print(f"The first wrong layer is '{report.first_wrong}', against {against}.", style="bold red")
    else:
        console().print(f"Every layer matches {against}.", style="green")
    show_notices(report.warnings)


def _names(report: ComparisonReport) -> list[str]:
    return [report.baseline, *(comparison.candidate for comparison in report.comparisons)]


def _outcome(comparison: Comparison) -> tuple[str, str, Text]:
    bounds = f"{comparison.ci95[0]:.3f} to {comparison.ci95[1]:.3f}" if comparison.ci95 else "no interval"
    verdict = Text(comparison.verdict or "no verdict", _STYLES.get(comparison.verdict or "", "yellow"))
    return f"{comparison.ratio:.3f}" if comparison.ratio else "-", bounds, verdict


def instructions(result: Result) -> str:
    return f"{result.counters.instructions:,}" if result.counters else UNKNOWN


def _marks(result: Result) -> Text:
    return Text(", ".join(marks(result)), "yellow")


def _distinct(notices: list[Notice]) -> list[Notice]:
    """Candidates on one machine report its troubles alike, in slightly different figures."""
    return list({re.sub(r"[\d.]+", "", notice.message): notice for notice in notices}.values())
