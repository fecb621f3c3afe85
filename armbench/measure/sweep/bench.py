"""What a sweep's rows share: the machines, the loaded models and the store."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields

from msgspec.structs import replace

from armbench.graph.model import Model
from armbench.loading.bundles import with_own_options
from armbench.loading.models import load_model
from armbench.machines import conditions
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.measure.recording import Recording
from armbench.measure.samples import Samples
from armbench.measure.sampling import sample
from armbench.measure.scoring import score
from armbench.measure.subject import Subject, load_subject
from armbench.measure.sweep.row import Row
from armbench.options import ModelOptions, Options
from armbench.results import store
from armbench.results.identity import RESUMPTION
from armbench.results.record import Result
from armbench.runtimes import registry
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError
from armbench.support.files import NotWritten


class Bench:
    """`troubles` are what went wrong apart from the rows' own results: a board out of reach, or a full disk."""

    def __init__(self, sweep_id: str, folder: str, fresh: bool) -> None:
        store.make_ready(folder)
        self._id = sweep_id
        self._earlier = [] if fresh else store.results_of_sweep(folder, sweep_id)
        self._machines: dict[tuple[str | None, str | None], Machine | str] = {}  # or why it cannot be opened
        self._models: dict[str, Model] = {}
        self._closing = ExitStack()
        self.troubles: list[str] = []

    def __enter__(self) -> Bench:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.close()

    def prepare(self, row: Row) -> None:
        """Build and send its artifact, and take its result from an earlier start of the sweep if there is one."""
        with self.guarding(row):
            row.recording = recording = self._new_recording(row.model, row.options)
            row.entry.result = recording.result
            self._closing.callback(recording.close)
            recording.prepare(machine=self.machine(row.options))
            if earlier := self._finished(recording):
                row.entry.result, row.entry.resumed = earlier, True
                row.times = {p.set: p.levelled_s / row.batch for p in earlier.processes if p.set and p.levelled_s}
            elif recording.job.backend.machine.is_virtual:
                sample(recording)
                recording.finish()
                self.keep(row)

    def alone(self, row: Row, options: Options, samples: Samples | None = None, reuse: bool = True) -> Result:
        """A timing by itself, or the scores on `samples`. Without `reuse`, only a bad one is stored."""
        recording = self._new_recording(row.model, options, samples)
        with recording:
            recording.prepare(samples.identity(recording.subject) if samples else None, self.machine(options))
            if reuse and (earlier := self._finished(recording)):
                return earlier
            if samples:
                score(recording, samples)
            else:
                sample(recording)
        if reuse or recording.result.status != "ok":
            self._save(recording)
        return recording.result

    def keep(self, row: Row) -> None:
        if row.recording and row.listed and not row.entry.resumed:
            self._save(row.recording)

    @contextmanager
    def guarding(self, row: Row) -> Iterator[None]:
        """What goes wrong in the block ends this row, and no other."""
        try:
            yield
        except (WorkerFailure, UsageError) as error:
            self.give_up(row, error)

    def give_up(self, row: Row, error: ArmbenchError) -> None:
        row.entry.result, row.entry.reason, row.entry.resumed, row.times = None, str(error), False, {}
        if isinstance(error, NotWritten):
            self.note_trouble(str(error))
        if row.recording:
            row.recording.close()
        if row.recording and isinstance(error, WorkerFailure):
            row.recording.worker_failed(error)
            row.entry.result, row.entry.reason = row.recording.result, row.recording.result.error
            self.keep(row)

    def note_trouble(self, trouble: str) -> None:
        if trouble not in self.troubles:
            self.troubles.append(trouble)

    def machine(self, options: Options) -> Machine:
        """It is opened once, and again only if its connection has dropped."""
        place = options.host, options.python
        known = self._machines.get(place)
        if known is None or (isinstance(known, Machine) and known.link.dropped()):
            known = self._machines[place] = self._open(options)
        if isinstance(known, str):
            raise UnsupportedError(known)
        return known

    def _open(self, options: Options) -> Machine | str:
        try:
            machine = self._closing.enter_context(Machine(options))
            _warn_of_conditions(machine)
        except ArmbenchError as error:
            self.note_trouble(str(error))
            return str(error)
        return machine

    def _new_recording(self, model: str, options: Options, samples: Samples | None = None) -> Recording:
        subject = self._subject(model, options)
        recording = Recording(subject, "eval", samples.words()) if samples else Recording(subject)
        recording.result.sweep = self._id
        return recording

    def _subject(self, source: str, options: Options) -> Subject:
        """Rows share a model, whose file may be large."""
        options = with_own_options(source, options)
        shaping = [getattr(options, option.name) for option in fields(ModelOptions)]
        key = repr([source, shaping, options.input, options.calibration])
        if key not in self._models:
            self._models[key] = load_model(source, options, registry.own_formats())
        return load_subject(self._models[key], options, source)

    def _save(self, recording: Recording) -> None:
        try:
            recording.save()
        except store.NotSaved as error:
            self.note_trouble(f"results could not be stored in {recording.options.results}: {error.reason}")

    def _finished(self, recording: Recording) -> Result | None:
        """The latest result of this very measurement. A failure is tried again: its cause may have been mended."""
        result = recording.result
        alike = [
            r for r in self._earlier if r.status != "failed" and (r.kind, r.command) == (result.kind, result.command)
        ]
        if not alike:
            return None
        assert result.identity
        wanted = replace(result.identity, runtime_version=recording.job.runtime_version()).key(RESUMPTION)
        return next((r for r in reversed(alike) if r.identity and r.identity.key(RESUMPTION) == wanted), None)


def _warn_of_conditions(machine: Machine) -> None:
    for notice in conditions.notices(conditions.summarise(machine.readings()[-1:], [], machine.allowed_cpus, 0)):
        print(f"armbench: before the sweep: {notice.message} {notice.remedy}", file=sys.stderr)
