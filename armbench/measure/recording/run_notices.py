"""Warnings about what really ran, where that is not what the user would take it to be."""

from __future__ import annotations

import re
from collections.abc import Iterator

from armbench.measure.subject import Subject
from armbench.results.record import Notice, Result
from armbench.results.warnings import WARNINGS, warning
from armbench.runtimes.runtime import CPU_TARGETS, Backend
from armbench.support.errors import UnsupportedError

SHOWN_WARNINGS = 3


def run_notices(result: Result, subject: Subject, backend: Backend, log: str) -> Iterator[Notice]:
    """`log` is what the worker has printed. With --strict, a fallback is raised instead."""
    yield from _of_precision(result, subject)
    yield from backend.runtime.notices(result)
    for notice in (*_of_target(result, backend), *_of_delegation(result, subject, backend)):
        if subject.options.strict and notice.code != "outside-delegate":
            raise UnsupportedError(f"{notice.message.rstrip('.')}, and --strict is set")
        yield notice
    yield from _of_log(result, subject, backend, log)


def _of_precision(result: Result, subject: Subject) -> Iterator[Notice]:
    precision = result.config.precision
    if not precision or precision == subject.type:
        return
    is_mixed_by_choice = result.quantisation or subject.options.keep_float or not subject.calibration
    if is_mixed_by_choice and subject.type.startswith("int") and "int" in precision:
        return
    message = f"The model is stored as {subject.type}, but its arithmetic ran in {precision}."
    is_partly = subject.type in precision.split(" and ")
    yield warning("other-precision", message, "`armbench profile` shows each layer's kernel." if is_partly else None)


def _of_target(result: Result, backend: Backend) -> Iterator[Notice]:
    if result.config.target != backend.target and backend.target not in CPU_TARGETS:
        message = f"Target {backend.target} was asked for, but which hardware a delegate uses cannot be seen."
        yield warning("target-unknown", message)


def _of_delegation(result: Result, subject: Subject, backend: Backend) -> Iterator[Notice]:
    share = result.config.delegated_share
    if share is None or share == 1:
        return
    percent = f"{int(100 * share)}%"  # rounded down, so that it never reads as all
    if backend.runtime.may_fall_back(backend.target, subject.options):
        message = f"Only {percent} of the operators ran on the chosen backend, and the rest fell back."
        yield warning("partial-fallback", message)
    elif share and result.model.artifact != "original":
        message = f"The delegate took only {percent} of the operators in armbench's export, which may slow it down."
        yield warning("outside-delegate", message)


def _of_log(result: Result, subject: Subject, backend: Backend, log: str) -> Iterator[Notice]:
    """A runtime may say the same of every tensor, with its name near the start."""
    runtime = backend.runtime
    alike: dict[str, list[str]] = {}
    for said in re.findall(runtime.warning_pattern, log, re.MULTILINE) if runtime.warning_pattern else ():
        alike.setdefault(said[-40:], []).append(said.strip())
    remedy = WARNINGS["runtime-warning"].remedy
    if result.model.artifact == "original" and subject.model.graph:
        remedy = f"--clean runs armbench's cleaned export of the file, as other runtimes get it. {remedy}"
    for first, *others in list(alike.values())[:SHOWN_WARNINGS]:
        more = f" (and {len(others)} more like it)" if others else ""
        yield warning("runtime-warning", f"{runtime.name} warned{more}: {first[:300].rstrip('.')}.", remedy)
