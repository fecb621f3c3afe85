"""A finished sweep's report is kept in the cache, under all that it rests on, so that it answers again at once."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from armbench.measure.subject import Subject
from armbench.measure.sweep.combinations import Combination
from armbench.measure.sweep.shared import Shared
from armbench.measure.sweep.storing import can_be_reused
from armbench.options import Options
from armbench.results import store
from armbench.results.identity import RESUMPTION
from armbench.results.reports import SweepReport
from armbench.runtimes import registry
from armbench.support import cache
from armbench.support.errors import ArmbenchError, UsageError
from armbench.support.files import file_hash, text_hash
from armbench.worker import environment


class Finished:
    """Where it is in any doubt, the sweep resumes from its stored results instead, which is only slower."""

    def __init__(
        self, asked: Sequence[Combination], subjects: Sequence[Subject], terms: object, shared: Shared
    ) -> None:
        self._folder, self._key = asked[0].options.results, None
        with suppress(ArmbenchError):  # a machine is out of reach
            if not any(_has_unhashed_parts(one.options) for one in asked):
                places = {(one.options.host, one.options.python): one.options for one in asked}.values()
                self._key = text_hash(
                    [[one.command for one in asked], repr(terms), os.getcwd(), os.path.abspath(self._folder)],
                    [list(_of_subject(subject, shared)) for subject in subjects],
                    [list(_of_machine(options, shared)) for options in places],
                    _of_this_machine(asked),
                )

    def report(self) -> SweepReport | None:
        if not (text := self._key and cache.recall(self._key)):
            return None
        try:
            report = msgspec.json.decode(text, type=SweepReport)
        except msgspec.ValidationError:  # JSON has no infinity
            return None
        files = [store.path_of(entry.result, self._folder) for entry in report.entries if entry.result]
        if not all(path.exists() for path in files + ([Path(report.choice.artifact)] if report.choice else [])):
            return None
        for entry in report.entries:
            entry.resumed = bool(entry.result)
        return report

    def keep(self, report: SweepReport, is_whole: bool) -> None:
        """One that is not whole had troubles that may have passed."""
        results = [result for entry in report.entries for result in (entry.result, entry.alone) if result]
        is_whole &= all(map(can_be_reused, results)) and not any(entry.out == "failed" for entry in report.entries)
        if self._key and is_whole:
            with suppress(UsageError):  # a full disk
                cache.remember(self._key, report.to_json())
        elif self._key:
            cache.forget(self._key)


def _has_unhashed_parts(options: Options) -> bool:
    has_own_build = any(runtime.own_build(options) for runtime in registry.built_in())
    return bool(options.delegate or options.enable_tuner or has_own_build)


def _of_subject(subject: Subject, shared: Shared) -> Iterator[object]:
    model = subject.model
    yield subject.identity.key(RESUMPTION), subject.task.name, subject.task.source_hash, repr(model.hints)
    yield list(model.file.hashes.values()) if model.file else None
    yield shared.samples and shared.samples.identity(subject)


def _of_machine(options: Options, shared: Shared) -> Iterator[object]:
    machine = shared.machine(options)
    steady = [msgspec.structs.replace(device, hz=None) for device in machine.system.devices]
    yield msgspec.structs.replace(machine.system, devices=steady).to_dict(), machine.allowed_cpus, machine.python
    yield machine.monitor.call("start", environment.installation)


def _of_this_machine(asked: Sequence[Combination]) -> list[object]:
    """It converts and tunes for all."""
    runtimes = list(registry.runtimes())
    tunings = {path for one in asked for runtime in runtimes if (path := runtime.tuner_file(one.options))}
    return [
        environment.installation(),
        [[runtime.name, *(converter.folder.exists() for converter in runtime.converters)] for runtime in runtimes],
        [file_hash(path) for path in sorted(tunings) if path.exists()],
    ]
