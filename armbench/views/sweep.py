"""A sweep on a terminal: the answer in words, and then the table."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.text import Text

from armbench.results.record import Interval, Notice, Result
from armbench.results.reports import Choice, ComparisonReport, Entry, SweepReport
from armbench.support.units import duration, factor, size
from armbench.tasks.registry import headline_metrics, metric_named
from armbench.views import doubts, marking
from armbench.views.layout import Cell, Table, Whole, put
from armbench.views.losses import loss_in_words
from armbench.views.quantisation import show_choices
from armbench.views.rows import NOT_A_TIME, marks
from armbench.views.run_lines import Labels, labelled, threads
from armbench.views.screens import distinct, in_common, instructions

MOST_NAMED = 2
_ANSWERS = {True: "right", False: "WRONG", None: "unchecked"}
Column = Callable[[Entry, Result], str]
_COUNTED: dict[str, Column] = {
    "instructions": lambda _, result: instructions(result),
    "arithmetic": lambda _, result: result.config.precision or "",
    "answer": lambda _, result: _ANSWERS[result.check.passed] if result.check else "",
}
_TIMED: dict[str, Column] = {
    "latency": lambda entry, result: duration(result.test_s.median) if result.test_s else "",
    "ratio": lambda entry, _: factor(entry.ratio) if entry.ratio else "",
    "95% interval": lambda entry, _: _bounds(entry.ci95) if entry.ci95 else "",
    "hot": lambda entry, _: duration(entry.hot_s) if entry.hot_s else "",
    "memory": lambda _, result: size(result.peak_rss_bytes) if result.peak_rss_bytes else "",
}


def show_sweep(report: SweepReport) -> None:
    labels = labels_of(report)
    if best := report.best:
        command = Whole("Best: ")
        command.append(best.command, "bold")
        place = f"Bundle: {best.bundle}" if best.bundle else f"File (-o DIR makes a bundle of it): {best.artifact}"
        put(command, *sentences(report, best), Whole(place), *best.notes, "")
    headers, rows = tabulated(report)
    put(*heading(report), Table(headers, rows, remarks=True), "", *(Text(line, "dim") for line in footnotes(report)))
    show_choices((labels[entry.command], entry.result) for entry in report.entries if entry.result)
    if reasons := impossible(report):
        put("", Table(("not measured", "because"), [(names, why) for why, names in reasons.items()], words=(0, 1)))
    if report.error:
        put("", Text(f"{report.error[0].upper()}{report.error[1:].rstrip('.')}.", "bold red"))
    put(*marking.warnings(warnings_of(report)))


def heading(report: SweepReport) -> list[str]:
    """The best's command says what all rows share. Where there is no best, this does."""
    return [] if report.best else in_common(_labels(report))


def impossible(report: SweepReport) -> dict[str, str]:
    """Each reason, with the rows that it ruled out, one a line."""
    labels = labels_of(report)
    rows: dict[str, list[str]] = {}
    for entry in report.entries:
        if not entry.result:
            rows.setdefault(entry.reason or "", []).append(labels[entry.command])
    return {reason: "\n".join(names) for reason, names in rows.items()}


def sentences(report: SweepReport, best: Choice) -> Iterator[str]:
    labels, by_command = labels_of(report), {entry.command: entry for entry in report.entries}
    winner = by_command[best.command]
    result = winner.alone or winner.result
    assert result and result.test_s
    how = "when hot" if winner.hot_s else "alone" if winner.alone else "in the race"
    yield f"It takes {duration(winner.hot_s or result.test_s.median)} {how}, and needs {size(result.peak_rss_bytes)}."
    if weakened := _of_its_runs(winner, doubts.labels_of):
        yield f"That result is marked {', '.join(weakened)}."
    tied = [f"'{labels[entry.command]}'" for entry in fastest_first(report) if entry.tied]
    rival = by_command[best.confirmation.comparisons[0].candidate] if best.confirmation else None
    if rival:
        yield _of_runner_up(labels[rival.command], rival)
    if rival and rival.tied and len(tied) == 1:
        yield "The two cannot be told apart."
    elif tied:
        rivals = ", ".join(tied) if len(tied) <= MOST_NAMED else f"the {len(tied)} rows that are marked tied"
        yield f"It cannot be told from {rivals}."
    if best.default:
        yield _of_default(best.default)
    for name, loss in list(best.loss.items())[:1]:
        metric = metric_named(name)
        yield f"Against f32's {metric.label}, the best has {loss_in_words(loss, metric)}."


def _of_runner_up(label: str, rival: Entry) -> str:
    if rival.hot_s:
        return f"The runner-up, '{label}', takes {duration(rival.hot_s)} when hot."
    return f"The runner-up, '{label}', takes {_times_as_long(rival.ratio, rival.ci95)}."


def _of_default(report: ComparisonReport) -> str:
    (comparison,), (_, default) = report.comparisons, report.results
    config = default.config
    where = threads(config.threads) if config.threads else config.device
    what = f"{config.runtime} in {default.model.type} on {where}"
    cost = f"{_times_as_long(comparison.ratio, comparison.ci95)}, and needs {size(default.peak_rss_bytes)}"
    return f"The plain default, {what}, takes {cost}."


