"""From timings or counts to the verdicts of a comparison."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from armbench.measure import statistics
from armbench.measure.recording import UNFINISHED
from armbench.results.migration import identity_of
from armbench.results.record import Interval, Notice, Result, Status
from armbench.results.reports import Basis, Comparison, ComparisonReport, Gate

LOOKS = (7, 11, 18, 30, 50, 100)  # the counts of sets at which a verdict may stop a comparison
MIN_SETS = 5
_ENVIRONMENT = {
    "model": ("name", "type", "batch", "weights"),
    "config": ("runtime", "runtime_version", "target", "threads", "cpus", "device"),
    "system": ("host", "board", "arch", "emulated", "os", "kernel", "python", "power_mode"),
}
_COUNTED_ON = {
    "runtime": attrgetter("config.runtime"),
    "runtime version": attrgetter("config.runtime_version"),
    "core": attrgetter("counters.core"),
    "architecture": attrgetter("system.arch"),
    "counter": attrgetter("counters.source"),
}


@dataclass(frozen=True)
class Rule:
    margin: float
    fail_slower: float | None = None
    by: Basis = "time"

    def gate(self, interval: Interval | None) -> Gate:
        limit = 1 + (self.fail_slower or 0)
        if not interval or interval[0] <= limit < interval[1]:
            return "inconclusive"
        return "failed" if interval[0] > limit else "passed"

    def enough(self, ratios: Sequence[Sequence[float]], out_of_time: bool) -> bool:
        """The stopping rule. Each look is a chance to stop on a wrong interval, so there are only a few."""
        sets = len(ratios[0])
        if sets >= LOOKS[-1] or (out_of_time and sets >= MIN_SETS):
            return True
        return sets in LOOKS and all(self._settled(statistics.ratio_estimate(series)[1]) for series in ratios)

    def _settled(self, interval: Interval | None) -> bool:
        outcome = statistics.verdict(interval, self.margin) if self.fail_slower is None else self.gate(interval)
        return outcome != "inconclusive"


def judge(
    names: Sequence[str],
    results: Sequence[Result],
    rule: Rule,
    ratios: Sequence[Sequence[float]] | None = None,
    notices: Sequence[Notice] = (),
) -> ComparisonReport:
    """`ratios` come from interleaving; without them, each result's own interval has to serve."""
    warnings, comparisons = list(notices), []
    for index, (name, later) in enumerate(zip(names[1:], results[1:], strict=True)):
        if rule.by == "instructions":
            comparison, doubts = _compare_counts(name, results[0], later, rule)
        else:
            comparison, doubts = _compare_times(name, results[0], later, rule, ratios[index] if ratios else None)
        comparisons.append(comparison)
        warnings += doubts
    status, error = _trouble(names, results)
    return ComparisonReport(
        status=status,
        error=error,
        by=rule.by,
        baseline=names[0],
        margin=rule.margin,
        sets=len(ratios[0]) if ratios else None,
        comparisons=comparisons,
        gate=None if rule.fail_slower is None else _worst_gate(comparisons, rule),
        warnings=warnings,
        results=list(results),
    )


def _compare_times(
    name: str, first: Result, later: Result, rule: Rule, ratios: Sequence[float] | None
) -> tuple[Comparison, list[Notice]]:
    comparison, doubts = Comparison(candidate=name), []
    both_ok = first.status == later.status == "ok"
    if not (first.test_s and later.test_s):
        if both_ok and ratios is None:
            doubts.append(
                Notice("no-timing", f"'{name}' or the baseline holds no timing.", "Compare results of `run`.")
            )
        return comparison, doubts
    if ratios:
        comparison.ratio, comparison.ci95 = statistics.ratio_estimate(ratios)
    else:
        comparison.ratio = later.test_s.median / first.test_s.median if first.test_s.median else None
        if (a := first.test_s.ci95) and (b := later.test_s.ci95) and a[0] > 0:
            comparison.ci95 = (b[0] / a[1], b[1] / a[0])
        doubts.append(_not_interleaved(name, first, later))
    if first.procedure != later.procedure or first.procedure == "unknown":
        message = f"'{name}' was timed {_HOW[later.procedure]}, and the baseline {_HOW[first.procedure]}: no verdict."
        doubts.append(Notice("unlike-procedures", message, "Time both with --once, or both without."))
        comparison.ci95 = None
    elif both_ok:
        comparison.verdict = statistics.verdict(comparison.ci95, rule.margin)
    return comparison, doubts


