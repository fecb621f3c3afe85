"""A sweep's results in the store, from which the same command resumes."""

from __future__ import annotations

import platform
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from armbench.machines.machine import Machine
from armbench.measure.recording import Recording, record
from armbench.measure.recording.draft import Draft
from armbench.measure.subject import Subject
from armbench.measure.sweep.combinations import Combination
from armbench.results import store
from armbench.results.identity import RESUMPTION
from armbench.results.marks import ailments
from armbench.results.record import Result
from armbench.support.files import text_hash


def can_be_reused(result: Result) -> bool:
    """A failure's cause may have been mended, and a board that was throttled may have been given a fan."""
    return result.status != "failed" and not ailments(result)


class SweepStore:
    """A sweep is known by what was given, and by the machine that it began on. `on_trouble` hears of a full disk."""

    def __init__(self, combinations: Sequence[Combination], fresh: bool, on_trouble: Callable[[str], None]) -> None:
        self._folder, self._on_trouble = combinations[0].options.results, on_trouble
        store.make_ready(self._folder)
        self._id = text_hash(platform.node(), sorted(one.command for one in combinations))[:16]
        self._earlier = [] if fresh else store.results_of_sweep(self._folder, self._id)

    def draft(self, subject: Subject, *more: Any) -> Draft:
        draft = Draft(subject, *more)
        draft.result.sweep = self._id
        return draft

    def save(self, result: Result) -> None:
        try:
            store.save(result, self._folder)
        except store.NotSaved as error:
            self._on_trouble(f"results could not be stored in {self._folder}: {error.reason}")

    def earlier(self, recording: Recording) -> Result | None:
        """The latest result of this very measurement."""
        own = recording.draft.result
        alike = [one for one in self._earlier if one.command == own.command and can_be_reused(one)]
        if not alike:
            return None
        assert own.identity
        wanted = replace(own.identity, runtime_version=recording.job.runtime_version()).key(RESUMPTION)
        same = [one for one in alike if one.identity and one.identity.key(RESUMPTION) == wanted]
        return max(same, key=lambda one: (one.date or "", len(one.processes)), default=None)

    def reuse_or_record(self, draft: Draft, work: Callable[[Recording], None], machine: Machine) -> Result:
        reused: list[Result] = []

        def unless_done_before(recording: Recording) -> None:
            if earlier := self.earlier(recording):
                reused.append(earlier)
            else:
                work(recording)

        result = record(draft, unless_done_before, machine)
        if not reused:
            self.save(result)
        return reused[0] if reused else result
