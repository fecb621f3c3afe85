"""The one ratio of two figures, for `compare`, `sweep` and `report`, and when the evidence gives none."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Generic, Literal, NamedTuple, TypeVar

from armbench.ranking.standings import Standings
from armbench.results.marks import is_disturbed
from armbench.results.quantities import INSTRUCTIONS, Quantity, measurement_of
from armbench.results.record import Better, Interval, Process, Result
from armbench.results.reports import Doubt

Candidate = TypeVar("Candidate", bound=Hashable)
Standing = Literal["ahead", "behind", "tied"]

WIDEST_TIE = 2  # an interval that includes 1, and whose ends are further apart than this factor, says nothing


@dataclass(frozen=True)
class Evidence:
    """What one result shows of a figure. `turns` has the figure in each set in which it took turns with others.

    It `repeats` if it is a count. It is `disturbed` if the machine was in a state that its interval does not cover.
    """

    value: float
    interval: Interval | None = None
    turns: Mapping[str, float] = field(default_factory=dict)
    repeats: bool = False
    disturbed: bool = False
    procedure: str = "warm"

    @classmethod
    def of(cls, result: Result, name: str) -> Evidence | None:
        if not (measurement := measurement_of(result, name)):
            return None
        if name == INSTRUCTIONS or name not in result.measurements:  # neither depends on how it was timed
            return cls(measurement.value, measurement.ci95, repeats=name == INSTRUCTIONS)
        turns = _turns_in(result.processes, name)
        return cls(measurement.value, measurement.ci95, turns, False, is_disturbed(result), result.procedure)

    @classmethod
    def of_processes(cls, processes: Sequence[Process], name: str) -> Evidence:
        """While they are still taking turns."""
        turns = _turns_in(processes, name)
        return cls(median(turns.values()), turns=turns)

    def divided_by(self, count: int) -> Evidence:
        interval = self.interval and (self.interval[0] / count, self.interval[1] / count)
        turns = {name: figure / count for name, figure in self.turns.items()}
        return replace(self, value=self.value / count, interval=interval, turns=turns)


def _turns_in(processes: Sequence[Process], name: str) -> dict[str, float]:
    return {one.set: figure for one in processes if one.set and (figure := one.figure(name)) is not None}


class Ratio(NamedTuple):
    """One candidate's figure over another's. Where there is no `interval`, `doubt` says why."""

    value: float | None
    interval: Interval | None = None
    doubt: Doubt | None = None
    better: Better = "lower"
    took_turns: bool = False

    @property
    def cost(self) -> Interval | None:
        """The interval, turned so that above 1 is worse."""
        return self.interval if self.better == "lower" else self.inverse().interval

    def inverse(self) -> Ratio:
        interval = self.interval and (1 / self.interval[1], 1 / self.interval[0])
        return self._replace(value=1 / self.value if self.value else None, interval=interval)

    def verdict(self, margin: float) -> Literal["better", "worse", "same", "inconclusive"]:
        """By where the whole interval lies against the margin."""
        if not self.cost:
            return "inconclusive"
        (low, high), limit = self.cost, 1 + margin
        if low > limit or high < 1 / limit:
            return "worse" if low > limit else "better"
        return "same" if 1 / limit <= low and high <= limit else "inconclusive"

    def standing(self, margin: float) -> Standing | None:
        """In a ranking, two are tied if either may be the better, or if the difference is within the margin."""
        if not self.cost:
            return None
        low, high = self.cost
        if low <= 1 <= high or self.verdict(margin) == "same":
            return "tied"
        return "behind" if low > 1 else "ahead"


class Ranking(Generic[Candidate]):
    """Candidates by one figure. Their `values` have drift taken out, so they always agree with the ratios."""

    def __init__(self, evidence: Mapping[Candidate, Evidence], quantity: Quantity) -> None:
        self._evidence, self.quantity = evidence, quantity
        self._races: dict[Candidate, Standings[Candidate]] = {}
        self.values = {candidate: own.value for candidate, own in evidence.items()}
        for linked in _linked_by_sets(evidence):
            self._level(linked)
        self.in_order = sorted(evidence, key=lambda candidate: quantity.cost(self.values[candidate]))

    def ratio(self, candidate: Candidate, other: Candidate) -> Ratio:
        own, theirs = self._evidence[candidate], self._evidence[other]
        value = self.values[candidate] / self.values[other] if self.values[other] else None
        race = self._race_of(candidate, other)
        bare = Ratio(value, better=self.quantity.better, took_turns=bool(race))
        if own.procedure != theirs.procedure or own.procedure == "unknown":
            return bare._replace(doubt="unlike")
        if value and own.repeats and theirs.repeats:
            return bare._replace(interval=(value, value))
        if not race and (own.disturbed or theirs.disturbed):  # those that took turns shared the machine's state
            return bare._replace(value=None, doubt="disturbed")
        if race:
            interval = race.interval(candidate, other) if min(len(own.turns), len(theirs.turns)) > 1 else None
        else:
            interval = _widest(value, own, theirs) if value else None
        if not interval:
            return bare._replace(doubt="no-interval")
        if interval[0] <= 1 <= interval[1] and interval[1] > WIDEST_TIE * interval[0]:
            return bare._replace(value=None, doubt="disturbed")
        return bare._replace(interval=interval)

    def is_beaten_by(self, candidate: Candidate, other: Candidate) -> bool:
        """Whether more turns would be wasted on it. One process can show that, though it gives no interval."""
        if not (race := self._race_of(candidate, other)):
            return False
        low, high = race.interval(candidate, other)
        return low > 1 if self.quantity.better == "lower" else high < 1

    def _race_of(self, candidate: Candidate, other: Candidate) -> Standings[Candidate] | None:
        race = self._races.get(candidate)
        return race if race is self._races.get(other) else None

    def _level(self, linked: list[Candidate]) -> None:
        """Each gets the figure that it would have had in the sets of the one that ran most."""
        race = Standings({candidate: self._evidence[candidate].turns for candidate in linked})
        anchor = min(linked, key=lambda one: (-len(self._evidence[one].turns), self.quantity.cost(race.typical(one))))
        scale = self._evidence[anchor].value / race.typical(anchor)
        for candidate in linked:
            self._races[candidate], self.values[candidate] = race, scale * race.typical(candidate)


def _linked_by_sets(evidence: Mapping[Candidate, Evidence]) -> list[list[Candidate]]:
    """The groups of two or more that shared a set, directly or through others."""
    groups: list[tuple[set[str], list[Candidate]]] = []
    for candidate, own in evidence.items():
        sets, members = set(own.turns), [candidate]
        for group in [group for group in groups if not sets.isdisjoint(group[0])]:
            groups.remove(group)
            sets, members = sets | group[0], group[1] + members
        groups.append((sets, members))
    return [members for _, members in groups if len(members) > 1]


def _widest(ratio: float, own: Evidence, theirs: Evidence) -> Interval | None:
    """For two that were timed apart: as far as their own two intervals allow."""
    if not (own.interval and theirs.interval and own.interval[0] > 0 and theirs.interval[0] > 0):
        return None
    scale = ratio * theirs.value / own.value
    return scale * own.interval[0] / theirs.interval[1], scale * own.interval[1] / theirs.interval[0]
