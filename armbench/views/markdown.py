"""A comparison or a sweep as Markdown, for a pull request."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from armbench.results.record import Notice
from armbench.results.reports import ComparisonReport, SweepReport
from armbench.views import marking, screens, sweep
from armbench.views.layout import Cell
from armbench.views.tables import markdown_text


def of_comparison(report: ComparisonReport) -> str:
    verdict = f"**The gate {'is ' * (report.gate == 'inconclusive')}{report.gate}.**" if report.gate else ""
    notes = [*screens.comparison_notes(report), *_warnings(screens.comparison_warnings(report))]
    heading, table = _text(screens.comparison_heading(report)), _table(*screens.comparison_table(report))
    return _paragraphs(verdict, _error(report.error), heading, table, _list(notes))


def of_sweep(report: SweepReport) -> str:
    answer, labels = _text("".join(sweep.heading(report))), sweep.labels_of(report)
    if best := report.best:
        bundle = [f"Bundle: {best.bundle}"] if best.bundle else []
        words = " ".join([*sweep.sentences(report, best), *best.notes, *bundle])
        answer = f"**Best:** {_text(best.command)}\n\n{_text(words)}"
    impossible = [f"Not measured: {labels[e.command]}: {e.reason}" for e in report.entries if not e.result]
    notes = [*sweep.footnotes(report), *impossible, *_warnings(sweep.warnings_of(report))]
    return _paragraphs(answer, _error(report.error), _table(*sweep.tabulated(report)), _list(notes))


def _table(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    rule = ["---", *["--:"] * (len(headers) - 2), "---"]
    lines = [headers, rule, *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _warnings(notices: Iterable[Notice]) -> list[str]:
    return [f"Warning: {marking.label_of(notice)}{notice.message} {notice.remedy}" for notice in notices]


def _error(error: str | None) -> str:
    return f"**Failed:** {_text(error)}" if error else ""


def _list(notes: Iterable[str]) -> str:
    return "\n".join(f"- {_text(note)}" for note in notes)


def _text(cell: Cell) -> str:
    return markdown_text(" ".join(str(cell).split()))


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
