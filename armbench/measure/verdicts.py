"""From timings to the verdicts of a comparison."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

from armbench.measure import statistics
from armbench.measure.statistics import Verdict
from armbench.results.record import Interval, Notice, Record, Result

Gate = Literal["passed", "failed", "inconclusive"]

LOOKS = (7, 11, 18, 30, 50, 100)  # the counts of sets at which a verdict may stop a comparison
MIN_SETS = 5
_ENVIRONMENT = {
    "model": ("name", "type", "batch", "weights"),
    "config": ("runtime", "runtime_version", "target", "threads", "cpus", "device"),
    "system": ("host", "board", "arch", "emulated", "os", "kernel", "python", "power_mode"),
}


class Comparison(Record, kw_only=True):
    """A later candidate's time over the first one's. There is no `verdict` where the two cannot be compared."""

    candidate: str
    ratio: float | None = None
    ci95: Interval | None = None
    verdict: Verdict | None = None


class ComparisonReport(Record, kw_only=True):
    """`sets` counts the sets of fresh processes, and is None where the candidates were not timed together."""

    status: Literal["ok", "wrong", "failed"]
    error: str | None
    baseline: str
    margin: float
    sets: int | None
    comparisons: list[Comparison]
    gate: Gate | None
    warnings: list[Notice]
    results: list[Result]


@dataclass(frozen=True)
class Rule:
    margin: float
    fail_slower: float | None = None

    def gate(self, interval: Interval | None) -> Gate:
        limit = 1 + (self.fail_slower or 0)
        return (
            "inconclusive"
            if not interval or interval[0] <= limit < interval[1]
            else "failed"
            if interval[0] > limit
            else "passed"
        )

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
    first, warnings, comparisons = results[0], list(notices), []
    for index, (name, later) in enumerate(zip(names[1:], results[1:], strict=True)):
        comparisons.append(comparison := Comparison(candidate=name))
        if not (first.test_s and later.test_s):
            if first.status == later.status == "ok" and ratios is None:
                warnings.append(
                    Notice("no-timing", f"'{name}' or the baseline holds no timing.", "Compare results of `run`.")
                )
            continue
        if ratios:
            comparison.ratio, comparison.ci95 = statistics.ratio_estimate(ratios[index])
        else:
            comparison.ratio = later.test_s.median / first.test_s.median if first.test_s.median else None
            if (a := first.test_s.ci95) and (b := later.test_s.ci95) and a[0] > 0:
                comparison.ci95 = (b[0] / a[1], b[1] / a[0])
            warnings.append(_not_interleaved(name, first, later))
        if first.procedure != later.procedure or first.procedure == "unknown":
            message = (
                f"'{name}' was timed {_HOW[later.procedure]}, and the baseline {_HOW[first.procedure]}: no verdict."
            )
            warnings.append(Notice("unlike-procedures", message, "Time both with --once, or both without."))
            comparison.ci95 = None
        elif first.status == later.status == "ok":
            comparison.verdict = statistics.verdict(comparison.ci95, rule.margin)
    bad = next(((name, result) for name, result in zip(names, results, strict=True) if result.status != "ok"), None)
    gates = {rule.gate(c.ci95 if c.verdict else None) for c in comparisons}
    worst_first: list[Gate] = ["failed", "inconclusive", "passed"]
    return ComparisonReport(
        status=bad[1].status if bad else "ok",
        error=bad and f"'{bad[0]}' {f'failed {bad[1].error}' if bad[1].error else 'gave a wrong answer'}",
        baseline=names[0],
        margin=rule.margin,
        sets=len(ratios[0]) if ratios else None,
        comparisons=comparisons,
        gate=None if rule.fail_slower is None else next(gate for gate in worst_first if gate in gates),
        warnings=warnings,
        results=list(results),
    )


_HOW = {"warm": "warm", "once": "cold", "unknown": "in an unknown way"}


def _not_interleaved(name: str, first: Result, later: Result) -> Notice:
    differences = "; ".join(_differences(first, later)) or "nothing that is recorded"
    message = f"'{name}' and the baseline were not interleaved, so the interval does not cover drift between sittings."
    return Notice(
        "not-interleaved", f"{message} They differ in: {differences}.", "For a firmer answer, compare run lines."
    )


def _differences(first: Result, later: Result) -> Iterator[str]:
    facts = {key: attrgetter(f"{part}.{key}") for part, keys in _ENVIRONMENT.items() for key in keys}
    facts["cores"] = lambda r: ", ".join(
        f"{len(c.cpus)} {c.name} ({c.governor}, {c.max_hz} Hz)" for c in r.system.cores
    )  # type: ignore[assignment]
    for key, fact in facts.items():
        if fact(first) != fact(later):
            shown = ("unknown" if fact(result) in (None, "") else str(fact(result)) for result in (first, later))
            yield f"{key} {' against '.join(shown)}"
    if first.model.sha256 != later.model.sha256 or first.model.weights_sha256 != later.model.weights_sha256:
        yield "the model's hash"
