"""`sweep`: measure every combination, then name the best one that meets the limits."""

from __future__ import annotations

import platform
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Literal

from armbench.commands.compare import interleave
from armbench.commands.evaluate import score
from armbench.commands.run import measure
from armbench.loading.models import locate
from armbench.machines import conditions
from armbench.machines.link import Link
from armbench.machines.machine import Machine
from armbench.measure.combinations import combinations
from armbench.measure.job import Job
from armbench.measure.limits import Limits
from armbench.measure.verdicts import ComparisonReport, Rule
from armbench.options import DEFAULT_MARGIN, Options, parsed, values
from armbench.results import store
from armbench.results.record import Accuracy, Notice, Record, Result
from armbench.support import progress
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError
from armbench.support.files import PathLike, text_hash


class Entry(Record, kw_only=True):
    """One combination. `result` is None if it is impossible; `reason` says why, or why it cannot be chosen."""

    command: str
    result: Result | None = None
    accuracy: Accuracy | None = None
    reason: str | None = None
    resumed: bool = False


class Choice(Record, kw_only=True):
    """`artifact` is the very file that was timed. `confirmation` is a fresh comparison of the two best."""

    command: str
    artifact: str
    confirmation: ComparisonReport | None


class SweepReport(Record, kw_only=True):
    status: Literal["ok", "wrong", "failed"]
    error: str | None
    entries: list[Entry]
    best: Choice | None
    warnings: list[Notice]


def sweep(
    *models: PathLike,
    max_latency: str | float | None = None,
    max_memory: str | float | None = None,
    min_top1: str | float | None = None,
    dataset: PathLike | None = None,
    limit: int | None = None,
    margin: str | float = DEFAULT_MARGIN,
    fresh: bool = False,
    **options: Any,
) -> SweepReport:
    """Do what `armbench sweep` does. The keywords are its options, each swept one a list or comma-separated text."""
    limits, rule = Limits.parse(max_latency, max_memory, min_top1), Rule(parsed("margin", values.percentage, margin))
    limits.require_dataset(dataset)
    if not models:
        raise UsageError("sweep needs a model")
    for model in models:
        locate(model)
    plan = _Sweep(combinations([str(model) for model in models], options), dataset, limit, fresh)
    plan.measure_all()
    ran = [entry for entry in plan.entries if entry.result]
    if not ran:
        raise UnsupportedError(f"no combination is possible: {plan.entries[0].reason}")
    for entry in ran:
        assert entry.result
        entry.reason = limits.broken_by(entry.result, entry.accuracy)
    best, warnings = plan.choose(limits, rule)
    bad = [entry.result for entry in ran if entry.result and entry.result.status != "ok"]
    error = (
        f"{len(bad)} of {len(ran)} runs failed or were wrong" if bad else None if best else "nothing meets the limits"
    )
    status = bad[0].status if bad else "ok" if best else "failed"
    return SweepReport(status=status, error=error, entries=plan.entries, best=best, warnings=warnings)


