"""The one loop that times fresh processes, set after set. `run`, `compare` and `sweep` each give it a rule."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from armbench.machines.failures import WorkerFailure
from armbench.measure.timing.series import Series
from armbench.measure.timing.turns import Turns
from armbench.ranking.stopping import MIN_SETS
from armbench.support import progress
from armbench.support.threads import in_parallel

LARGEST_HEAT = 16  # a longer round would let the machine drift within it
LARGEST_OVER_SSH = 6  # more would take a second connection, and perhaps a second password
AMPLE_FACTOR, AMPLE_BASE = 30, 1e9  # more than a worker takes, even with CUDA, from its artifact's size

Runners = Sequence[Series]  # the first is in every heat, which links them, and the rest are in order of need
Rule = Callable[[], Sequence[Runners]]


def race(rule: Rule, seconds_each: float = 0) -> bool:
    """Time one set after another, until the rule names no runners. Returns whether they all fitted side by side.

    The rule may name several groups, each on a board of its own. Those race at the same time.
    """
    fitted: list[bool] = []
    with progress.task("Timing") as update:
        while groups := rule():
            update(*_progress(groups))
            in_parallel([partial(_one_set, runners, seconds_each, fitted) for runners in groups])
    return all(fitted)


def _progress(groups: Sequence[Runners]) -> tuple[int, int, str]:
    everyone = [series for runners in groups for series in runners]
    done, first = min(len(series.processes) for series in everyone), everyone[0]
    who = f"{len(everyone)} in turns, set" if everyone[1:] else f"{first.recording.job.subject.model.name}, process"
    return done, first.options.processes or max(MIN_SETS, done + 1), f"Timing {who} {done + 1}"


def _one_set(runners: Runners, seconds_each: float, fitted: list[bool]) -> None:
    """Of the first two runners, and as many more as fit beside them."""
    if len(runners) == 1:
        Turns(runners, seconds_each).alone()
        return
    if any(series.workload.takes_whole_turns for series in runners):
        Turns(runners, seconds_each).one_by_one()
        return
    free, heat = _free_memory(runners), list[Series]()
    for series in runners:
        larger = [*heat, series]
        if len(larger) > 1 and _is_few(larger) and not _fits(larger, free):
            Turns([one for one in larger if not (one.weight_bytes or one.failure)], 0).weigh()
        if len(larger) <= 2 or (_is_few(larger) and _fits(larger, free)):
            heat = larger
    fitted.append(_fits(heat, free))
    turns = Turns(heat, seconds_each)
    if _fits(heat, free):
        turns.side_by_side()
    else:
        turns.one_by_one()


def _free_memory(runners: Runners) -> dict[str | None, float]:
    free: dict[str | None, float] = {}
    for host, machine in {series.options.host: series.machine for series in runners}.items():
        try:
            free[host] = machine.available_bytes() or math.inf
        except WorkerFailure:  # its series will meet that in their own turns
            free[host] = math.inf
    return free


def _is_few(heat: Runners) -> bool:
    over_ssh = Counter(series.options.host for series in heat if series.options.host)
    return len(heat) <= LARGEST_HEAT and max(over_ssh.values(), default=0) <= LARGEST_OVER_SSH


def _fits(heat: Runners, free: dict[str | None, float]) -> bool:
    """Whether each can have a worker at the same time. Weighing costs a process, which ample memory spares."""
    needed: Counter[str | None] = Counter()
    for series in heat:
        sizes = [one.job.artifact.size for one in (series.recording, *series.recording.neighbours)]
        ample = series.workers * int(AMPLE_FACTOR * max(sizes) + AMPLE_BASE)
        peaks = [process.peak_rss_bytes or 0 for process in series.processes]
        needed[series.options.host] += max([series.weight_bytes or ample, *peaks])
    return all(needed[host] <= free[host] for host in needed)
