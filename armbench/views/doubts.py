"""All that weakens a result, as the short marks that every view puts beside it."""

from __future__ import annotations

from typing import NamedTuple

from armbench.results.record import Check, Result, Sensors

# Each label and what it means, the gravest first.
MEANINGS = {
    "wrong": "the answer did not match the reference",
    "failed": "the run did not finish",
    "invalid": "LoadGen did not call the run valid",
    "emulated": "run under emulation, whose times say nothing of a real board",
    "throttled": "the CPU or GPU was slowed during the run",
    "under-voltage": "the power supply sagged during the run",
    "shared": "another run of armbench was timing on the machine",
    "busy": "other programs kept the machine busy during the run",
    "swapping": "the machine swapped memory during the run",
    "low-memory": "the model barely fits in the free memory",
    "drift": "the time changed while it was measured",
    "wide-interval": "the processes disagreed, so the time is only roughly known",
    "no-cooldown": "the board had not cooled as far as was asked",
    "too-many-threads": "there were more threads than cores to run them",
    "fallback": "it did not run on the target that was asked for",
    "partial-fallback": "some operators ran outside the chosen backend or delegate",
    "target-unknown": "which hardware the delegate used cannot be seen",
    "slow-kernels": "some layers ran on the runtime's slow reference kernels",
    "other-precision": "the arithmetic was not in the precision that was asked for",
    "cold": "one first run with no warm-up, not to be compared with warm timings",
    "rough-profile": "timing each layer cost far more than the layers themselves",
    "unchecked": "the answer was not independently checked",
    "weak-check": "the check passed, but it would have missed many faults",
    "own-tolerance": "the answer was checked with a tolerance that was set by hand",
    "uncalibrated": "int8 was calibrated without real data, so its answers are poor",
    "doubtful-input": "the input was made up, clipped, or prepared by guesswork",
    "doubtful-quality": "the quality figures may mislead",
    "runtime-warning": "the runtime warned, or has a known fault",
    "imported": "from another tool's file, which does not record a check or the board's state",
    "timers-disagree": "the file's own test time cannot be in seconds, so the timer around the test is shown",
    "not-official": "LoadGen ran with other settings than MLPerf's rules give",
    "unverified": "result not verified by MLCommons Association",
}
_PLACES = {label: place for place, label in enumerate(MEANINGS)}
# Any other warning is labelled with its own code.
LABELS = {
    "wrong-answer": "wrong",
    "other-timing": "shared",
    "other-load": "busy",
    "cpu-quota": "too-many-threads",
    "target-fallback": "fallback",
    "outside-delegate": "partial-fallback",
    "reference-kernels": "slow-kernels",
    "mostly-float": "other-precision",
    "runtime-fault": "runtime-warning",
    **dict.fromkeys(("made-up-input", "clipped-input", "unknown-preprocessing", "no-dataset"), "doubtful-input"),
    **dict.fromkeys(("synthetic-weights", "calibrated-on-scored", "guessed-classes"), "doubtful-quality"),
    **dict.fromkeys(("no-float-model", "own-reference", "random-model", "unusable-output"), "doubtful-quality"),
}
# Warnings that advise, or report a verdict, and leave the figures as good as they were.
HARMLESS = {
    *("system-python", "default-precision", "hint-ignored", "not-timed", "not-submittable", "left-out"),
    *("unknown-task", "unused-labels", "no-agreement", "no-loss", "over-limit", "below-limit", "goal-missed"),
    *("near-limit", "user-conf", "undecoded"),
}


class Doubt(NamedTuple):
    """`code` is the warning's, or the label itself where the record says so without a warning."""

    code: str
    label: str
    message: str


def doubts(result: Result) -> list[Doubt]:
    """The gravest first. Two of them may share a label."""
    warned = [
        Doubt(warning.code, LABELS.get(warning.code, warning.code), warning.message)
        for warning in result.warnings
        if warning.code not in HARMLESS
    ]
    labels = {doubt.label for doubt in warned}
    recorded = [Doubt(label, label, _message(label, result)) for label in _recorded(result) if label not in labels]
    return sorted(warned + recorded, key=lambda doubt: _PLACES.get(doubt.label, len(_PLACES)))


def labels_of(result: Result) -> list[str]:
    return list(dict.fromkeys(doubt.label for doubt in doubts(result)))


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
    }
    return [label for label, holds in facts.items() if holds]


def _message(label: str, result: Result) -> str:
    meaning = MEANINGS[label]
    detail = {"failed": result.error, "unchecked": result.check and result.check.detail}.get(label)
    return f"{meaning[0].upper()}{meaning[1:]}{f': {detail}'.rstrip('.') if detail else ''}."
