"""`sweep`: measure every combination, then name the best one that meets the limits."""

from __future__ import annotations

from typing import Any

from armbench.loading.models import locate
from armbench.measure.combinations import combinations
from armbench.measure.every_runtime import EveryRuntime
from armbench.measure.interleaving import interleave
from armbench.measure.job import open_job
from armbench.measure.limits import Limits
from armbench.measure.recording import Recording
from armbench.measure.scoring import Samples
from armbench.measure.sweeping import Sweep
from armbench.measure.verdicts import Rule
from armbench.options import DEFAULT_MARGIN, parsed, values
from armbench.results.record import Notice, Result, Status
from armbench.results.reports import Choice, ComparisonReport, Entry, SweepReport
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import PathLike
from armbench.support.log import takes_verbose


@takes_verbose
def sweep(
    *models: PathLike,
    max_latency: str | float | None = None,
    max_memory: str | float | None = None,
    min_top1: str | float | None = None,
    dataset: PathLike | None = None,
    limit: int | None = None,
    margin: str | float = DEFAULT_MARGIN,
    fresh: bool = False,
    label_offset: int = 0,
    **options: Any,
) -> SweepReport:
    """Do what `armbench sweep` does. The keywords are its options, each swept one a list or comma-separated text."""
    minimums = {} if min_top1 is None else {"top1": parsed("min_top1", values.share, min_top1)}
    limits = Limits.parse(max_latency, max_memory, minimums)
    rule = Rule(parsed("margin", values.percentage, margin))
    if minimums and not dataset:
        raise UsageError("--min-top1 needs --dataset")
    if not models:
        raise UsageError("sweep needs a model")
    for model in models:
        locate(model)
    every = EveryRuntime()
    runs = every.spelled_out(combinations([str(model) for model in models], options))
    plan = Sweep(runs, Samples.open(dataset, limit, label_offset) if dataset else None, fresh)
    plan.measure_all()

    results = [entry.result for entry in plan.entries if entry.result]
    if not results:
        raise UnsupportedError(f"no combination is possible: {plan.entries[0].reason}")
    for entry in plan.entries:
        if entry.result:
            entry.reason = limits.broken_by(entry.result, entry.accuracy)
    best, warnings = _choose(plan, limits, rule)
    status, error = _outcome(results, any(entry.result and not entry.reason for entry in plan.entries))
    return SweepReport(status=status, error=error, entries=plan.entries, best=best, warnings=every.notices + warnings)


def _outcome(results: list[Result], some_meet_limits: bool) -> tuple[Status, str | None]:
    bad = [result for result in results if result.status != "ok"]
    if bad:
        return bad[0].status, f"{len(bad)} of {len(results)} runs failed or were wrong"
    return ("ok", None) if some_meet_limits else ("failed", "nothing meets the limits")


def _choose(plan: Sweep, limits: Limits, rule: Rule) -> tuple[Choice | None, list[Notice]]:
    """The fastest for each sample. The winner of many is partly the luckiest, so the top two are timed again."""
    eligible = [entry for entry in plan.entries if entry.result and not (entry.reason or entry.result.system.emulated)]
    finalists = sorted(eligible, key=_seconds_per_sample)[:2]
    if not finalists:
        return None, []
    winner, confirmation, notices = finalists[0], None, []
    if len(finalists) > 1:
        recordings = [Recording(plan.subject_of(entry)) for entry in finalists]
        confirmation = interleave([entry.command for entry in finalists], recordings, rule)
        winner, miss = _confirmed(finalists, confirmation, limits)
        if miss:
            message = f"Measured again, the best missed: {miss}."
            notices.append(Notice("unconfirmed", message, "Leave more room, or sweep again with --fresh."))
    assert winner.result
    with open_job(plan.subject_of(winner)) as job:
        artifact = job.artifact
    if artifact.hash != winner.result.model.artifact_sha256:
        message = "The artifact has been made again since it was timed, and is not the same."
        notices.append(Notice("unconfirmed", message, "Sweep again with --fresh."))
    choice = Choice(command=winner.command, artifact=str(artifact.path), confirmation=confirmation)
    return choice, notices + limits.doubts(winner.result, winner.accuracy) + winner.result.warnings


def _confirmed(finalists: list[Entry], confirmation: ComparisonReport, limits: Limits) -> tuple[Entry, str | None]:
    """The better of the two when timed again, and the limit that it then missed, if any."""
    (leader, rival), (leader_again, rival_again) = finalists, confirmation.results
    leader_miss = limits.broken_by(leader_again, leader.accuracy)
    rival_miss = limits.broken_by(rival_again, rival.accuracy)
    if bool(leader_miss) != bool(rival_miss):
        rival_wins = bool(leader_miss)
    else:
        batches = (rival_again.model.batch or 1) / (leader_again.model.batch or 1)
        rival_wins = (confirmation.comparisons[0].ratio or batches) < batches
    return (rival, rival_miss) if rival_wins else (leader, leader_miss)


def _seconds_per_sample(entry: Entry) -> float:
    assert entry.result and entry.result.test_s
    return entry.result.test_s.median / (entry.result.model.batch or 1)
