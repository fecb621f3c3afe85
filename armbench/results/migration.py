"""Reads a stored result, and works out what one from an earlier release lacks."""

from __future__ import annotations

import msgspec

from armbench.results.identity import Identity
from armbench.results.quantities import KNOWN, MISSED, standard_measurements
from armbench.results.record import SCHEMA, Interval, Result
from armbench.support.versioned import Versioned

_FORMAT = Versioned("a result", Result, SCHEMA, field="schema")


class _FirstAccuracy(msgspec.Struct):
    """Schema 1 began with these in place of `metrics` and `ci95`."""

    top1: float | None = None
    top5: float | None = None
    top1_ci95: Interval | None = None
    top5_ci95: Interval | None = None


class _FirstResult(msgspec.Struct):
    accuracy: _FirstAccuracy


def decode_result(text: str | bytes, source: object) -> Result:
    result = _FORMAT.decode(text, source)
    if result.accuracy and not result.accuracy.metrics:
        first = Versioned("a result", _FirstResult, SCHEMA, field="schema").decode(text, source).accuracy
        for name, value, bounds in (("top1", first.top1, first.top1_ci95), ("top5", first.top5, first.top5_ci95)):
            result.accuracy.metrics |= {} if value is None else {name: value}
            result.accuracy.ci95 |= {name: bounds} if bounds else {}
    return with_measurements(result)


def with_measurements(result: Result) -> Result:
    """Schema 1 had none, and nor have other tools' files."""
    if not result.measurements:
        result.measurements = standard_measurements(result)
        if result.pacing and result.pacing.count:
            result.measurements[MISSED] = KNOWN[MISSED].measured(result.pacing.missed / result.pacing.count)
    return result


def identity_of(result: Result) -> Identity:
    """A setting that an older result does not record counts as being at its default."""
    if result.identity:
        return result.identity
    model, config, system = result.model, result.config, result.system
    method = (config.convolution_method or "default").lower()
    return Identity(runtime_version=config.runtime_version).adding(
        network={"graph": model.sha256, "weights": model.weights_sha256, "inputs": model.inputs},
        precision={"type": model.type},
        runtime={
            "name": config.runtime,
            "target": config.target,
            "device": config.device,
            "fast_math": config.fast_math or None,
            "convolution_method": None if method == "default" else method,
        },
        cores={"threads": config.threads, "cpus": config.cpus},
        procedure={"once": result.procedure == "once" or None, "period": result.pacing and result.pacing.period_s},
        machine={"host": system.host, "board": system.board, "arch": system.arch, "emulated": system.emulated},
    )
