"""Does each step that the policy asks for, and enters what came of it in the rows. It chooses nothing."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from armbench.machines.failures import WorkerFailure
from armbench.measure.job import Job, NoRoom
from armbench.measure.quality import loss
from armbench.measure.quality.kinds import score_on
from armbench.measure.recording import Recording, open_recording, record
from armbench.measure.recording.draft import Draft
from armbench.measure.sweep.combinations import Combination
from armbench.measure.sweep.policy import Prepare, Race, RunAlone, Score, Step, next_step
from armbench.measure.sweep.row import OUT_OF_TIME, Reason, Row, State
from armbench.measure.sweep.shared import Shared
from armbench.measure.sweep.storing import SweepStore
from armbench.measure.sweep.terms import Terms
from armbench.measure.timing.alone import measure_alone
from armbench.measure.timing.race import Runners, race
from armbench.measure.timing.series import Series
from armbench.options.values import MAX
from armbench.ranking.ratios import Evidence
from armbench.results.identity import HISTORY
from armbench.results.record import IMPLAUSIBLE, Quality, Result
from armbench.support import deadline, progress
from armbench.support.errors import UsageError
from armbench.support.files import NotWritten

SET_S = 0.1  # for each row


class Executor:
    """`start` is when the sweep began, on the monotonic clock. What it keeps for a row goes by the row's number."""

    def __init__(self, shared: Shared, store: SweepStore, terms: Terms, start: float) -> None:
        self._shared, self._store, self._terms, self._samples, self._start = shared, store, terms, shared.samples, start
        self._recordings: dict[int, Recording] = {}
        self._series: dict[int, Series] = {}
        self._unstored: set[int] = set()
        self._scores: dict[Combination, Result | None] = {}
        self._qualities: dict[Combination, Quality | None] = {}
        self.rows: list[Row] = []
        self.ran_out_of_time = self.lacked_memory = False

    def run(self, rows: Sequence[Row]) -> None:
        self.rows = list(rows)
        with progress.task("Preparing") as update:
            while step := self._next_step():
                update(sum(row.state is not State.NEW for row in self.rows), len(self.rows), "Sweeping")
                self._do_in_time(step)
        if time.monotonic() - self._start >= self._terms.total_budget_s:
            self._give_up_scoring()
        self._save()

    def _do_in_time(self, step: Step) -> None:
        until_s = min(step.until_s if isinstance(step, Prepare) else math.inf, self._terms.total_budget_s)
        try:
            with deadline.at(self._start + until_s):
                self._do(step)
        except deadline.OutOfTime:
            self.ran_out_of_time = True
            if isinstance(step, Prepare):
                self._update(step.row, state=State.OUT, reason=OUT_OF_TIME, result=None)

    def _give_up_scoring(self) -> None:
        """So that no row wins on a quality that nobody has measured."""
        self.ran_out_of_time = True
        for row in self.rows:
            self._update(row, scoring_was_tried=bool(self._samples and row.result))

    def job_of(self, row: Row) -> Job:
        return self._recordings[row.number].job

    def _next_step(self) -> Step | None:
        return next_step(self.rows, self._terms, time.monotonic() - self._start)

    def _do(self, step: Step) -> None:
        if isinstance(step, Score | RunAlone):  # these may take long, and be interrupted
            self._save()
        match step:
            case Prepare(row):
                self._prepare(row)
            case Race():
                race(self._runners, SET_S)
            case Score(row):
                self._score(row)
            case RunAlone(row):
                self._run_alone(row)

    def _update(self, row: Row, **changes: Any) -> None:
        self.rows[row.number] = replace(self.rows[row.number], **changes)

    def _prepare(self, row: Row) -> None:
        """Build and send its artifact, and take its result from an earlier start of the sweep if there is one."""
        self.rows[row.number : row.number + 1] = [row]
        with self._ending_only(row):
            draft = self._store.draft(self._shared.subject(row.combination))
            with self._entering_failure(row, draft):
                machine = self._shared.machine(row.options)
                recording = self._recordings[row.number] = self._shared.enter_context(open_recording(draft, machine))
                assert draft.result.identity
                subject, configuration = draft.subject, draft.result.identity.key(HISTORY)
                self._update(row, state=State.READY, configuration=configuration, has_quality=subject.has_quality)
                self._update(row, is_uncalibrated=bool(subject.calibration and not subject.options.calibration))
                if earlier := self._store.earlier(recording):
                    self._update(row, resumed=True)
                    self._enter(row, earlier)
                    draft.enter_quality(earlier.quality)
                    return
                if not (self._samples or row.is_probe):
                    draft.enter_quality(self._quality(row, recording.job))
                if machine.meter.counts:
                    measure_alone(recording)
                    self._enter(row, recording.judged().finished(), is_new=True)

    def _quality(self, row: Row, job: Job) -> Quality | None:
        """Without a dataset. Once for all the rows that give the same answers."""
        if (combination := row.combination.for_scoring) not in self._qualities:
            self._qualities[combination] = loss.on_own_samples(job)
        return self._qualities[combination]

    def _runners(self) -> list[Runners]:
        """The race's rule. It enters the last set, and goes on for as long as the policy asks for another."""
        for number, series in list(self._series.items()):
            row = self.rows[number]
            if row.state is not State.OUT and (series.failure or len(series.processes) > row.sets):
                self._conclude(row, series)
        step = self._next_step()
        if not isinstance(step, Race):
            return []
        self._save(but={row.number for group in step.groups for row in group})
        groups: list[Runners] = [list(filter(None, map(self._series_of, group))) for group in step.groups]
        return groups if all(groups) else []

    def _series_of(self, row: Row) -> Series | None:
        if row.number not in self._series:
            recording = self._recordings[row.number]
            with self._ending_only(row), self._entering_failure(row, recording.draft):
                self._series[row.number] = Series(recording, row.result)
        return self._series.get(row.number)

    def _conclude(self, row: Row, series: Series) -> None:
        """On a copy of its draft, since it may have more sets yet."""
        draft = series.recording.draft.copy()
        with self._ending_only(row), self._entering_failure(row, draft):
            series.enter_in(draft)
            self._update(row, spent_s=series.spent_s, measures_power=series.watch.measures_power)
            self._enter(row, series.recording.judged(draft).finished(), is_new=True)

    def _enter(self, row: Row, result: Result, is_new: bool = False) -> None:
        self._update(row, result=result, sets=len(result.processes))
        self._unstored |= {row.number} if is_new else set()
        if result.status != "ok":
            self._update(row, state=State.OUT, reason=Reason(result.status, result.error or "the answer is wrong"))
            return
        state = State.COUNTED if result.system.meter.counts else State.TIMED
        self._update(row, state=state, evidence=self._evidence(result))
        self._update(row, can_be_cleaned=self._can_be_cleaned(row, result), is_on_gpu=result.config.is_on_gpu)
        self._share_scores()

    def _evidence(self, result: Result) -> Evidence | None:
        evidence = Evidence.of(result, self._terms.raced)
        return evidence.divided_by(result.model.batch or 1) if evidence and self._terms.quantity.per_batch else evidence

    def _can_be_cleaned(self, row: Row, result: Result) -> bool:
        """What a runtime warns of in a user's own file, such as weights that are listed as inputs, slows it."""
        was_warned = any(notice.code == "runtime-warning" for notice in result.warnings)
        return bool(was_warned and result.model.artifact == "original" and self.job_of(row).subject.model.graph)

    def _run_alone(self, row: Row) -> None:
        """A run that decides is kept, to be resumed. Any other is stored only if it is bad."""
        terms, alone = self._terms, row.combination
        if terms.chooses_alone:
            search = {"streams": MAX, "period": terms.period_s} if terms.seeks_capacity else {}
            alone = alone.changed(sustain=terms.sustain_s, processes=None, runs=None, **search)
        with self._ending_only(row):
            draft = self._store.draft(self._shared.subject(alone))
            machine = self._shared.machine(row.options)
            if terms.chooses_alone:
                result = self._store.reuse_or_record(draft, measure_alone, machine)
            elif (result := record(draft, measure_alone, machine)).status != "ok":
                self._store.save(result)
            may_rank_it = row.is_on_gpu and result.status == "ok" and not terms.chooses_alone
            self._update(row, alone=result, evidence_alone=self._evidence(result) if may_rank_it else None)

    def _score(self, row: Row) -> None:
        """Once for all the rows that give the same answers."""
        samples, combination = self._samples, row.combination.for_scoring
        assert samples
        self._scores[combination] = None
        try:
            subject = samples.feeding(self._shared.subject(combination))
            draft = self._store.draft(subject, "eval", samples.words(subject), samples.identity(subject))
            machine = self._shared.machine(row.options)
            result = self._store.reuse_or_record(draft, lambda recording: score_on(recording, samples), machine)
        except UsageError as error:
            self._shared.note_trouble(str(error))
        else:
            self._scores[combination] = result if result.accuracy else None
            if result.status != "ok":
                self._rule_out(row, result)
        self._share_scores()

    def _rule_out(self, row: Row, scored: Result) -> None:
        """With all that give the same answers. A score that cannot be right rules out the whole network."""
        self._share_scores()
        is_implausible, cause = scored.error_code == IMPLAUSIBLE, scored.error or "the answer is wrong"
        if is_implausible:
            reason = Reason("degraded", cause)
        else:
            reason = Reason("wrong" if scored.status == "wrong" else "failed", f"in scoring, {cause}")
        for other in self.rows:
            is_same = other.combination.for_scoring == row.combination.for_scoring
            is_of_network = other.network in (row.network, (row.combination.model, None))
            if other.state is not State.OUT and (is_same or (is_implausible and is_of_network)):
                self._update(other, state=State.OUT, reason=reason)

    def _share_scores(self) -> None:
        for row in self.rows if self._scores else ():
            if row.state in (State.TIMED, State.COUNTED, State.WAITING) and row.combination.for_scoring in self._scores:
                self._update(row, scoring_was_tried=True, scored=self._scores[row.combination.for_scoring])

    def _save(self, but: Collection[int] = ()) -> None:
        """Each result that has grown since it was stored."""
        for number in sorted(self._unstored.difference(but)):
            row = self.rows[number]
            if row.result and row.listed:
                self._store.save(row.result)
            self._unstored.remove(number)

    @contextmanager
    def _entering_failure(self, row: Row, draft: Draft) -> Iterator[None]:
        try:
            yield
        except WorkerFailure as failure:
            draft.fail(failure.phase, failure.code, failure)
            self._enter(row, draft.finished(), is_new=True)

    @contextmanager
    def _ending_only(self, row: Row) -> Iterator[None]:
        """What cannot be done in the block ends this row, and no other."""
        try:
            yield
        except UsageError as error:
            self._update(row, state=State.OUT, reason=Reason("impossible", str(error)), result=None, resumed=False)
            self.lacked_memory |= isinstance(error, NoRoom)
            if isinstance(error, NotWritten):
                self._shared.note_trouble(str(error))
