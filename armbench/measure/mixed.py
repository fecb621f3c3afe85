"""What armbench itself does to a model whose precision it lowers, so that every runtime gets the same."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from armbench.formats.format import Format, Precision
from armbench.graph.graph import Graph
from armbench.measure.subject import Subject
from armbench.options import VENDOR, Options
from armbench.quantising.goal import Goal
from armbench.quantising.layers import AUTO, NONE, pattern_for
from armbench.results.identity import ARTIFACT, Identity
from armbench.results.record import Notice, Quantisation
from armbench.results.warnings import warning
from armbench.support import cache, progress
from armbench.support.errors import UnsupportedError, UsageError
from armbench.tasks.fidelity import is_fidelity
from armbench.tasks.unknown import Unknown

if TYPE_CHECKING:
    from armbench.quantising.quantiser import Quantiser

LITTLE_IN_INT8 = 0.5
NAMED_LAYERS = 3  # in a message


@dataclass(frozen=True)
class Mixed:
    """A `graph` takes the model's place: it carries int8's scales, or is safe for f16.

    The format is to leave the layers of `keep_float` in f32.
    """

    graph: Graph | None = None
    keep_float: tuple[str, ...] = ()
    record: Quantisation | None = None
    notices: list[Notice] = field(default_factory=list)

    def added_to(self, identity: Identity) -> Identity:
        """A search is known by its goal as well as by what it found."""
        goal = self.record and self.record.search and self.record.search.minimums
        made = {"scales": self.graph and self.graph.structure_hash, "keep_float": self.keep_float or None}
        return identity.adding(artifact=made, precision={"min": goal or None})

    def settled(self, subject: Subject) -> Subject:
        """With the layers by name, so that nothing that is made of it searches again."""
        kept = tuple(self.record.keep_float) if self.record else self.keep_float or (NONE,)
        return replace(subject, options=replace(subject.options, keep_float=kept)) if subject.is_lowered else subject


def mixed(subject: Subject, format: Format, precision: Precision, features: Collection[str] = ()) -> Mixed:
    """`features` are those of the CPU that is to run the file."""
    options, model = subject.options, subject.model
    if not subject.is_lowered or model.language:
        return Mixed()
    if AUTO in (options.keep_float or ()) and options.quantiser == VENDOR:
        raise UsageError(f"--keep-float {AUTO} is armbench's own search, so it does not go with --quantiser {VENDOR}")
    if AUTO in (options.keep_float or ()) or options.quantiser not in (None, VENDOR):
        model.graph_for(f"--quantiser {options.quantiser}" if options.quantiser else f"--keep-float {AUTO}")
    # Generated samples say nothing of int8's quality, and synthetic weights have none to keep.
    patterns = options.keep_float or ((AUTO,) if subject.has_quality else (NONE,))
    named = tuple(pattern for pattern in patterns if pattern not in (AUTO, NONE))
    if subject.type == "f16":
        return _in_f16(subject, named, AUTO in patterns, format.keeps_f32_layers and precision.type == "f16")
    if not (subject.calibration and model.graph and format.keeps_scales) or options.quantiser == VENDOR:
        return Mixed(keep_float=named)
    graph, record = quantiser_for(subject, format, precision, features).quantise(patterns, _goal(options))
    return Mixed(graph, (), record, _notices(subject, record))


def quantiser_for(subject: Subject, format: Format, precision: Precision, features: Collection[str]) -> Quantiser:
    from armbench.quantising.quantiser import Quantiser
    from armbench.quantising.scales import Scheme

    assert subject.model.graph and subject.calibration
    graph, scheme = replace(subject.model.graph, name=subject.model.name), Scheme.of(format, precision, features)
    return Quantiser(graph, subject.task, subject.calibration, scheme, subject.identity)


def _goal(options: Options) -> Goal:
    return Goal.of(options.min, options.max_loss)


def _in_f16(subject: Subject, named: tuple[str, ...], is_auto: bool, can_keep: bool) -> Mixed:
    from armbench.quantising import half

    if named and not can_keep:
        raise UnsupportedError("this runtime's f16 is a setting for the whole model, so it has no --keep-float")
    if not subject.model.graph:
        return Mixed(keep_float=named)
    graph = half.with_short_means(subject.model.graph)
    found = _troubled_layers(subject, graph, named) if is_auto and can_keep else []
    notices = []
    if found:
        listed = ", ".join(map(repr, found[:NAMED_LAYERS])) + (" and others" if found[NAMED_LAYERS:] else "")
        notices.append(warning("kept-in-f32", f"f16 cannot hold the values of {listed}, so they stay in f32."))
    return Mixed(None if graph is subject.model.graph else graph, (*named, *map(pattern_for, found)), notices=notices)


def _troubled_layers(subject: Subject, graph: Graph, named: tuple[str, ...]) -> list[str]:
    from armbench.graph.inputs import arrays_hash
    from armbench.quantising import half

    batches, task = subject.samples(half.SAMPLES), subject.task
    most_drift = Goal.of({}, subject.options.max_loss).most_drift or 0

    def search() -> list[str]:
        with progress.task("Simulating f16"):
            is_sound = half.simulated_drift(graph, named, task, batches) <= most_drift
            return [] if is_sound else half.troubled_layers(graph, batches)

    about = {"f16": list(map(arrays_hash, batches)), "task": [task.name, task.source_hash], "goal": most_drift}
    return cache.cached_value(subject.identity.adding(artifact=about).key(ARTIFACT), list[str], search)


def may_search(keep_float: Collection[str] | None, quantiser: str | None) -> bool:
    return AUTO in (keep_float or (AUTO,)) and quantiser != VENDOR


def searches(options: Options) -> bool:
    return options.type == "int8" and may_search(options.keep_float, options.quantiser)


def refuse_idle_minimums(options: Options, command: str) -> None:
    """For a command that scores nothing, where --min can only be the search's goal."""
    if options.min and not searches(options):
        raise UsageError(f"{command} takes --min only as the goal of int8's --keep-float {AUTO}", "`eval` tests limits")
    if labelled := [metric for metric in options.min if not is_fidelity(metric)]:
        raise UsageError(f"the search sees no labels, so --min {labelled[0]} cannot be its goal", "`eval` tests it")


def _notices(subject: Subject, record: Quantisation) -> list[Notice]:
    notices, search = [], record.search
    if not search:
        return []
    if not search.reached:
        message = "--keep-float auto did not reach its goal, which is missed even with just one layer in int8."
        notices.append(warning("goal-missed", message))
    elif record.int8_share < LITTLE_IN_INT8:
        message = f"To reach the goal, only {record.int8_share:.0%} of the multiply-adds are in int8."
        notices.append(warning("mostly-float", message))
    if isinstance(subject.task, Unknown) and search.chosen:
        message = "The search judged the raw outputs, in which large values can hide the small ones that matter."
        notices.append(warning("undecoded", message))
    return notices
