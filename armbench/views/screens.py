"""A comparison or a trace on a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from rich.text import Text

from armbench.results.record import Notice, Result
from armbench.results.reports import Comparison, ComparisonReport, TraceReport
from armbench.support.units import UNKNOWN, duration
from armbench.views import marking
from armbench.views.layout import Cell, Table, put
from armbench.views.quantisation import show_choices, show_quantisation, show_ranking
from armbench.views.rows import NOT_A_TIME, marks
from armbench.views.run_lines import Labels, labelled

_STYLES = {"faster": "bold green", "slower": "bold red", "same": "bold", "passed": "green", "failed": "bold red"}
_SAME = {
    True: "gives the same answer as the baseline",
    False: "gives ANOTHER answer than the baseline, at {}",
    None: "cannot be shown to give the same answer: {}",
}


def show_comparison(report: ComparisonReport) -> None:
    labels, (headers, rows) = _labels(report), comparison_table(report)
    put(*in_common(labels), Table(headers, rows, words=(0, len(headers) - 2), remarks=True), "")
    put(*(Text(line, "dim") for line in comparison_notes(report)))
    if report.gate:
        put(Text.assemble("gate: ", (report.gate, _STYLES.get(report.gate, "yellow"))))
    if report.error:
        put(Text(report.error, "bold red"))
    show_choices(zip(labels.own, report.results, strict=True))
    put(*marking.warnings(comparison_warnings(report)))


def in_common(labels: Labels) -> list[str]:
    return [f"All: {labels.shared}", ""] if labels.shared else []


def comparison_heading(report: ComparisonReport) -> str:
    return "".join(in_common(_labels(report)))


def comparison_table(report: ComparisonReport) -> tuple[list[str], list[Sequence[Cell]]]:
    outcomes: list[Sequence[Cell]] = [("baseline", "", ""), *map(_outcome, report.comparisons)]
    rows: list[Sequence[Cell]] = []
    for name, result, (ratio, bounds, verdict) in zip(_labels(report).own, report.results, outcomes, strict=True):
        median = duration(result.test_s.median if result.test_s else None)
        figures = (median, ratio, bounds) if report.by == "time" else (instructions(result), ratio)
        rows.append((name, *figures, verdict, marking.listed(marks(result))))
    titles = ("latency", "ratio", "95% interval") if report.by == "time" else ("instructions", "ratio")
    return ["candidate", *titles, "verdict", ""], rows


def comparison_notes(report: ComparisonReport) -> Iterator[str]:
    labels = _labels(report)
    if report.sets:
        yield f"The candidates took turns in {report.sets} interleaved sets of fresh processes."
    yield f"A difference within {100 * report.margin:g}% counts as the same."
    yield from labels.notes
    if report.by == "instructions":
        yield NOT_A_TIME
    if any(comparison.verdict == "inconclusive" for comparison in report.comparisons) and report.sets:
        yield "Inconclusive is not a finding: allow a larger --budget, or a wider --margin."
    for name, comparison in zip(labels.own[1:], report.comparisons, strict=True):
        if check := comparison.answers:
            yield f"'{name}' {_SAME[check.passed].format(check.detail)}."
    used = {mark for result in report.results for mark in marks(result)}
    yield from marking.legend(used, comparison_warnings(report))


def comparison_warnings(report: ComparisonReport) -> list[Notice]:
    return distinct([*report.warnings, *(notice for result in report.results for notice in result.warnings)])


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
    put(Table(("layer", "shape", "min", "max", "error"), rows, words=(), names=(0,)), "")
    if report.ranking and not (report.quantisation and report.quantisation.search):
        show_ranking(report.ranking)
    if report.quantisation:
        show_quantisation(report.quantisation)
    elif report.ranking:
        put("The first of these do most harm for their size: --keep-float auto chooses among them.", "")
    against = f"the reference on {report.config.runtime}, with a tolerance of {report.tolerance:g}"
    if report.first_wrong:
        put(Text(f"The first wrong layer is '{report.first_wrong}', against {against}.", "bold red"))
    else:
        put(Text(f"Every layer matches {against}.", "green"))
    put(*marking.warnings(report.warnings))


def _labels(report: ComparisonReport) -> Labels:
    return labelled([report.baseline, *(comparison.candidate for comparison in report.comparisons)])


def _outcome(comparison: Comparison) -> tuple[str, str, Text]:
    bounds = f"{comparison.ci95[0]:.3f} to {comparison.ci95[1]:.3f}" if comparison.ci95 else "no interval"
    verdict = Text(comparison.verdict or "no verdict", _STYLES.get(comparison.verdict or "", "yellow"))
    return f"{comparison.ratio:.3f}" if comparison.ratio else "-", bounds, verdict


def instructions(result: Result) -> str:
    return f"{result.counters.instructions:,}" if result.counters else UNKNOWN


def distinct(notices: list[Notice]) -> list[Notice]:
    """Candidates on one machine report its troubles alike, in slightly different figures."""
    return list({re.sub(r"[\d.]+", "", notice.message): notice for notice in notices}.values())
