"""A sweep: the answer in words, and then the table."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from rich.text import Text

from armbench.ranking.ratios import Ratio, Standing
from armbench.reporting import estimates, marking, product
from armbench.reporting.finding import Rival, bounds, costs, finding_of
from armbench.reporting.losses import loss_in_words
from armbench.reporting.rows import NOT_A_TIME
from armbench.reporting.run_lines import labelled, search_choices, threads
from armbench.reporting.table import Block, Cell, Note, Table, Whole
from armbench.results.marks import doubts, marks
from armbench.results.quantities import (
    DETAILS,
    FIRST_TOKEN,
    FRAME,
    GENERATION_RATE,
    INSTRUCTIONS,
    LATENCY,
    STANDARD,
    STREAMS,
    Quantity,
    quantity_in,
)
from armbench.results.record import Estimate, Notice, Result
from armbench.results.reports import Choice, ComparisonReport, Entry, SweepReport
from armbench.results.warnings import distinct, mark_of
from armbench.support.units import duration, factor, size
from armbench.tasks.language import KL
from armbench.tasks.registry import headline_metrics, metric_named
from armbench.tasks.verdict import cost_in_words

_VERDICT_STYLES: dict[str | None, str] = {
    "enough": "bold green",
    "not enough": "bold red",
    "cannot tell": "bold yellow",
}
_OF_QUALITY = "doubtful-quality"

Column = Callable[[Entry, Result], object]


def blocks(report: SweepReport) -> Iterator[Block]:
    return _Sweep(report).blocks()


class _Sweep:
    """`measured` has the entries that have results, the best first."""

    def __init__(self, report: SweepReport) -> None:
        self.report, entries = report, report.entries
        self.labels = labelled([entry.command for entry in entries])
        self.label = dict(zip((entry.command for entry in entries), self.labels.own, strict=True))
        in_order = sorted(entries, key=lambda entry: entry.place or math.inf)
        self.measured = [(entry, entry.result) for entry in in_order if entry.result]
        self.results = [result for _, result in self.measured]
        choice = report.choice
        self.winner = next((entry for entry in entries if choice and entry.command == choice.command), None)
        self.quantity = self._quantity(report.raced)
        self.has_counts = any(result.system.meter.counts for result in self.results)
        self.has_trade_off = any(entry.front and entry is not self.winner for entry in entries)
        self.in_every_row = marking.in_all([_of_its_runs(entry, marks) for entry, _ in self.measured])

    def blocks(self) -> Iterator[Block]:
        report = self.report
        of_quality = distinct(notice for entry in report.entries for notice in _doubts_of_quality(entry))
        notices = [*report.warnings, *(notice for notice in of_quality if notice not in report.warnings)]
        yield from self._boards()
        if (alone := self.winner and self.winner.alone) and alone.capacity:
            yield from product.capacity_first(alone, alone.capacity)
        yield from self._answer(report.choice, self.winner) if report.choice and self.winner else self.labels.heading
        yield from (self._table(), "")
        yield from map(Note, self._footnotes(notices))
        yield from search_choices((self.label[entry.command], result) for entry, result in self.measured)
        yield from self._not_measured()
        if report.error:
            yield from ("", Text(f"{report.error[0].upper()}{report.error[1:].rstrip('.')}.", "bold red"))
        if report.gate == "inconclusive" and not report.boards:
            yield from ("", Text("The limits are UNDECIDED.", "bold yellow"))
        yield from marking.warnings(notices)

    def _quantity(self, name: str) -> Quantity:
        return quantity_in(self.results, name) or metric_named(name)

    def _boards(self) -> Iterator[Block]:
        """Whether each virtual board is enough."""
        judged = [one for one in self.report.boards if one.verdict]
        for one in judged:
            verdict = Text(str(one.verdict), _VERDICT_STYLES[one.verdict])
            takes = f"Its best row takes {estimates.brief(one.estimate)}, estimated" if one.estimate else None
            yield Text.assemble(f"{one.board}: ", verdict, f". {takes or 'It has no estimate'}.")
        yield from [""] if judged else ()

    def _answer(self, best: Choice, winner: Entry) -> Iterator[Block]:
        command = Whole("Best: " if self.report.best else "Likely best: ")
        command.append(str(winner.alone.command) if winner.alone and winner.alone.capacity else best.command, "bold")
        place = f"Bundle: {best.bundle}" if best.bundle else f"File (-o DIR makes a bundle of it): {best.artifact}"
        yield command
        yield from self._sentences(best, winner) if self.report.best else self._of_the_likely_best(winner)
        yield Whole(place)
        yield from (*best.notes, "")

    def _sentences(self, best: Choice, winner: Entry) -> Iterator[str]:
        yield from self._of_the_winner(winner)
        if weakened := _of_its_runs(winner, doubts):
            yield f"That result is marked {', '.join(weakened)}."
        rivals = [] if self.report.by == STREAMS else self._rivals(winner)  # the race did not decide then
        for sentence in finding_of(winner, "", rivals, self.quantity).speed:
            yield "".join(part if isinstance(part, str) else f"'{self.label[part.command]}'" for part in sentence)
        if best.tie_break:
            yield f"The tie went to {'the better quality' if best.tie_break == 'quality' else 'less memory'}."
        if best.default:
            yield self._of_default(best.default)
        for name, loss in [] if KL in best.loss else list(best.loss.items())[:1]:  # a divergence is a loss already
            metric = metric_named(name)
            yield f"Against f32's {metric.label}, the best has {loss_in_words(loss, metric)}."

    def _of_the_likely_best(self, winner: Entry) -> Iterator[str]:
        assert winner.result and winner.result.estimate
        yield f"It takes {estimates.sentence(winner.result.estimate)}."
        if tied := [f"'{self.label[entry.command]}'" for entry, _ in self.measured if entry.tied]:
            yield f"Estimates cannot tell it from {', '.join(tied)}."

    def _of_the_winner(self, winner: Entry) -> Iterator[str]:
        result, by = winner.alone or winner.result, self.report.by
        assert result and result.test_s
        if result.tokens:
            yield from self._of_a_language_model(winner, result)
            return
        if by not in (LATENCY, FRAME, STREAMS):
            yield f"It has the best {self._quantity(by).label}, {self._shown(by, winner)}."
        waited = FRAME if FRAME in result.measurements else LATENCY
        in_race = winner.value if self.report.raced == waited and not winner.alone else None
        seconds = winner.hot_s or in_race or result.measurements[waited].value
        when_alone = "when hot" if winner.hot_s else "at that load" if result.capacity else "alone"
        how = when_alone if winner.alone else "in the race"
        takes, needs = f"takes {duration(seconds)} {how}", f"needs {size(result.peak_rss_bytes)}"
        yield f"A frame {takes}, and it {needs}." if waited == FRAME else f"It {takes}, and {needs}."
        yield from product.company_sentences(result.company)

    def _of_a_language_model(self, winner: Entry, result: Result) -> Iterator[str]:
        rate, wait = (self._shown(name, winner) for name in (GENERATION_RATE, FIRST_TOKEN))
        yield f"It generates {rate}, gives its first token after {wait}, and needs {size(result.peak_rss_bytes)}."
        yield f"Its weights are {product.weight_types(result.model.weight_types or {})}."
        if winner.quality:
            yield f"In {result.model.type}, {cost_in_words(winner.quality)}."

    def _rivals(self, winner: Entry) -> list[Rival]:
        """Those that only the race told from it. After --sustain, those are the others that ran hot."""
        by, rivals = self.report.by, list[Rival]()
        for entry, result in self.measured:
            is_level = by == self.report.raced or self._shown(by, entry) == self._shown(by, winner)
            ratio = Ratio(entry.ratio, entry.ci95, entry.doubt)
            if entry.hot_s and winner.hot_s:
                ratio = Ratio(entry.hot_s / _batch(entry) / (winner.hot_s / _batch(winner)))
            standing: Standing | None = "tied" if entry.tied else "behind" if entry.ci95 or entry.hot_s else None
            is_rival = entry is not winner and entry.place and not entry.out and is_level and not result.estimate
            if is_rival and (standing or entry.doubt == "disturbed") and bool(entry.hot_s) == bool(winner.hot_s):
                rivals.append((entry, ratio, standing))
        return rivals

    def _of_default(self, report: ComparisonReport) -> str:
        (comparison,), (_, default) = report.comparisons, report.results
        config = default.config
        where = threads(config.threads) if config.threads else config.device
        what = f"The plain default, {config.runtime} in {default.model.type} on {where},"
        if not comparison.ci95:
            why = "too disturbed" if comparison.doubt == "disturbed" else "timed too seldom"
            return f"{what} was {why} to compare."
        cost = costs(Ratio(comparison.ratio, comparison.ci95), self.quantity)
        return f"{what} {cost}, and needs {size(default.peak_rss_bytes)}."

    def _shown(self, name: str, entry: Entry) -> str:
        """The figure that it raced on has drift taken out."""
        assert entry.result
        known = {key: measurement.value for key, measurement in entry.result.measurements.items()}
        known |= {STREAMS: entry.alone.capacity.streams} if entry.alone and entry.alone.capacity else {}
        known |= entry.accuracy.metrics if entry.accuracy else {}
        known |= {} if entry.value is None else {self.report.raced: entry.value}
        return self._quantity(name).shown(known[name]) if name in known else ""

    def _table(self) -> Table:
        def figure(name: str) -> dict[str, Column]:
            return {self._quantity(name).label: lambda entry, _: self._shown(name, entry)}

        columns: dict[str, Column] = {}
        if self.has_counts:
            columns = {"estimated": lambda _, result: result.estimate and _estimated(result.estimate)}
            columns |= figure(INSTRUCTIONS) | {"arithmetic": lambda _, result: result.config.precision}
            columns["answer"] = lambda _, result: result.check and product.ANSWERS[result.check.passed]
        columns |= (figure(STREAMS) if self.report.by == STREAMS else {}) | figure(self.report.raced)
        columns["ratio"] = lambda entry, _: entry.ratio and factor(entry.ratio)
        columns["95% interval"] = lambda entry, _: _interval(entry)
        columns["hot"] = lambda entry, _: entry.hot_s and duration(entry.hot_s)
        own = [name for result in self.results for name in result.measurements if name not in (*STANDARD, *DETAILS)]
        scored = headline_metrics(entry.accuracy.metrics for entry, _ in self.measured if entry.accuracy)
        step = [] if any(result.tokens for result in self.results) else [LATENCY]  # which the rate gives
        for name in (self.report.by, *own, *step, "peak_rss_bytes", *scored):
            columns |= figure(name)
        cells = {title: [str(cell(*pair) or "") for pair in self.measured] for title, cell in columns.items()}
        filled = {title: column for title, column in cells.items() if any(column)}
        rows: list[list[Cell]] = [
            [self.label[entry.command], *(column[place] for column in filled.values()), self._remarks(entry)]
            for place, (entry, _) in enumerate(self.measured)
        ]
        return Table(["configuration", *filled, ""], rows, remarks=True)

    def _remarks(self, entry: Entry) -> Text:
        best = "best" if self.report.best else "likely best"
        standing = {best: entry is self.winner, "tied": entry.tied, "front": entry.front and self.has_trade_off}
        parts = [Text(word, "bold green" if word == best else "green") for word, holds in standing.items() if holds]
        parts += marking.styled(mark for mark in _of_its_runs(entry, marks) if mark not in self.in_every_row)
        is_news = entry.reason and entry.reason not in (self.report.error or "")
        return Text(", ").join([*parts, *([Text(entry.reason or "", "dim")] if is_news else [])])

    def _footnotes(self, notices: list[Notice]) -> Iterator[str]:
        entries, label = self.report.entries, self.quantity.label
        yield from self.labels.notes
        if self.in_every_row:
            yield f"Every row is marked {', '.join(self.in_every_row)}."
        if any(entry.ci95 for entry in entries):
            yield f"The rows took turns, so each {label} and ratio is a median with the machine's drift taken out."
        if any(entry.doubt == "no-interval" for entry in entries):
            yield "A row that had only one process has no interval."
        if len({result.model.batch for result in self.results}) > 1 and self.quantity.per_batch:
            yield f"The {label} is for a whole batch, and the ratio is for each sample."
        if self.report.by == STREAMS:
            yield "The rows raced flat out. Those that could serve the most streams were then searched, at the period."
        if self.has_trade_off:
            yield "front: no other row is both faster and better."
        if any(not entry.accuracy for entry, _ in self.measured) and any(entry.front for entry in entries):
            yield "Quality was scored only where it could change the choice."
        if estimated := [result.estimate for result in self.results if result.estimate]:
            yield from (estimates.NOT_MEASURED, *estimates.why_wider(estimated))
        elif self.has_counts:
            yield NOT_A_TIME
        if not (self.report.likely_best or all(result.system.meter.is_real for result in self.results)):
            yield "Nothing that was emulated can be named the best."
        if resumed := sum(entry.resumed for entry in entries):
            yield f"{resumed} result(s) came from an earlier start of this sweep; --fresh measures again."
        yield from marking.legend({mark for entry, _ in self.measured for mark in _of_its_runs(entry, marks)}, notices)

    def _not_measured(self) -> Iterator[Block]:
        """Each reason, with the rows that it ruled out, one a line."""
        by_reason: dict[str, list[str]] = {}
        for entry in self.report.entries:
            if not entry.result:
                at_best = f" ({self.quantity.shown(entry.at_best)} at best)" if entry.at_best else ""
                by_reason.setdefault(entry.reason or "", []).append(self.label[entry.command] + at_best)
        if by_reason:
            rows = [("\n".join(names), reason) for reason, names in by_reason.items()]
            yield from ("", Table(("not measured", "because"), rows, words=(0, 1)))


def _estimated(estimate: Estimate) -> str:
    return "{} ({})".format(*estimates.figures(estimate))


def _interval(entry: Entry) -> str:
    return bounds(entry.ci95) if entry.ci95 else "too disturbed" if entry.doubt == "disturbed" else ""


def _batch(entry: Entry) -> int:
    return (entry.result and entry.result.model.batch) or 1


def _of_its_runs(entry: Entry, marks_of: Callable[[Result], list[str]]) -> list[str]:
    """The marks of its turns in the race, of its run alone, and of its quality."""
    of_runs = [mark for result in (entry.result, entry.alone) if result for mark in marks_of(result)]
    return list(dict.fromkeys([*of_runs, *([_OF_QUALITY] if _doubts_of_quality(entry) else [])]))


def _doubts_of_quality(entry: Entry) -> list[Notice]:
    return [notice for notice in entry.scoring_warnings if mark_of(notice.code) == _OF_QUALITY]
