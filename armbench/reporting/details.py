"""What the HTML report keeps of a result beyond its row."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator

import msgspec
import numpy as np

from armbench.ranking.ratios import Evidence
from armbench.reporting import product
from armbench.reporting.layer_costs import cost_of, is_counted
from armbench.results.identity import CONFIGURATION, Identity
from armbench.results.quantities import LATENCY, STANDARD, Quantity, own_measurements, quantity_of
from armbench.results.record import LayerTime, Mlperf, Profile, Quantisation, Result
from armbench.support.units import duration
from armbench.tasks.verdict import cost_in_words

PERCENTILES = (1, 25, 50, 75, 99)
MAX_MOMENTS = 100
MAX_LAYERS = 20
MAX_KEPT_IN_FLOATS = 8
ALL_BUT_PRECISION = tuple(part for part in CONFIGURATION if part != "precision")
ALL_BUT_CORES = tuple(part for part in CONFIGURATION if part != "cores")


class Layer(msgspec.Struct):
    """`cost` is seconds or instructions. The layers that are too cheap to draw make one with no `op`."""

    name: str
    op: str
    cost: float
    share: float
    rate: str | None = None


class Detail(msgspec.Struct):
    """What is drawn of a configuration's newest result. Its layers are in seconds, or if `counted`, instructions."""

    percentiles: list[float]
    timeline: list[tuple[float, float, float | None]]
    layers: list[Layer]
    profile_method: str | None
    counted: bool


class Particulars(msgspec.Struct):
    """What is kept of every result.

    `contest` is shared by those of one network on one machine, `twin` by those that differ only in precision, and
    `kin` by those that differ only in threads or cores. `evidence` and `quantity` are of its main
    measurement, and `facts` are a label and a sentence each.
    """

    contest: Hashable
    workload: str | None
    twin: str
    kin: str
    sweep: str | None
    evidence: Evidence | None
    quantity: Quantity
    is_sustained: bool
    is_exact: bool
    facts: list[tuple[str, str]]


_LIMITS_WERE = {"passed": "met", "failed": "not met", "inconclusive": "not decided"}


def particulars_of(result: Result, identity: Identity) -> Particulars:
    workload = _workload_of(result, identity)
    name = next(iter(result.measurements), LATENCY) if workload else LATENCY
    measurement = result.measurements.get(name)
    return Particulars(
        contest=(identity.key(("network", "machine")), workload),
        workload=workload,
        twin=identity.key(ALL_BUT_PRECISION),
        kin=identity.key(ALL_BUT_CORES),
        sweep=result.sweep,
        evidence=Evidence.of(result, name),
        quantity=quantity_of(name, measurement) if measurement else STANDARD[name],
        is_sustained=bool(identity.procedure.get("sustain")),
        is_exact=result.is_exact,
        facts=list(_facts(result)),
    )


def _workload_of(result: Result, identity: Identity) -> str | None:
    """Only results that did the same work are ranked together. Streams that run flat out may be any number."""
    procedure, streams = identity.procedure, identity.procedure.get("streams")
    paced = f"every {duration(procedure['period'])}" if streams and "period" in procedure else None
    parts = [
        procedure.get("workload"),
        *(f"{name} {procedure[name]}" for name in ("frames", "audio") if name in procedure),
        streams and ("the most streams" if result.capacity else f"{streams} streams" if paced else "streams"),
        paced,
        product.tokens_in_words(result.tokens) if result.tokens else None,
        f"beside {', '.join(procedure['beside'])}" if "beside" in procedure else None,
    ]
    return ", ".join(filter(None, parts)) or None


def detail_of(result: Result) -> Detail:
    samples = [sample for process in result.processes for sample in process.samples_s]
    # Of each stretch keep the slowest block, which is the one that a reader looks for.
    step = math.ceil(len(result.timeline) / MAX_MOMENTS) or 1
    stretches = (result.timeline[start : start + step] for start in range(0, len(result.timeline), step))
    slowest = (max(stretch, key=lambda block: block.latency_s) for stretch in stretches)
    profile = result.profile
    return Detail(
        percentiles=np.percentile(samples, PERCENTILES).tolist() if len(samples) > 1 else [],
        timeline=[(block.time_s, block.latency_s, block.celsius) for block in slowest],
        layers=_costliest(profile) if profile else [],
        profile_method=profile.method if profile else None,
        counted=bool(profile and is_counted(profile)),
    )


def _costliest(profile: Profile) -> list[Layer]:
    layers = [
        Layer(layer.name, layer.op, cost_of(layer), layer.share, _rate(layer))
        for layer in sorted(profile.layers, key=lambda layer: -layer.share)
    ]
    drawn, rest = layers[:MAX_LAYERS], layers[MAX_LAYERS:]
    if rest:
        name = "The other layer" if len(rest) == 1 else f"The other {len(rest)} layers"
        drawn.append(Layer(name, "", sum(layer.cost for layer in rest), sum(layer.share for layer in rest)))
    return drawn


def _rate(layer: LayerTime) -> str | None:
    parts = [f"{layer.gflops:.1f} GFLOP/s"] if layer.gflops else []
    if bound := layer.bound:
        unit = "GB/s" if bound.limit == "memory" else "GFLOP/s"
        parts.append(f"{bound.share:.0%} of its {bound.limit} bound of {bound.peak:.0f} {unit}")
    return ", ".join(parts) or None


def _facts(result: Result) -> Iterator[tuple[str, str]]:
    config, check = result.config, result.check
    if check and check.passed:
        yield "Check", f"The answer matches {check.reference or 'the reference'}."
    elif check and check.passed is None and check.detail:
        yield "Check", f"Not checked: {check.detail.rstrip('.')}."
    if result.quality:
        yield "Quality", f"In {result.model.type}, {cost_in_words(result.quality)}."
    if config.kernels:
        yield "Kernels", config.kernels + (f", computing in {config.precision}" if config.precision else "")
    for name, quantity, measurement in own_measurements(result.measurements):
        yield name, quantity.shown(measurement.value)
    yield from ((label.capitalize(), words) for label, words in product.fed(result))
    if result.capacity:
        yield (
            "Capacity",
            f"{product.capacity_sentence(result, result.capacity)} {product.what_ran_out(result.capacity)}",
        )
    yield from (("Neighbours", sentence) for sentence in product.company_sentences(result.company))
    if result.quantisation:
        yield "Quantisation", _quantisation(result.quantisation)
    if pacing := result.pacing:
        yield "Pacing", f"{pacing.missed} of {pacing.count} inferences ended after the next was due."
    if stages := result.stages:
        times = f"{duration(stages.preprocess_s)} to preprocess and {duration(stages.decode_s)} to decode"
        yield "Stages", f"One sample took {times}, on {stages.machine}."
    if result.mlperf and result.mlperf.score is not None:
        yield "LoadGen", _score(result.mlperf, result.mlperf.score)
    if result.gate:
        yield "Limits", f"They were {_LIMITS_WERE[result.gate]}."


def _quantisation(record: Quantisation) -> str:
    named, others = record.keep_float[:MAX_KEPT_IN_FLOATS], len(record.keep_float) - MAX_KEPT_IN_FLOATS
    kept = ", ".join(named) + (f" and {others} more" if others > 0 else "")
    return f"{record.int8_share:.0%} of the multiply-adds are in int8. Kept in floats: {kept or 'no layer'}."


def _score(test: Mlperf, score: float) -> str:
    if test.mode == "accuracy":
        return f"{test.metric}: {score:.2%}"
    return f"{test.metric}: {f'{score:.4g}' if test.scenario == 'Offline' else duration(score)}"
