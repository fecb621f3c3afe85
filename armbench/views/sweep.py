"""A sweep on a terminal: the answer in words, and then the table."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.text import Text

from armbench.results.record import Interval, Result
from armbench.results.reports import Choice, ComparisonReport, Entry, SweepReport
from armbench.support.units import duration, size
from armbench.tasks.registry import headline_metrics, metric_named
from armbench.views.quantisation import show_choices
from armbench.views.rows import NOT_A_TIME, marks
from armbench.views.screen import Cell, console, show_notices, table
from armbench.views.screens import instructions

_ANSWERS = {True: "right", False: "WRONG", None: "unchecked"}
Column = Callable[[Entry, Result], str]
_COUNTED: dict[str, Column] = {
    "instructions": lambda _, result: instructions(result),
    "arithmetic": lambda _, result: result.config.precision or "",
    "answer": lambda _, result: _ANSWERS[result.check.passed] if result.check else "",
}
_TIMED: dict[str, Column] = {
    "median": lambda entry, result: duration(result.test_s.median) if result.test_s else "",
    "ratio": lambda entry, _: f"{entry.ratio:.2f}" if entry.ratio else "",
    "95% interval": lambda entry, _: _bounds(entry.ci95) if entry.ci95 else "",
    "hot": lambda entry, _: duration(entry.hot_s) if entry.hot_s else "",
    "memory": lambda _, result: size(result.peak_rss_bytes) if result.peak_rss_bytes else "",
}


def show_sweep(report: SweepReport) -> None:
    out, labels = console(), labels_of(report)
    if best := report.best:
        out.print(Text.assemble("Best: ", (best.command, "bold")), soft_wrap=True)
        out.print(" ".join(sentences(report, best)))
        place = f"Bundle: {best.bundle}" if best.bundle else f"File: {best.artifact} (-o DIR makes a bundle of it)"
        out.print(place, *best.notes, "", sep="\n", soft_wrap=True)
    headers, rows = tabulated(report)
    out.print(table(headers, rows, (0, len(headers) - 1)))
    for line in footnotes(report):
        out.print(line, style="dim")
    show_choices((labels[entry.command], entry.result) for entry in report.entries if entry.result)
    if impossible := [(labels[e.command], e.reason or "") for e in report.entries if not e.result]:
        out.print("", table(("not possible", "because"), impossible, (0, 1)))
    if report.error:
        out.print(f"\n{report.error[0].upper()}{report.error[1:].rstrip('.')}.", style="bold red")
    show_notices(report.warnings)


def sentences(report: SweepReport, best: Choice) -> Iterator[str]:
    labels, by_command = labels_of(report), {entry.command: entry for entry in report.entries}
    winner = by_command[best.command]
    result = winner.alone or winner.result
    assert result and result.test_s
    how = "when hot" if winner.hot_s else "alone" if winner.alone else "in the race"
    yield f"It takes {duration(winner.hot_s or result.test_s.median)} {how}, and needs {size(result.peak_rss_bytes)}."
    if best.confirmation:
        rival = by_command[best.confirmation.comparisons[0].candidate]
        yield _of_runner_up(labels[rival.command], rival)
    if tied := [f"'{labels[entry.command]}'" for entry in fastest_first(report) if entry.tied]:
        yield f"It cannot be told from {', '.join(tied)}."
    if best.default:
        yield _of_default(best.default)
    for name, loss in list(best.loss.items())[:1]:
        metric = metric_named(name)
        bounds = " ({} to {})".format(*map(metric.shown, loss.ci95)) if loss.ci95 else ""
        yield f"Against f32, it loses {metric.shown(loss.value)} of {metric.label}{bounds}."


def _of_runner_up(label: str, rival: Entry) -> str:
    if rival.hot_s:
        return f"The runner-up, '{label}', takes {duration(rival.hot_s)} when hot."
    return f"The runner-up, '{label}', takes {_times_as_long(rival.ratio, rival.ci95)}."


def _of_default(report: ComparisonReport) -> str:
    (comparison,), (_, default) = report.comparisons, report.results
    what = f"{default.config.runtime} in {default.model.type} on {default.config.threads} thread(s)"
    cost = f"{_times_as_long(comparison.ratio, comparison.ci95)}, and needs {size(default.peak_rss_bytes)}"
    return f"The plain default, {what}, takes {cost}."


def _times_as_long(ratio: float | None, interval: Interval | None) -> str:
    return f"{ratio:.2f} times as long" + (f" ({_bounds(interval)})" if interval else "")


def _bounds(interval: Interval) -> str:
    return "{:.2f} to {:.2f}".format(*interval)


def tabulated(report: SweepReport) -> tuple[list[str], list[Sequence[Cell]]]:
    """The headers and the rows. A column that no row fills is left out."""
    labels, measured = labels_of(report), [(e, e.result) for e in fastest_first(report) if e.result]
    columns = _COUNTED | _TIMED if _has_counts(report) else _TIMED
    columns = {title: cell for title, cell in columns.items() if any(cell(*pair) for pair in measured)}
    scored = headline_metrics(entry.accuracy.metrics for entry in report.entries if entry.accuracy)
    everywhere = set.intersection(*(set(marks(result)) for _, result in measured))
    rows: list[Sequence[Cell]] = []
    for entry, result in measured:
        metrics = entry.accuracy.metrics if entry.accuracy else {}
        quality = [metric_named(name).shown(metrics[name]) if name in metrics else "" for name in scored]
        figures = [cell(entry, result) for cell in columns.values()]
        rows.append((labels[entry.command], *figures, *quality, _remarks(report, entry, result, everywhere)))
    return ["configuration", *columns, *(metric_named(name).label for name in scored), ""], rows


def _remarks(report: SweepReport, entry: Entry, result: Result, everywhere: set[str]) -> Text:
    is_best = report.best and report.best.command == entry.command
    standing = {"best": is_best, "tied": entry.tied, "front": entry.front}
    parts = [Text(word, "bold green" if word == "best" else "green") for word, holds in standing.items() if holds]
    parts += [Text(mark, "yellow") for mark in marks(result) if mark not in everywhere and mark != result.status]
    return Text(", ").join([*parts, *([Text(entry.reason, "dim")] if entry.reason else [])])


def footnotes(report: SweepReport) -> Iterator[str]:
    results = [entry.result for entry in report.entries if entry.result]
    yield ""
    if everywhere := [mark for mark in marks(results[0]) if all(mark in marks(result) for result in results)]:
        yield f"Every row is marked {', '.join(everywhere)}."
    if any(entry.ci95 for entry in report.entries):
        yield "Ratios are for each sample, from rows taking turns. They leave out drift, which medians do not."
    if any(entry.front for entry in report.entries):
        yield "No row is both faster and better than one on the front. Quality was scored only where it could matter."
    if _has_counts(report):
        yield NOT_A_TIME
    if any(result.system.emulated for result in results):
        yield "Nothing that was emulated can be named the best."
    if resumed := sum(entry.resumed for entry in report.entries):
        yield f"{resumed} result(s) came from an earlier start of this sweep; --fresh measures again."


def fastest_first(report: SweepReport) -> list[Entry]:
    """Those that ran hot come first, since the choice is among them."""

    def speed(entry: Entry) -> tuple[float, float]:
        batch = (entry.result and entry.result.model.batch) or 1
        return (entry.hot_s or math.inf) / batch, entry.ratio or math.inf

    return sorted(report.entries, key=speed)


def _has_counts(report: SweepReport) -> bool:
    return any(entry.result and entry.result.counters and not entry.result.test_s for entry in report.entries)


def labels_of(report: SweepReport) -> Mapping[str, str]:
    """Each command without the parts that all of them share, nor the flags whose values speak for themselves."""
    commands = [entry.command for entry in report.entries]
    parts = [re.split(r" (?=--)", command.removeprefix("armbench run ")) for command in commands]
    shared = set.intersection(*map(set, parts))
    own = [[part for part in each if part not in shared and not part.startswith("--calibration ")] for each in parts]
    labels = [" ".join(map(_short, each)) or whole[0] for each, whole in zip(own, parts, strict=True)]
    return dict(zip(commands, labels, strict=True))


def _short(part: str) -> str:
    flag, _, value = part.partition(" ")
    if flag == "--threads":
        return f"{value} thread{'' if value == '1' else 's'}"
    return value if flag in ("--runtime", "--target", "--type", "--host") else part
