"""What is not named is swept: types by the samples that there are, and the rest by what the machine has."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from armbench.graph.model import Model
from armbench.loading.bundles import is_bundle, with_own_options
from armbench.machines.cpus import choose_cpus, default_threads
from armbench.machines.machine import Machine
from armbench.measure.feeding.fed import timed_samples
from armbench.measure.mixed import searches
from armbench.measure.subject import model_type
from armbench.measure.sweep.combinations import Combination, without_idle_options
from armbench.measure.sweep.row import Row, State
from armbench.measure.sweep.shared import Shared
from armbench.measure.sweep.survey import Offer, Survey
from armbench.options import Options
from armbench.options.values import MOST_STREAMS
from armbench.quantising.layers import NONE
from armbench.runtimes import registry
from armbench.runtimes.choosing import ALL, problem_of
from armbench.runtimes.language import LanguageRuntime
from armbench.runtimes.runtime import CPU_TARGETS
from armbench.support.errors import UsageError

TYPES = ("f32", "f16", "int8")


class Typed(NamedTuple):
    """A combination that was given, in one type. That `is_added` unless it is the model's own, or was named."""

    combination: Combination
    is_added: bool = False


def in_each_type(given: Sequence[Combination], shared: Shared, is_open: bool = True) -> list[Typed]:
    """It asks no machine. A sweep that is not open has only what was named."""
    typed = [each for one in given for each in (_types_of(one, shared) if is_open else [Typed(one)])]
    useful = without_idle_options([one.combination for one in typed])
    calibrated = shared.with_calibration(useful, given[0].options.set_aside)
    return [Typed(one, before.is_added) for one, before in zip(calibrated, typed, strict=True)]


def _types_of(one: Combination, shared: Shared) -> list[Typed]:
    options = one.options
    with suppress(UsageError):  # its row will say what is wrong
        model = shared.model(one)
        own = model_type(model, options)
        can_vary = model.graph and not (options.type or model.is_quantised or is_bundle(one.model)) and own in TYPES
        if can_vary and (options.calibration or shared.can_calibrate(model) or timed_samples(options)):
            types = registry.named(options.runtime).types if options.runtime and options.runtime != ALL else TYPES
            return [Typed(one.changed(type=type), type != own) for type in TYPES if type == own or type in types]
    return [Typed(one)]


def rows_for(typed: Sequence[Typed], shared: Shared, survey: Survey, is_open: bool = True) -> list[Row]:
    """Each that needs int8's search, and was not asked for, waits for a probe. Those come last."""
    found: dict[Combination, Row] = {}
    for one in typed:
        runtime = one.combination.options.runtime
        names_all = is_bundle(one.combination.model) and not runtime
        stands = runtime != ALL and (names_all or not is_open)
        for row in [Row(0, one.combination)] if stands else _rows_of(one, shared, survey):
            row = replace(row, combination=_flat_out(row.combination, shared))
            found.setdefault(row.combination, row)
    rows = [replace(row, number=number) for number, row in enumerate(found.values())]
    for row in [row for row in rows if row.state is State.WAITING]:
        rows[row.number] = replace(row, probe=len(rows))
        all_in_int8 = row.combination.changed(keep_float=NONE, min=None, expect=None, tolerance=None, no_check=True)
        rows.append(Row(len(rows), all_in_int8, listed=False, is_probe=True))
    return rows