class _Sweep:
    def __init__(
        self, runs: list[tuple[str, Options]], dataset: PathLike | None, limit: int | None, fresh: bool
    ) -> None:
        self.runs = {options.command("run", model): (model, options) for model, options in runs}
        self.entries = [Entry(command=command) for command in self.runs]
        self.dataset, self.limit = dataset, limit
        self.id = text_hash(platform.node(), sorted(self.runs))[:16]
        folder = runs[0][1].results
        store.make_ready(folder)
        self.earlier = [] if fresh else store.results_of_sweep(folder, self.id)
        self.links: list[Link] = []  # held, so that each board is logged in to once
        self.loading = threading.Lock()  # a model file is run with the process's path and output changed
        if dataset:
            from armbench.datasets.opening import open_dataset

            open_dataset(dataset)

    def measure_all(self) -> None:
        """Boards run side by side, and each runs one thing at a time."""
        by_host = defaultdict(list)
        for entry in self.entries:
            by_host[self.runs[entry.command][1].host].append(entry)
        _in_parallel([lambda entries=entries: self._measure_on_host(entries) for entries in by_host.values()])  # type: ignore[misc]

    def choose(self, limits: Limits, rule: Rule) -> tuple[Choice | None, list[Notice]]:
        """The fastest for each sample. The winner of many is partly the luckiest, so the top two are timed again."""
        ranked = sorted((entry for entry in self.entries if not entry.reason), key=_seconds_per_sample)[:2]
        if not ranked:
            return None, []
        jobs, confirmation, winner, notices = [self._job(entry) for entry in ranked], None, 0, []
        if len(jobs) > 1:
            confirmation = interleave([entry.command for entry in ranked], jobs, rule)
            broken = [limits.broken_by(job.result, entry.accuracy) for job, entry in zip(jobs, ranked, strict=True)]
            ratio = (confirmation.comparisons[0].ratio or 1) * jobs[0].model.batch / jobs[1].model.batch
            winner = int((bool(broken[1]), ratio) < (bool(broken[0]), 1))
            if broken[winner]:
                message = f"Measured again, the best missed: {broken[winner]}."
                notices.append(Notice("unconfirmed", message, "Leave more room, or sweep again with --fresh."))
        entry, job = ranked[winner], jobs[winner]
        assert entry.result
        with job.closing:
            artifact = job.artifact
        if artifact.hash != entry.result.model.artifact_sha256:
            message = "The artifact has been made again since it was timed, and is not the same."
            notices.append(Notice("unconfirmed", message, "Sweep again with --fresh."))
        choice = Choice(command=entry.command, artifact=str(artifact.path), confirmation=confirmation)
        return choice, notices + limits.doubts(entry.result, entry.accuracy) + entry.result.warnings

    def _measure_on_host(self, entries: list[Entry]) -> None:
        options = self.runs[entries[0].command][1]
        with (
            ExitStack() as closing,
            progress.task(f"Sweeping {options.host or 'this machine'}", len(entries)) as update,
        ):
            with suppress(ArmbenchError):  # each entry will then say what is wrong
                machine = closing.enter_context(Machine(options))
                self.links.append(machine.link)
                for notice in conditions.notices(conditions.summarise(machine.readings()[-1:], [], [], 0)):
                    print(f"armbench: before the sweep: {notice.message} {notice.remedy}", file=sys.stderr)
            for done, entry in enumerate(entries):
                update(done)
                try:
                    self._measure(entry)
                except UsageError as error:
                    entry.reason = str(error)

    def _measure(self, entry: Entry) -> None:
        job = self._job(entry)
        entry.result = self._finished(job)
        entry.resumed = bool(entry.result)
        entry.result = entry.result or measure(job)
        if self.dataset and entry.result.status == "ok":
            job = self._job(entry, "eval")
            scored = self._finished(job) or score(job, self.dataset, self.limit)
            entry.accuracy = scored.accuracy

    def _job(self, entry: Entry, kind: Literal["run", "eval"] = "run") -> Job:
        model, options = self.runs[entry.command]
        with self.loading:
            job = Job(model, options.untimed() if kind == "eval" else options, kind)
        subject = (entry.command, job.result.model.sha256, job.result.model.weights_sha256)
        job.result.sweep = f"{self.id}-{text_hash(subject, kind == 'eval' and (str(self.dataset), self.limit))[:16]}"
        return job

    def _finished(self, job: Job) -> Result | None:
        """The latest result of this very measurement. One that lost its connection is tried again."""
        same = (r for r in reversed(self.earlier) if r.sweep == job.result.sweep)
        return next((r for r in same if "connection" not in (r.error or "")), None)


def _seconds_per_sample(entry: Entry) -> float:
    assert entry.result and entry.result.test_s
    return entry.result.test_s.median / (entry.result.model.batch or 1)


def _in_parallel(tasks: list[Callable[[], None]]) -> None:
    """The first runs on this thread. The others' threads end with the process, as an executor's would not on Ctrl-C."""
    errors: list[BaseException] = []

    def guarded(task: Callable[[], None]) -> None:
        try:
            task()
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=guarded, args=(task,), daemon=True) for task in tasks[1:]]
    for thread in threads:
        thread.start()
    tasks[0]()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