def _compare_counts(name: str, first: Result, later: Result, rule: Rule) -> tuple[Comparison, list[Notice]]:
    comparison, doubts = Comparison(candidate=name), []
    if first.counters and later.counters:
        comparison.ratio = ratio = later.counters.instructions / first.counters.instructions
        if first.status == later.status == "ok":
            comparison.verdict = statistics.verdict((ratio, ratio), rule.margin)
        if unlike := unlike_counts(first, later):
            message = f"'{name}' and the baseline differ in {unlike}, so fewer instructions need not mean less time."
            doubts.append(Notice("unlike-counts", message, "Time both on a real board."))
    return comparison, doubts


def unlike_counts(first: Result, later: Result) -> str:
    """How two counts differ in the code that ran or in what ran it. It is empty if they do not."""
    pairs = ((label, read(first), read(later)) for label, read in _COUNTED_ON.items())
    return ", ".join(f"{label} ({after} against {before})" for label, before, after in pairs if before != after)


def _trouble(names: Sequence[str], results: Sequence[Result]) -> tuple[Status, str | None]:
    """When one candidate fails, the others are left unfinished, and are not the ones to blame."""
    bad = [(name, result) for name, result in zip(names, results, strict=True) if result.status != "ok"]
    if not bad:
        return "ok", None
    name, result = min(bad, key=lambda pair: pair[1].error_code == UNFINISHED)
    return result.status, f"'{name}' failed {result.error}" if result.error else f"'{name}' gave a wrong answer"


def _worst_gate(comparisons: Sequence[Comparison], rule: Rule) -> Gate:
    def interval(comparison: Comparison) -> Interval | None:
        ratio = comparison.ratio
        return (ratio, ratio) if ratio and rule.by == "instructions" else comparison.ci95

    return worst([rule.gate(interval(comparison) if comparison.verdict else None) for comparison in comparisons])


def worst(gates: Sequence[Gate]) -> Gate:
    if "failed" in gates:
        return "failed"
    return "inconclusive" if "inconclusive" in gates else "passed"


_HOW = {"warm": "warm", "once": "cold", "unknown": "in an unknown way"}


def _not_interleaved(name: str, first: Result, later: Result) -> Notice:
    differences = "; ".join(_differences(first, later)) or "nothing that is recorded"
    message = f"'{name}' and the baseline were not interleaved, so the interval does not cover drift between sittings."
    return Notice(
        "not-interleaved", f"{message} They differ in: {differences}.", "For a firmer answer, compare run lines."
    )


def _differences(first: Result, later: Result) -> Iterator[str]:
    before, after = _circumstances(first), _circumstances(later)
    for key in before | after:
        if before.get(key) != after.get(key):
            yield f"{key} {before.get(key, 'default')} against {after.get(key, 'default')}"
    if first.model.sha256 != later.model.sha256 or first.model.weights_sha256 != later.model.weights_sha256:
        yield "the model's hash"


def _circumstances(result: Result) -> dict[str, str]:
    facts = {key: attrgetter(f"{part}.{key}")(result) for part, keys in _ENVIRONMENT.items() for key in keys}
    facts["cores"] = ", ".join(f"{len(c.cpus)} {c.name} ({c.governor}, {c.max_hz} Hz)" for c in result.system.cores)
    shown = {key: "unknown" if value in (None, "") else str(value) for key, value in facts.items()}
    return shown | identity_of(result).further_settings()