def _flat_out(one: Combination, shared: Shared) -> Combination:
    """A search for capacity takes too long for every row. They race with as many streams as keep the cores busy."""
    if not one.options.seeks_capacity:
        return one
    cores = threads = 1
    with suppress(UsageError):  # its row will say what is wrong
        options = with_own_options(one.model, one.options)
        cores, threads = _cores(options, shared.machine(options)), options.threads or 1
    return one.changed(streams=min(max(cores // threads, 1), MOST_STREAMS), period=None)


def _cores(options: Options, machine: Machine) -> int:
    return default_threads(choose_cpus(options.cpus, machine.system, machine.allowed_cpus), machine.system)


def _rows_of(typed: Typed, shared: Shared, survey: Survey) -> list[Row]:
    one, options = typed.combination, typed.combination.options
    as_given = one.changed(runtime=None) if options.runtime == ALL else one
    try:
        model, machine = shared.model(as_given), shared.machine(options)
        offers = [] if _has_own_settings(one) and not model.language else survey.offers_for(options, model)
        threads = _threads(one, model, machine)
    except UsageError:  # its row will say what is wrong
        return [] if typed.is_added else [Row(0, as_given)]
    if offers := [offer for offer in offers if _takes(offer, model, one, machine)]:
        ways = [way for offer in offers for way in _ways(typed, offer, model, machine, threads)]
    else:
        is_on_cpu = options.target in (None, *CPU_TARGETS) and not (options.delegate or options.device)
        counts = threads if is_on_cpu else [options.threads]
        is_wanted = not typed.is_added or _computes_in(options.type, is_on_cpu, machine)
        ways = [(as_given.changed(threads=count), typed.is_added) for count in counts if is_wanted]
    waits = typed.is_added and machine.meter.is_real
    return [
        Row(0, way, is_added=is_added, state=State.WAITING if waits and _is_worth_a_probe(way) else State.NEW)
        for way, is_added in ways
    ]


def _has_own_settings(one: Combination) -> bool:
    """These mean something only to one runtime, on one target."""
    return one.options.runtime != ALL and bool(one.options.runtime_option or one.options.delegate)


def _takes(offer: Offer, model: Model, one: Combination, machine: Machine) -> bool:
    """With `all`, one that cannot do what else is asked is listed, with the reason."""
    if one.options.runtime == ALL:
        return offer.runtime.takes(model)
    return not problem_of(offer.runtime, offer.target, model, model_type(model, one.options), one.options, machine)


def _ways(
    typed: Typed, offer: Offer, model: Model, machine: Machine, threads: Sequence[int | None]
) -> Iterator[tuple[Combination, bool]]:
    """Each with whether it is more than was asked for."""
    options, is_on_cpu = typed.combination.options, offer.target in CPU_TARGETS
    is_useful = options.type in offer.runtime.types_on(offer.target) and _computes_in(options.type, is_on_cpu, machine)
    if typed.is_added and not is_useful:
        return
    goes_without_saying = is_on_cpu and not options.target and model.hints.target in (None, *CPU_TARGETS)
    way = typed.combination.changed(runtime=offer.runtime.name, target=None if goes_without_saying else offer.target)
    is_named = options.runtime == ALL or (options.runtime and (options.target or is_on_cpu))
    counts = threads if is_on_cpu else [options.threads if offer.uses_threads else None]
    types = (
        offer.runtime.swept_types(model, options.type) if isinstance(offer.runtime, LanguageRuntime) else [options.type]
    )
    for type in types:
        is_added = typed.is_added or not is_named or type != options.type
        yield from ((way.changed(type=type, threads=count), is_added) for count in counts)


def _computes_in(type: str | None, is_on_cpu: bool, machine: Machine) -> bool:
    return type != "f16" or not is_on_cpu or bool(machine.system.fp16)


def _threads(one: Combination, model: Model, machine: Machine) -> list[int | None]:
    """One, half of the fast cores, and all of them. Estimates are proven only for the first and the last."""
    if one.options.threads:
        return [one.options.threads]
    most = _cores(one.options, machine)
    counts = {1, most} if machine.meter.counts else {1, max(most // 2, 1), most}
    if model.language:  # one thread's turns would take longest, and a prompt keeps every core busy
        counts = {most} if machine.meter.counts else {max(most // 2, 1), most}
    if one.options.stream_count > 1:  # streams that never rest gain nothing from more threads than their share
        share = math.ceil(most / one.options.stream_count)
        counts = {count for count in (*counts, share) if count <= share or one.options.period}
    return [*sorted(counts)]


def _is_worth_a_probe(one: Combination) -> bool:
    """A GPU's turns in a race do not show its best, and --processes is for every row."""
    options = one.options
    is_on_cpu, has_fixed_sets = options.target in (None, *CPU_TARGETS), options.processes or options.once
    return bool(searches(options) and options.samples and is_on_cpu and not has_fixed_sets)