def _times_as_long(ratio: float | None, interval: Interval | None) -> str:
    assert ratio is not None
    return f"{factor(ratio)} times as long" + (f" ({_bounds(interval)})" if interval else "")


def _bounds(interval: Interval) -> str:
    return " to ".join(map(factor, interval))


def tabulated(report: SweepReport) -> tuple[list[str], list[Sequence[Cell]]]:
    """The headers and the rows. A column that no row fills is left out."""
    labels, measured = labels_of(report), [(e, e.result) for e in fastest_first(report) if e.result]
    columns = _COUNTED | _TIMED if _has_counts(report) else _TIMED
    columns = {title: cell for title, cell in columns.items() if any(cell(*pair) for pair in measured)}
    scored = headline_metrics(entry.accuracy.metrics for entry in report.entries if entry.accuracy)
    everywhere = marking.in_all([_of_its_runs(entry, marks) for entry, _ in measured])
    rows: list[Sequence[Cell]] = []
    for entry, result in measured:
        metrics = entry.accuracy.metrics if entry.accuracy else {}
        quality = [metric_named(name).shown(metrics[name]) if name in metrics else "" for name in scored]
        figures = [cell(entry, result) for cell in columns.values()]
        rows.append((labels[entry.command], *figures, *quality, _remarks(report, entry, everywhere)))
    return ["configuration", *columns, *(metric_named(name).label for name in scored), ""], rows


def _remarks(report: SweepReport, entry: Entry, everywhere: list[str]) -> Text:
    is_best = report.best and report.best.command == entry.command
    standing = {"best": is_best, "tied": entry.tied, "front": entry.front and _has_trade_off(report)}
    parts = [Text(word, "bold green" if word == "best" else "green") for word, holds in standing.items() if holds]
    parts += marking.styled(mark for mark in _of_its_runs(entry, marks) if mark not in everywhere)
    return Text(", ").join([*parts, *([Text(entry.reason, "dim")] if entry.reason else [])])


def footnotes(report: SweepReport) -> Iterator[str]:
    results = [entry.result for entry in report.entries if entry.result]
    marked = [_of_its_runs(entry, marks) for entry in report.entries if entry.result]
    yield from _labels(report).notes
    if everywhere := marking.in_all(marked):
        yield f"Every row is marked {', '.join(everywhere)}."
    if any(entry.ci95 for entry in report.entries):
        yield "Latency is a median. The ratio and its interval come from rows taking turns, which cancels drift."
    if len({result.model.batch for result in results}) > 1:
        yield "Latency is for a whole batch, and the ratio is for each sample."
    if _has_trade_off(report):
        yield "front: no other row is both faster and better."
    if any(entry.result and not entry.accuracy for entry in report.entries) and any(e.front for e in report.entries):
        yield "Quality was scored only where it could change the choice."
    if _has_counts(report):
        yield NOT_A_TIME
    if any(result.system.emulated for result in results):
        yield "Nothing that was emulated can be named the best."
    if resumed := sum(entry.resumed for entry in report.entries):
        yield f"{resumed} result(s) came from an earlier start of this sweep; --fresh measures again."
    yield from marking.legend({mark for row in marked for mark in row}, warnings_of(report))


def _of_its_runs(entry: Entry, marks_of: Callable[[Result], list[str]]) -> list[str]:
    """The marks of its turns in the race, of its run alone, and of its quality."""
    of_runs = [mark for result in (entry.result, entry.alone) if result for mark in marks_of(result)]
    return list(dict.fromkeys([*of_runs, *(doubts.LABELS[notice.code] for notice in _doubts_of_quality(entry))]))


def _doubts_of_quality(entry: Entry) -> list[Notice]:
    return [notice for notice in entry.scoring_warnings if doubts.LABELS.get(notice.code) == "doubtful-quality"]


def warnings_of(report: SweepReport) -> list[Notice]:
    of_quality = distinct([notice for entry in report.entries for notice in _doubts_of_quality(entry)])
    return [*report.warnings, *(notice for notice in of_quality if notice not in report.warnings)]


def fastest_first(report: SweepReport) -> list[Entry]:
    """Those that ran hot come first, since the choice is among them."""

    def speed(entry: Entry) -> tuple[float, float]:
        batch = (entry.result and entry.result.model.batch) or 1
        return (entry.hot_s or math.inf) / batch, entry.ratio or math.inf

    return sorted(report.entries, key=speed)


def _has_trade_off(report: SweepReport) -> bool:
    """Whether any row but the best is on the front."""
    return any(entry.front and not (report.best and report.best.command == entry.command) for entry in report.entries)


def _has_counts(report: SweepReport) -> bool:
    return any(entry.result and entry.result.counters and not entry.result.test_s for entry in report.entries)


def labels_of(report: SweepReport) -> Mapping[str, str]:
    return dict(zip((entry.command for entry in report.entries), _labels(report).own, strict=True))


def _labels(report: SweepReport) -> Labels:
    return labelled([entry.command for entry in report.entries])
