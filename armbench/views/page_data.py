"""All that the HTML report's scripts are given. web/data.js unpacks it."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import Any

import msgspec

from armbench.reporting import estimates
from armbench.reporting.contest_finding import MARGIN, Twin, finding_for
from armbench.reporting.contests import Contest, contests_of, particulars
from armbench.reporting.finding import Finding
from armbench.reporting.rows import NOT_A_TIME
from armbench.reporting.summary import Stored, Summary, moment
from armbench.results.marks import in_order
from armbench.results.record import Accuracy, Estimate
from armbench.results.warnings import FACT, GRAVE, mark_named
from armbench.tasks.registry import metric_named

LEVELS = {GRAVE: "grave", FACT: "fact"}
# Most settings and warnings recur word for word, so rows point into one pool of them.
POOLED = (
    *("kind", "status", "model", "machine", "type", "runtime", "runtime_version", "target", "cpus", "options"),
    *("procedure", "scenario", "error", "command"),
)
FIGURES = ("setup_s", "first_s", "test_s", "test_low_s", "test_high_s", "p99_s", "max_celsius", "joules_per_inference")
PLAIN = ("batch", "threads", "peak_rss_bytes", "instructions", "file")
UNRANKED = {"ranked": 0, "twin": None, "speed_up": None}

Numbers = dict[int, int]  # each entry's row, by the entry's id()


def data_of(summary: Summary) -> dict[str, Any]:
    """A row is a list of values, in the order of `fields`. Rows are oldest first, and others cite them by number."""
    numbers = {id(entry): number for number, entry in enumerate(summary.entries)}
    pool: dict[bytes, int] = {}
    rows: list[Any] = [None] * len(numbers)
    contests, fields, pooled, marks = [], {}, {}, set()
    for place, contest in enumerate(contests_of(summary.entries)):
        finding = finding_for(contest)
        contests.append({"model": contest.model, "place": contest.place, "finding": _finding(finding, numbers)})
        relations = {id(entry): _relations(entry, contest, numbers) for entry in contest.ranked}
        for entry in contest.entries:
            pooled = _pooled(entry, contest)
            fields = {name: pool.setdefault(msgspec.json.encode(value), len(pool)) for name, value in pooled.items()}
            fields |= _plain(entry) | {"contest": place} | relations.get(id(entry), UNRANKED)
            rows[numbers[id(entry)]] = list(fields.values())
            marks.update(pooled["marks"])
    return {
        "fields": list(fields),
        "pooled": list(pooled),
        "pool": list(map(msgspec.Raw, pool)),
        "rows": rows,
        "contests": contests,
        "marks": _marks(marks),
        "metrics": {name: _metric(name) for name in {name: None for row in summary.rows for name in row.metrics}},
        "not_a_time": NOT_A_TIME,
        "skipped": summary.skipped,
    }


def _relations(entry: Stored, contest: Contest, numbers: Numbers) -> dict[str, Any]:
    """Of a configuration that is ranked, to its twin in f32 and to its like with the fewest threads."""
    twin, speed_up = contest.f32_twin(entry), None
    base = contest.with_fewest_threads(entry)
    if base and contest.ratio(entry, base).value:
        ratio = contest.ratio(entry, base)
        ratio = ratio.inverse() if ratio.better == "lower" else ratio
        speed_up = _rounded({"value": ratio.value, "interval": ratio.interval})
        speed_up |= {"base": numbers[id(base)], "is_clear": ratio.verdict(MARGIN) != "inconclusive"}
    return {"ranked": 1, "twin": numbers[id(twin)] if twin else None, "speed_up": speed_up}


def _pooled(entry: Stored, contest: Contest) -> dict[str, Any]:
    row = entry.row
    fields = {name: getattr(row, name) for name in POOLED}
    accuracy = contest.accuracy(entry)
    lender = contest.scored_f32 if accuracy and not entry.accuracy else None
    is_doubt_lent = lender and "doubtful-quality" in lender.row.marks and "doubtful-quality" not in row.marks
    return fields | {
        "marks": [*row.marks, "doubtful-quality"] if is_doubt_lent else row.marks,
        "warnings": [f"{warning.message} {warning.remedy}" for warning in row.warnings],
        "facts": particulars(entry).facts,
        "score": _score(accuracy, lender) if accuracy and accuracy.metrics else None,
    }


def _plain(entry: Stored) -> dict[str, Any]:
    row, when = entry.row, moment(entry.row.date)
    return {
        **{name: getattr(row, name) for name in PLAIN},
        **{name: _rounded(getattr(row, name)) for name in FIGURES},
        "time": round(when.timestamp()) if when.year > 1 else None,
        "estimate": row.estimate and _estimate(row.estimate),
        "series": entry.series,
        "history": entry.history,
        "detail": _rounded(msgspec.to_builtins(entry.detail)),
        "profile": entry.layers and {"count": entry.layers.count, "total": entry.layers.total},
    }


def _estimate(estimate: Estimate) -> dict[str, Any]:
    figures = _rounded({"s": estimate.s, "low_s": estimate.low_s, "high_s": estimate.high_s})
    in_full = " ".join([f"It takes {estimates.sentence(estimate)}.", *estimates.why_wider([estimate])])
    short = f"about {estimates.roughly(estimate.s)}"
    return {**figures, "short": short, "brief": estimates.brief(estimate), "full": in_full}


def _rounded(value: Any) -> Any:
    """Five figures are more than the page shows, and a quarter of what JSON would spend."""
    if isinstance(value, float):
        return float(f"{value:.5g}")
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    return [_rounded(item) for item in value] if isinstance(value, list | tuple) else value


def _score(accuracy: Accuracy, lender: Stored | None) -> dict[str, Any]:
    dataset = accuracy.dataset or "an unnamed dataset"
    return {
        "dataset": dataset,
        "short": PurePath(dataset).name or dataset,
        "count": accuracy.count,
        "metrics": accuracy.metrics,
        "ci95": accuracy.ci95,
        "lender": lender.row.runtime if lender else None,
    }


def _finding(finding: Finding | None, numbers: Numbers) -> dict[str, Any] | None:
    def cited(part: str | Stored | Twin) -> object:
        if isinstance(part, Twin):
            return {"twin": numbers[id(part.entry)]}
        return part if isinstance(part, str) else numbers[id(part)]

    if not finding:
        return None
    lists = {"speed": finding.speed, "trades": finding.trades, "notes": finding.notes}
    return {
        "standing": finding.standing,
        "leader": cited(finding.leader) if finding.leader else None,
        "figure": finding.figure,
        **{name: [list(map(cited, sentence)) for sentence in sentences] for name, sentences in lists.items()},
    }


def _marks(wanted: set[str]) -> list[dict[str, str]]:
    """The gravest first."""
    found = {name: mark_named(name) for name in in_order(sorted(wanted))}
    return [
        {"name": name, "meaning": mark.meaning, "level": LEVELS.get(mark.severity, "doubt")}
        for name, mark in found.items()
    ]


def _metric(name: str) -> dict[str, Any]:
    """Its label, and the parts of its Python format, such as "{:.1f} dB"."""
    metric = metric_named(name)
    form = re.fullmatch(r"\{:\.(\d+)([%fg])\}(.*)", metric.form)
    digits, style, unit = form.groups() if form else ("4", "g", "")
    return {"label": metric.label, "digits": int(digits), "style": style, "unit": unit, "better": metric.better}
