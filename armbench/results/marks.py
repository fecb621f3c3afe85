"""The marks that every view puts beside a result."""

from __future__ import annotations

from collections.abc import Iterable

from armbench.results.record import Check, Result, Sensors
from armbench.results.reports import Entry
from armbench.results.warnings import DISTURBED, FACT, MARKS, mark_named, mark_of

_PLACES = {name: place for place, name in enumerate(MARKS)}


def marks(result: Result) -> list[str]:
    warned = filter(None, (mark_of(warning.code) for warning in result.warnings))
    return in_order([*warned, *_recorded(result)])


def entry_marks(entry: Entry) -> list[str]:
    """Those of a sweep's row: of its turns in the race, of its run alone, and of its scoring."""
    of_runs = [name for result in (entry.result, entry.alone) if result for name in marks(result)]
    return in_order([*of_runs, *filter(None, (mark_of(warning.code) for warning in entry.scoring_warnings))])


def in_order(names: Iterable[str]) -> list[str]:
    """Each once: the gravest first, and last the facts."""
    return sorted(dict.fromkeys(names), key=lambda name: (is_fact(name), _PLACES.get(name, len(_PLACES))))


def doubts(result: Result) -> list[str]:
    """The marks that weaken it."""
    return [name for name in marks(result) if not is_fact(name)]


def is_fact(name: str) -> bool:
    return mark_named(name).severity is FACT


def is_disturbed(result: Result) -> bool:
    """Whether the machine was in a state that the result's own interval does not cover."""
    return any(mark_named(name).severity is DISTURBED for name in marks(result))


def ailments(result: Result) -> list[str]:
    """The marks of a board that was not at its best, and that its owner can mend."""
    return [name for name in marks(result) if name in ("throttled", "under-voltage", "swapping")]


def _recorded(result: Result) -> list[str]:
    """What the record's own fields say. An older result may have no warning for these."""
    sensors, check = result.sensors or Sensors(), result.check or Check()
    is_imported = any(warning.code == "imported" for warning in result.warnings)
    has_answer_to_check = result.status == "ok" and not is_imported and (result.check or result.kind == "run")
    facts = {
        result.status: result.status != "ok",
        "emulated": result.system.emulated,
        "throttled": sensors.throttled,
        "under-voltage": sensors.under_voltage,
        "shared": sensors.other_timings,
        "fallback": result.config.fallback,
        "cold": result.procedure == "once" and result.kind == "run",
        "unchecked": has_answer_to_check and check.passed is None,
        "own-tolerance": check.by_hand == "tolerance",
        "paced": result.pacing,
        "converted": result.model.artifact == "converted",
        "synthetic": result.model.weights == "synthetic",
    }
    return [name for name, holds in facts.items() if holds]
