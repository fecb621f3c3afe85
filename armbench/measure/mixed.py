"""--keep-float: a subject that armbench makes int8 itself, so that every runtime gets the same layers and scales."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from armbench.formats.format import Format, Precision
from armbench.graph.graph import Graph
from armbench.graph.model import Model
from armbench.measure.subject import Subject
from armbench.options import Options
from armbench.quantising.layers import AUTO, NONE
from armbench.results.identity import Identity
from armbench.results.record import Notice, Quantisation
from armbench.results.warnings import warning
from armbench.support.errors import UsageError
from armbench.tasks.fidelity import is_fidelity
from armbench.tasks.unknown import Unknown

if TYPE_CHECKING:
    from armbench.quantising.quantiser import Quantiser

LITTLE_IN_INT8 = 0.5


@dataclass(frozen=True)
class Mixed:
    """`graph` carries int8's scales."""

    graph: Graph
    record: Quantisation
    notices: list[Notice]

    def in_place_of(self, model: Model, identity: Identity) -> tuple[Model, Identity]:
        """What to make the artifact from. A search is known by its goal as well as by what it found."""
        goal = self.record.search and self.record.search.minimums
        identity = identity.adding(artifact={"scales": self.graph.structure_hash}, precision={"min": goal or None})
        return replace(model, graph=self.graph, file=None, framework=None), identity

    def settled(self, subject: Subject) -> Subject:
        """With the layers by name, so that nothing that is made of it searches again."""
        return replace(subject, options=replace(subject.options, keep_float=tuple(self.record.keep_float)))


def mixed(subject: Subject, format: Format, precision: Precision, features: Collection[str] = ()) -> Mixed | None:
    """None where the runtime's own quantiser does the work: without --keep-float, or without a graph."""
    patterns, model = subject.options.keep_float or (), subject.model
    if model.is_quantised:
        return None
    if words := sorted({AUTO, NONE}.intersection(patterns)):
        model.graph_for(f"--keep-float {words[0]}")
    if not (patterns and subject.calibration and model.graph and format.keeps_scales):
        return None
    graph, record = quantiser_for(subject, format, precision, features).quantise(patterns, subject.options.min)
    return Mixed(graph, record, _notices(subject, record))


def quantiser_for(subject: Subject, format: Format, precision: Precision, features: Collection[str]) -> Quantiser:
    """`features` are those of the CPU that is to run the file."""
    from armbench.quantising.quantiser import Quantiser
    from armbench.quantising.scales import Scheme

    assert subject.model.graph and subject.calibration
    graph, scheme = replace(subject.model.graph, name=subject.model.name), Scheme.of(format, precision, features)
    return Quantiser(graph, subject.task, subject.calibration, scheme, subject.identity)


def refuse_idle_minimums(options: Options, command: str) -> None:
    """For a command that scores nothing, where --min can only be the search's goal."""
    if options.min and AUTO not in (options.keep_float or ()):
        raise UsageError(f"{command} takes --min only as the goal of --keep-float {AUTO}", "`eval` tests limits")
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
    if isinstance(subject.task, Unknown):
        message = "The search judged the raw outputs, in which large values can hide the small ones that matter."
        notices.append(warning("undecoded", message))
    return notices
