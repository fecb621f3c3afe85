"""Measures every combination of a sweep, or finds that an earlier start of it already has."""

from __future__ import annotations

import functools
import platform
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from armbench.machines import conditions
from armbench.machines.link import Link
from armbench.machines.machine import Machine
from armbench.measure.recording import Recording
from armbench.measure.sampling import sample
from armbench.measure.scoring import Samples, score
from armbench.measure.subject import Subject, load_subject
from armbench.options import Options
from armbench.results import store
from armbench.results.identity import RESUMPTION
from armbench.results.record import Result
from armbench.results.reports import Entry
from armbench.support import progress
from armbench.support.errors import ArmbenchError, UsageError
from armbench.support.files import text_hash


class Sweep:
    def __init__(self, runs: list[tuple[str, Options]], samples: Samples | None, fresh: bool) -> None:
        self._runs = {options.command("run", model): (model, options) for model, options in runs}
        self.entries = [Entry(command=command) for command in self._runs]
        self._samples = samples
        self._id = text_hash(platform.node(), sorted(self._runs))[:16]
        folder = runs[0][1].results
        store.make_ready(folder)
        self._earlier = [] if fresh else store.results_of_sweep(folder, self._id)
        self._links: list[Link] = []  # held, so that each board is logged in to once
        self._loading = threading.Lock()  # a model file is run with the process's path and output changed

    def subject_of(self, entry: Entry, timed: bool = True) -> Subject:
        model, options = self._runs[entry.command]
        with self._loading:
            return load_subject(model, options if timed else options.untimed())

    def measure_all(self) -> None:
        """Boards run side by side, and each runs one thing at a time."""
        by_host = defaultdict(list)
        for entry in self.entries:
            _, options = self._runs[entry.command]
            by_host[options.host].append(entry)
        _in_parallel([functools.partial(self._measure_on_host, entries) for entries in by_host.values()])

    def _measure_on_host(self, entries: list[Entry]) -> None:
        _, options = self._runs[entries[0].command]
        description = f"Sweeping {options.host or 'this machine'}"
        with ExitStack() as closing, progress.task(description, len(entries)) as update:
            with suppress(ArmbenchError):  # each entry will then say what is wrong
                machine = closing.enter_context(Machine(options))
                self._links.append(machine.link)
                _warn_of_conditions(machine)
            for done, entry in enumerate(entries):
                update(done)
                try:
                    self._measure(entry)
                except UsageError as error:
                    entry.reason = str(error)

    def _measure(self, entry: Entry) -> None:
        entry.result, entry.resumed = self._result(Recording(self.subject_of(entry)))
        if self._samples and entry.result.status == "ok":
            recording = Recording(self.subject_of(entry, timed=False), "eval", self._samples.words())
            scored, _ = self._result(recording, self._samples)
            entry.accuracy = scored.accuracy

    def _result(self, recording: Recording, samples: Samples | None = None) -> tuple[Result, bool]:
        """A timing, or the scores on `samples`; and whether an earlier start of the sweep made it."""
        recording.result.sweep = self._id
        with recording:
            recording.prepare(samples.identity(recording.subject) if samples else None)
            if earlier := self._finished(recording):
                return earlier, True
            if samples:
                score(recording, samples)
            else:
                sample(recording)
        return recording.save(), False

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
