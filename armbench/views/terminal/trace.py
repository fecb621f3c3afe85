"""A trace on a terminal."""

from __future__ import annotations

from rich.text import Text

from armbench.reporting import marking
from armbench.reporting.table import Table
from armbench.results.reports import TraceReport
from armbench.views.terminal.layout import put
from armbench.views.terminal.quantisation import show_quantisation, show_ranking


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
    if report.ranking and not (
        report.quantisation and report.quantisation.search and report.quantisation.search.ranking
    ):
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
