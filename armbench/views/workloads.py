"""Which results can be set side by side: those of one model, at one size, on one machine."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from armbench.results.record import Accuracy
from armbench.tasks.fidelity import is_fidelity
from armbench.views.details import Evidence
from armbench.views.summary import Entry

# Tried in turn, until two workloads no longer have one title.
_TIE_BREAKERS: tuple[Callable[[Entry], str | None], ...] = (
    lambda entry: entry.row.inputs and f"input {entry.row.inputs}",
    lambda entry: f"hash {entry.content}",
)


@dataclass
class Workload:
    """`entries` are oldest first. `place` is what follows the model's name in a title."""

    entries: list[Entry] = field(default_factory=list)
    place: str = ""

    @property
    def model(self) -> str:
        return self.entries[0].row.model

    @functools.cached_property
    def runs(self) -> list[Entry]:
        """The newest result of each configuration."""
        return list({entry.series: entry for entry in self.entries if entry.row.kind == "run"}.values())

    @functools.cached_property
    def ranked(self) -> list[Entry]:
        """Those that may be compared: by their times, or if none has a fair one, by their counts."""
        sound = [entry for entry in self.runs if entry.row.status == "ok"]
        return list(filter(_is_fairly_timed, sound)) or [entry for entry in sound if entry.row.instructions]

    @functools.cached_property
    def is_counted(self) -> bool:
        return not any(map(_is_fairly_timed, self.ranked))

    def f32_twin(self, entry: Entry) -> Entry | None:
        """The f32 configuration that differs from this one in nothing else."""
        return None if entry.row.type == "f32" else self._f32_by_twin.get(evidence(entry).twin)

    def with_fewest_threads(self, entry: Entry) -> Entry | None:
        """The configuration that differs from this one only in having the fewest threads."""
        fewest = self._fewest_threads.get((evidence(entry).kin, entry.row.cpus))
        return fewest if fewest and (fewest.row.threads or 0) < (entry.row.threads or 0) else None

    def accuracy(self, entry: Entry) -> Accuracy | None:
        """A sweep scores only one checked f32 configuration, since all of them give the model's own answers."""
        if entry.accuracy or not (evidence(entry).is_exact and entry.row.kind == "run" and self.scored_f32):
            return entry.accuracy
        return self.scored_f32.accuracy

    @functools.cached_property
    def scored_f32(self) -> Entry | None:
        """Fidelity is left out: it measures a runtime's own rounding, so it cannot be lent to another."""
        exact = (entry for entry in reversed(self.runs) if evidence(entry).is_exact)
        return next((e for e in exact if e.accuracy and not all(map(is_fidelity, e.accuracy.metrics))), None)

    @functools.cached_property
    def _fewest_threads(self) -> dict[Hashable, Entry]:
        timed = [entry for entry in self.ranked if entry.row.threads and not self.is_counted]
        most_first = sorted(timed, key=lambda entry: -(entry.row.threads or 0))
        return {(evidence(entry).kin, entry.row.cpus): entry for entry in most_first}

    @functools.cached_property
    def _f32_by_twin(self) -> dict[str, Entry]:
        return {evidence(entry).twin: entry for entry in self.ranked if entry.row.type == "f32"}


def evidence(entry: Entry) -> Evidence:
    assert entry.evidence, "the summary was made without details"
    return entry.evidence


def workloads_of(entries: Sequence[Entry]) -> list[Workload]:
    """In the order of their titles."""
    # A failed run may have stopped before its model or machine was known, so it goes with others of its name.
    homes: dict[Hashable, Hashable] = {}
    for entry in entries:
        if entry.row.status != "failed":
            homes[entry.row.model, entry.row.machine] = homes[entry.row.model, None] = _key(entry)
    known = {_key(entry) for entry in entries if entry.row.status != "failed"}
    found: dict[Hashable, Workload] = {}
    for entry in entries:
        key = _key(entry)
        if key not in known:
            key = homes.get((entry.row.model, entry.row.machine), key)
        found.setdefault(key, Workload()).entries.append(entry)
    workloads = list(found.values())
    _give_places(workloads)
    return sorted(workloads, key=lambda workload: (workload.model.lower(), workload.place))


def _key(entry: Entry) -> Hashable:
    row = entry.row
    return row.model, row.machine, row.batch, evidence(entry).workload


def _give_places(workloads: Sequence[Workload]) -> None:
    examples = [next((e for e in one.entries if e.row.status != "failed"), one.entries[0]) for one in workloads]
    for workload, example in zip(workloads, examples, strict=True):
        row = example.row
        workload.place = f"on {row.machine or 'an unknown machine'}"
        workload.place += f", batch {row.batch}" if (row.batch or 1) > 1 else ""
    for describe in _TIE_BREAKERS:
        texts: dict[Hashable, set[str | None]] = {}
        for workload, example in zip(workloads, examples, strict=True):
            texts.setdefault((workload.model, workload.place), set()).add(describe(example))
        for workload, example in zip(workloads, examples, strict=True):
            if len(texts[workload.model, workload.place]) > 1 and (text := describe(example)):
                workload.place += f", {text}"
    seen: Counter[Hashable] = Counter()
    for workload in workloads:  # two machines may go by one name
        seen[title := (workload.model, workload.place)] += 1
        workload.place += f" (machine {seen[title]})" if seen[title] > 1 else ""


def _is_fairly_timed(entry: Entry) -> bool:
    """Warm inferences, back to back, on real hardware."""
    row = entry.row
    is_unlike = {"emulated", "paced", "imported"} & {*row.marks} or evidence(entry).is_sustained
    return bool(row.test_s and row.procedure == "warm" and not is_unlike)
