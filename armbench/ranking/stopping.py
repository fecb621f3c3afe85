"""When enough processes have been timed. A sweep's own rule is its policy, in measure/sweep/."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import median

from armbench.options import TimingOptions
from armbench.ranking import statistics

MIN_SETS, MAX_SETS = 5, 100
LOOKS = (7, 11, 18, 30, 50)  # the counts of sets at which a verdict may stop a comparison
PARTING_S = 9  # what a race gets beyond its runners' shares, to tell the last two apart


def default_budget_s(fastest_s: float, runners: int = 1) -> float:
    """Each runner's share is set by the fastest latency, so that slow ones do not prolong a race."""
    share_s = min(max(500 * fastest_s, 1), 30)
    return runners * share_s + (PARTING_S if runners > 1 else 0)


def run_is_over(figures: Sequence[float], latencies: Sequence[float], spent_s: float, options: TimingOptions) -> bool:
    """`figures` are each process's main measurement."""
    if options.once or options.processes:
        return len(figures) >= (options.processes or 1)
    if len(figures) < MIN_SETS:
        return False
    budget_s = default_budget_s(median(latencies)) if options.budget is None else options.budget
    return spent_s >= budget_s or len(figures) >= MAX_SETS or statistics.half_width(figures) <= options.interval


def comparison_is_over(sets: int, out_of_time: bool, is_settled: Callable[[], bool]) -> bool:
    """Each look is a chance to stop on a wrong interval, so there are only a few."""
    if sets >= MAX_SETS or (out_of_time and sets >= MIN_SETS):
        return True
    return sets in LOOKS and is_settled()
