"""Every warning and every mark, declared once. docs/warnings.md is generated from this."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from armbench.results.record import Notice


class Severity(Enum):
    GRAVE = "It rules the result out"
    DISTURBED = "It weakens the result, which then gets no ratio to one that was timed apart"
    DOUBTFUL = "It weakens the result"
    FACT = "It is a fact that a reader needs, and no doubt"


class Mark(NamedTuple):
    severity: Severity
    meaning: str


class Declared(NamedTuple):
    """A warning that has no `mark` advises or gives a verdict, and leaves the figures as good as they were."""

    mark: str | None
    remedy: str


GRAVE, DISTURBED, DOUBTFUL, FACT = Severity

# The gravest first, which is the order in which a result's marks are shown.
MARKS = {
    "wrong": Mark(GRAVE, "the answer did not match the reference"),
    "failed": Mark(GRAVE, "the run did not finish"),
    "degraded": Mark(GRAVE, "the lower precision cost more quality than is allowed"),
    "invalid": Mark(GRAVE, "LoadGen did not call the run valid"),
    "emulated": Mark(DOUBTFUL, "run under emulation, so no time of a real board was measured"),
    "throttled": Mark(DISTURBED, "the CPU or GPU was slowed during the run"),
    "under-voltage": Mark(DISTURBED, "the power supply sagged during the run"),
    "shared": Mark(DISTURBED, "another run of armbench was timing on the machine"),
    "busy": Mark(DISTURBED, "other programs kept the machine busy during the run"),
    "swapping": Mark(DISTURBED, "the machine swapped memory during the run"),
    "low-memory": Mark(DOUBTFUL, "the model barely fits in the free memory"),
    "drift": Mark(DISTURBED, "the time changed while it was measured"),
    "wide-interval": Mark(DOUBTFUL, "the processes were too few or too unlike, so the figure is only roughly known"),
    "no-cooldown": Mark(DISTURBED, "the board had not cooled as far as was asked"),
    "too-many-threads": Mark(DOUBTFUL, "there were more threads than cores to run them"),
    "fallback": Mark(DOUBTFUL, "it did not run on the target that was asked for"),
    "partial-fallback": Mark(DOUBTFUL, "some operators ran outside the chosen backend or delegate"),
    "target-unknown": Mark(DOUBTFUL, "which hardware the delegate used cannot be seen"),
    "slow-kernels": Mark(DOUBTFUL, "some layers ran on the runtime's slow reference kernels"),
    "other-precision": Mark(DOUBTFUL, "the arithmetic was not in the precision that was asked for"),
    "cold": Mark(DOUBTFUL, "one first run with no warm-up, not to be compared with warm timings"),
    "rough-profile": Mark(DOUBTFUL, "timing each layer cost far more than the layers themselves"),
    "unchecked": Mark(DOUBTFUL, "the answer was not independently checked"),
    "weak-check": Mark(DOUBTFUL, "an earlier release passed it, by a check that would have missed many faults"),
    "own-tolerance": Mark(DOUBTFUL, "the answer was checked with a tolerance that was set by hand"),
    "uncalibrated": Mark(DOUBTFUL, "int8 was calibrated without real data, so its answers are poor"),
    "doubtful-input": Mark(DOUBTFUL, "the input was made up, clipped, or prepared by guesswork"),
    "doubtful-quality": Mark(DOUBTFUL, "the quality figures may mislead"),
    "runtime-warning": Mark(DOUBTFUL, "the runtime warned, or has a known fault"),
    "imported": Mark(DOUBTFUL, "from another tool's file, which does not record a check or the board's state"),
    "timers-disagree": Mark(DOUBTFUL, "the file's test time cannot be seconds, so the timer around the test is shown"),
    "not-official": Mark(DOUBTFUL, "LoadGen ran with other settings than MLPerf's rules give"),
    "unverified": Mark(DOUBTFUL, "result not verified by MLCommons Association"),
    "paced": Mark(FACT, "inferences were started at a fixed period, and the rests between them change their time"),
    "converted": Mark(FACT, "armbench's conversion ran, and not the model's own file"),
    "synthetic": Mark(FACT, "generated weights, so the outputs mean nothing"),
}
_UNDECLARED = Mark(DOUBTFUL, "a warning, which the result's details give in full")

WARNINGS = {
    # The answer
    "wrong-answer": Declared("wrong", "Try another --runtime, or another version of this one."),
    "unchecked-export": Declared(None, "Check it where its runtime is, with `armbench run FILE --input X --expect Y`."),
    "unknown-task": Declared(None, "Say what the outputs mean with --task."),
    # The machine
    "emulated": Declared("emulated", "For measured times, use a real board."),
    "throttled": Declared("throttled", "Fit a heatsink or a fan, or let the board cool first with --cooldown."),
    "under-voltage": Declared("under-voltage", "Use the board's own supply and a short cable, and unplug USB devices."),
    "other-timing": Declared("shared", "Run one at a time: even on other cores, runs share caches, memory and heat."),
    "other-load": Declared("busy", "Find them with `top` and stop them, or choose other cores with --cpus."),
    "swapping": Declared("swapping", "Close other programs, or use a smaller --batch or --type int8."),
    "low-memory": Declared("low-memory", "Try --type int8, or close other programs."),
    "no-cooldown": Declared("no-cooldown", "Raise --cooldown or --timeout, or cool the board."),
    "too-many-threads": Declared("too-many-threads", "Lower --threads, or widen --cpus."),
    "cpu-quota": Declared("too-many-threads", "Lower --threads, or raise the container's CPU limit."),
    "system-python": Declared(None, "Choose an interpreter with --python."),
    "32-bit": Declared(None, "Install a 64-bit OS to get the others."),
    # The runtime
    "target-fallback": Declared("fallback", "Use an Arm board, here or with --host."),
    "partial-fallback": Declared("partial-fallback", "`armbench profile` shows where the time goes."),
    "outside-delegate": Declared("partial-fallback", "`armbench profile` shows where the time goes."),
    "target-unknown": Declared("target-unknown", "Leave --target out, and set the delegate's own options."),
    "reference-kernels": Declared("slow-kernels", "Try another --type; `armbench profile` shows which they are."),
    "plain-kernels": Declared("slow-kernels", "`armbench setup --runtime llama.cpp` builds them for every CPU."),
    "other-precision": Declared("other-precision", "This runtime or CPU lacks the kernels; try another."),
    "runtime-warning": Declared("runtime-warning", "--verbose shows its whole log."),
    "runtime-fault": Declared("runtime-warning", "Judge its answers on Arm, where it is right."),
    "default-precision": Declared(None, "Ask the runtime for f32 in your own program, or try --type f16."),
    "hint-ignored": Declared(None, "Use a runtime that takes the hint."),
    # The timing
    "drift": Declared("drift", "Look for heat or other load with --sustain; `compare` cancels drift."),
    "wide-interval": Declared("wide-interval", "Allow more processes with --budget, or quieten the machine."),
    "rough-profile": Declared("rough-profile", "Trust only a row that stands far above the others."),
    "not-timed": Declared(None, "A count repeats, and needs no such option."),
    "no-estimate": Declared(None, "For a time, use a real board."),
    "does-not-fit": Declared(None, "Try --type int8, a smaller input, or another board."),
    "larger-board": Declared(None, "Buy that one, or try --type int8."),
    # The input
    "made-up-input": Declared("doubtful-input", "Give real values with --input FILE.npz."),
    "clipped-input": Declared("doubtful-input", "Check the input's units, or --scale, --mean and --std."),
    "unknown-preprocessing": Declared(
        "doubtful-input", "Give the --scale, --mean and --std that it was trained with, or --scale 1 if that is right."
    ),
    # Lower precisions
    "degraded": Declared("degraded", "Try another --type, or allow more with --max-loss."),
    "kept-in-f32": Declared(None, "--keep-float none turns that off."),
    "uncalibrated": Declared("uncalibrated", "Give real data with --calibration PATH."),
    "mostly-float": Declared("other-precision", "Compare its speed with f32's, or allow more with --max-loss."),
    "goal-missed": Declared(None, "Ask for less with --max-loss or --min, or use --type f16 or f32."),
    "undecoded": Declared(None, "Say what they mean with --task."),
    # Quality
    "synthetic-weights": Declared("doubtful-quality", "Give real ones with --data."),
    "calibrated-on-scored": Declared("doubtful-quality", "Give other samples with --calibration, or use --set-aside."),
    "guessed-classes": Declared("doubtful-quality", "Give --labels or --label-offset."),
    "no-float-model": Declared("doubtful-quality", "Give the float model with --reference."),
    "only-perplexity": Declared(None, "Give the float model with --reference."),
    "own-reference": Declared("doubtful-quality", "Try another --type, --runtime or --host, or give labels."),
    "random-model": Declared("doubtful-quality", "Compare these figures with those for f32."),
    "unusable-output": Declared("doubtful-quality", "Try another --type or --runtime."),
    "only-boxes": Declared(None, "Give a dataset that has outlines or keypoints."),
    "unknown-categories": Declared(None, "If it does have them, name its classes with --labels."),
    "passed-over": Declared(None, "Convert any that are samples, or move them away."),
    "unused-labels": Declared(None, "Give labels of its kind to measure more than fidelity."),
    "no-agreement": Declared(None, "Check the preprocessing, and use pictures of what it is trained to find."),
    "no-loss": Declared(None, "Score it again, with the same --task."),
    # Limits
    "over-limit": Declared(None, "`armbench sweep` may find a way."),
    "below-limit": Declared(None, "`armbench sweep` may find a way."),
    "undecided": Declared(None, "Mend that, and run the same command again."),
    "near-limit": Declared(None, "Tighten it with a larger --budget."),
    # Comparisons and sweeps
    "not-interleaved": Declared(None, "For a firmer answer, compare run lines."),
    "too-disturbed": Declared(None, "Measure again on a quieter machine, or with a larger --budget."),
    "one-process": Declared(None, "Leave out --once and --processes 1, or allow more time."),
    "unlike-procedures": Declared(None, "Time both with --once, or both without."),
    "unlike-counts": Declared(None, "Time both on a real board."),
    "no-timing": Declared(None, "Compare results that both have it."),
    "left-out": Declared(None, "`armbench doctor` says more."),
    "out-of-time": Declared(None, "The same command resumes."),
    "unchecked-best": Declared(None, "Give the right outputs with --input and --expect."),
    "unconfirmed": Declared(None, "Sweep again with --fresh."),
    # MLPerf and other tools
    "invalid": Declared("invalid", "Its summary has advice."),
    "unverified": Declared("unverified", "Say so wherever you quote it."),
    "not-official": Declared("not-official", "See user.conf in the tree."),
    "no-dataset": Declared("doubtful-input", "MLPerf's rules ask for real samples: give --dataset."),
    "not-submittable": Declared(None, "That matters only if you mean to submit it."),
    "user-conf": Declared(None, "docs/ck-mlperf.md lists the keys."),
    "imported": Declared("imported", "Measure again with `armbench run`."),
    "timers-disagree": Declared("timers-disagree", "Check the unit of time_test in the program."),
}


def warning(code: str, message: str, remedy: str | None = None) -> Notice:
    """`remedy` replaces the declared one, where the case allows better advice."""
    declared = WARNINGS[code]
    return Notice(code, message, remedy or declared.remedy)


def mark_of(code: str) -> str | None:
    """A plugin's warning, or a later release's, is a mark under its own code."""
    return WARNINGS[code].mark if code in WARNINGS else code


def mark_named(name: str) -> Mark:
    return MARKS.get(name, _UNDECLARED)


def distinct(notices: Iterable[Notice]) -> list[Notice]:
    """Candidates on one machine report its troubles alike, in slightly different figures."""
    return list({re.sub(r"[\d.]+", "", notice.message): notice for notice in notices}.values())
