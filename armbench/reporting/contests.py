"""Which results can be set side by side: those of one model, at one size and in one workload, on one machine."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from armbench.ranking.ratios import Evidence, Ranking, Ratio
from armbench.reporting.details import Particulars
from armbench.reporting.summary import Stored
from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy
from armbench.tasks.fidelity import is_fidelity

# Tried in turn, until two contests no longer have one title.
_TIE_BREAKERS: tuple[Callable[[Stored], str | None], ...] = (
    lambda entry: entry.row.inputs and f"input {entry.row.inputs}",
    lambda entry: f"hash {entry.content}",
)


@dataclass
class Contest:
    """`entries` are oldest first. `place` is what follows the model's name in a title."""

    entries: list[Stored] = field(default_factory=list)
    place: str = ""

    @property
    def model(self) -> str:
        return self.entries[0].row.model

    @functools.cached_property
    def runs(self) -> list[Stored]:
        """The newest result of each configuration."""
        return list({entry.series: entry for entry in self.entries if entry.row.kind == "run"}.values())

    @functools.cached_property
    def ranked(self) -> list[Stored]:
        """Those that may be compared: by their times, or if none has a fair one, by their counts."""
        sound = [entry for entry in self.runs if entry.row.status == "ok"]
        return list(filter(_is_fairly_timed, sound)) or [entry for entry in sound if entry.row.instructions]

    @functools.cached_property
    def is_counted(self) -> bool:
        return not any(map(_is_fairly_timed, self.ranked))

    @property
    def quantity(self) -> Quantity:
        """Of its workload's main measurement."""
        return particulars(self.ranked[0]).quantity

    @property
    def in_order(self) -> list[Stored]:
        by_series = {entry.series: entry for entry in self.ranked}
        return [by_series[series] for series in self._ranking.in_order]

    def ratio(self, entry: Stored, other: Stored) -> Ratio:
        return self._ranking.ratio(entry.series, other.series)

    def figure(self, entry: Stored) -> str:
        return self.quantity.shown(_evidence(entry).value)

    def has_drifted(self, entry: Stored, leader: Stored) -> bool:
        """Whether its own median is better than the leader's, though it lost when the two took turns."""
        own, best = (self.quantity.cost(_evidence(one).value) for one in (entry, leader))
        return own < best and self.ratio(entry, leader).standing(0) == "behind"

    @functools.cached_property
    def _ranking(self) -> Ranking[int]:
        """A sweep may go on to run its leader alone. That result is the newer, but only the earlier has the turns."""
        evidence = {entry.series: _evidence(entry) for entry in self.ranked}
        sweep_of = {entry.series: particulars(entry).sweep for entry in self.ranked if not _evidence(entry).turns}
        for entry in self.entries:
            own = particulars(entry)
            is_of_its_sweep = own.sweep and own.sweep == sweep_of.get(entry.series)
            if is_of_its_sweep and own.evidence and own.evidence.turns and entry.row.status == "ok":
                evidence[entry.series] = own.evidence
        return Ranking(evidence, self.quantity)

    def f32_twin(self, entry: Stored) -> Stored | None:
        """The f32 configuration that differs from this one in nothing else."""
        return None if entry.row.type == "f32" else self._f32_by_twin.get(particulars(entry).twin)

    def with_fewest_threads(self, entry: Stored) -> Stored | None:
        """The configuration that differs from this one only in having the fewest threads."""
        fewest = self._fewest_threads.get((particulars(entry).kin, entry.row.cpus))
        return fewest if fewest and (fewest.row.threads or 0) < (entry.row.threads or 0) else None

    def accuracy(self, entry: Stored) -> Accuracy | None:
        """A sweep scores only one checked f32 configuration, since all of them give the model's own answers."""
        if entry.accuracy or not (particulars(entry).is_exact and entry.row.kind == "run" and self.scored_f32):
            return entry.accuracy
        return self.scored_f32.accuracy

    @functools.cached_property
    def scored_f32(self) -> Stored | None:
        """Fidelity is left out: it measures a runtime's own rounding, so it cannot be lent to another."""
        exact = (entry for entry in reversed(self.runs) if particulars(entry).is_exact)
        return next((e for e in exact if e.accuracy and not all(map(is_fidelity, e.accuracy.metrics))), None)

    @functools.cached_property
    def _fewest_threads(self) -> dict[Hashable, Stored]:
        timed = [entry for entry in self.ranked if entry.row.threads and not self.is_counted]
        most_first = sorted(timed, key=lambda entry: -(entry.row.threads or 0))
        return {(particulars(entry).kin, entry.row.cpus): entry for entry in most_first}

    @functools.cached_property
    def _f32_by_twin(self) -> dict[str, Stored]:
        return {particulars(entry).twin: entry for entry in self.ranked if entry.row.type == "f32"}


def particulars(entry: Stored) -> Particulars:
    assert entry.particulars, "the summary was made without details"
    return entry.particulars


def _evidence(entry: Stored) -> Evidence:
    found = particulars(entry).evidence
    assert found, "it has no figure"
    return found


def contests_of(entries: Sequence[Stored]) -> list[Contest]:
    """In the order of their titles."""
    # A failed run may have stopped before its model or machine was known, so it goes with others of its name.
    homes: dict[Hashable, Hashable] = {}
    for entry in entries:
        if entry.row.status != "failed":
            homes[entry.row.model, entry.row.machine] = homes[entry.row.model, None] = _key(entry)
    known = {_key(entry) for entry in entries if entry.row.status != "failed"}
    found: dict[Hashable, Contest] = {}
    for entry in entries:
        key = _key(entry)
        if key not in known:
            key = homes.get((entry.row.model, entry.row.machine), key)
        found.setdefault(key, Contest()).entries.append(entry)
    contests = list(found.values())
    _give_places(contests)
    return sorted(contests, key=lambda contest: (contest.model.lower(), contest.place))


def _key(entry: Stored) -> Hashable:
    row = entry.row
    return row.model, row.machine, row.batch, particulars(entry).contest


def _give_places(contests: Sequence[Contest]) -> None:
    examples = [next((e for e in one.entries if e.row.status != "failed"), one.entries[0]) for one in contests]
    for contest, example in zip(contests, examples, strict=True):
        row = example.row
        contest.place = f"on {row.machine or 'an unknown machine'}"
        contest.place += f", {name}" if (name := particulars(example).workload) else ""
        contest.place += f", batch {row.batch}" if (row.batch or 1) > 1 else ""
    for describe in _TIE_BREAKERS:
        texts: dict[Hashable, set[str | None]] = {}
        for contest, example in zip(contests, examples, strict=True):
            texts.setdefault((contest.model, contest.place), set()).add(describe(example))
        for contest, example in zip(contests, examples, strict=True):
            if len(texts[contest.model, contest.place]) > 1 and (text := describe(example)):
                contest.place += f", {text}"
    seen: Counter[Hashable] = Counter()
    for contest in contests:  # two machines may go by one name
        seen[title := (contest.model, contest.place)] += 1
        contest.place += f" (machine {seen[title]})" if seen[title] > 1 else ""


def _is_fairly_timed(entry: Stored) -> bool:
    """Warm inferences, neither paced nor sustained, on real hardware."""
    row = entry.row
    is_unlike = {"emulated", "paced", "imported"} & {*row.marks} or particulars(entry).is_sustained
    return bool(row.test_s and row.procedure == "warm" and not is_unlike)
