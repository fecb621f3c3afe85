"""Profiles in Chrome's Trace Event Format, which Perfetto opens.

A profile holds each layer's typical cost, and no clock's readings. So the layers are laid end to end.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from armbench.reporting.layer_costs import cost_of, is_counted, kind_of
from armbench.results.marks import marks
from armbench.results.record import LayerTime, Profile, Result
from armbench.views.terminal.profile_pair import SIDES, settings_of

Event = dict[str, Any]


def as_trace(results: Sequence[Result]) -> str:
    """Each profile is a process, and all start at zero, so that one lies above the other."""
    events = []
    for number, result in enumerate(results, 1):
        if result.profile:
            side = f"{SIDES[number - 1]}: " if len(results) > 1 else ""
            own = [*_names(side, result, result.profile), *_slices(result, result.profile)]
            events += [event | {"pid": number, "tid": number} for event in own]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}) + "\n"


def _names(side: str, result: Result, profile: Profile) -> Iterator[Event]:
    marked = f" (marked {', '.join(marks(result))})" if marks(result) else ""
    track = "layers (1 ns is 1 instruction)" if is_counted(profile) else "layers"
    yield {"ph": "M", "name": "process_name", "args": {"name": side + settings_of(result) + marked}}
    yield {"ph": "M", "name": "thread_name", "args": {"name": track}}


def _slices(result: Result, profile: Profile) -> Iterator[Event]:
    """Whole nanoseconds keep neighbours from overlapping, which the format forbids."""
    lengths = [round(cost_of(layer) * (1 if is_counted(profile) else 1e9)) for layer in profile.layers]
    yield _slice("all layers", "inference", 0, sum(lengths), {"command": result.command, "method": profile.method})
    start = 0
    for layer, length in zip(profile.layers, lengths, strict=True):
        yield _slice(layer.name, kind_of(layer), start, length, _details(layer))
        start += length


def _slice(name: str, category: str, start_ns: int, length_ns: int, details: dict[str, Any]) -> Event:
    known = {key: value for key, value in details.items() if value is not None}
    return {"ph": "X", "name": name, "cat": category, "ts": start_ns / 1000, "dur": length_ns / 1000, "args": known}


def _details(layer: LayerTime) -> dict[str, Any]:
    return {name: getattr(layer, name) for name in ("op", "share", "macs", "gflops", "instructions")}
