"""A float model made int8 but for some layers, which are named or searched for. All that is slow is cached."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import cache as remembered
from functools import cached_property
from typing import TypeVar

from armbench.datasets.calibration import Calibration
from armbench.formats.onnx.running import PACKAGES, run_each
from armbench.graph.graph import Graph, Node, stored_values
from armbench.graph.reference import Arrays
from armbench.graph.rewrite import optimise, rewrite, without_traces
from armbench.quantising import layers, search
from armbench.quantising.goal import Goal
from armbench.quantising.ranges import Range, fitted_ranges
from armbench.quantising.scales import Scheme, with_scales
from armbench.quantising.sensitivity import drift_of_each_layer
from armbench.results.identity import Identity
from armbench.results.record import Closeness, LayerCost, Quantisation, Search
from armbench.support import cache, progress
from armbench.support.errors import UnsupportedError
from armbench.support.threads import FEW
from armbench.tasks import fidelity
from armbench.tasks.task import Task
from armbench.worker.environment import versions

RANKING_SAMPLES, TRIAL_SAMPLES = 16, 64
KEY = ("network", "calibration_sha256", "artifact", "code")
_Value = TypeVar("_Value")


class Quantiser:
    """It sees no samples but the calibration's. `identity` says which graph and which samples these are."""

    def __init__(self, graph: Graph, task: Task, calibration: Calibration, scheme: Scheme, identity: Identity) -> None:
        self._graph, self._task, self._calibration = _in_floats(graph), task, calibration
        self._scheme, self._identity = scheme, identity.adding(code=versions(PACKAGES))
        self._shares = layers.shares(self._graph)
        self._trials_scheme = scheme.with_same_values()

    def quantise(self, patterns: Sequence[str], goal: Goal) -> tuple[Graph, Quantisation]:
        """`patterns` are those of --keep-float."""
        kept = [pattern for pattern in patterns if pattern not in (layers.AUTO, layers.NONE)]
        if not self._integers(kept):
            reason = "--keep-float leaves" if self._shares else "it has"
            raise UnsupportedError(f"{self._graph.name} cannot be made int8: {reason} no convolution or matrix product")
        searched = None
        if layers.AUTO in patterns:
            kept, searched = self._search(kept, goal)
        integers = self._integers(kept)
        share = sum(node.macs for node in integers) / sum(node.macs for node in self._graph.nodes)
        record = Quantisation(keep_float=kept or [layers.NONE], ranges="fitted", int8_share=share, search=searched)
        return with_scales(self._graph, integers, self._ranges, self._scheme), record

    @cached_property
    def ranking(self) -> list[LayerCost]:
        def measure() -> dict[str, float]:
            batches = self._calibration.some(RANKING_SAMPLES)
            expected = self._answers(run_each(self._graph, batches, at_once=FEW))

            def drift(outputs: Iterable[Arrays]) -> float:
                return fidelity.drift(expected, self._answers(outputs))

            return drift_of_each_layer(self._graph, self._ranges, self._trials_scheme, batches, drift)

        drifts = self._cached("ranking", dict[str, float], measure, **self._about_trials()) if self._shares else {}
        in_order = search.ranked(drifts, self._shares)
        return [LayerCost(name=name, drift=drifts[name], share=self._shares[name]) for name in in_order]

    def _search(self, given: list[str], goal: Goal) -> tuple[list[str], Search]:
        about = {"given": given, "goal": [dict(goal.minimums), goal.most_drift], **self._about_trials()}
        return self._cached("search", tuple[list[str], Search], lambda: self._try_choices(given, goal), **about)

    def _try_choices(self, given: list[str], goal: Goal) -> tuple[list[str], Search]:
        batches = self._calibration.some(TRIAL_SAMPLES)
        expected = self._answers(run_each(self._graph, batches, at_once=FEW))

        def patterns(chosen: Iterable[str]) -> list[str]:
            return [*given, *map(layers.pattern_for, chosen)]

        @remembered
        def closeness(*chosen: str) -> Closeness:
            graph = with_scales(self._graph, self._integers(patterns(chosen)), self._ranges, self._trials_scheme)
            actual = self._answers(run_each(graph, batches, at_once=FEW))
            return Closeness(fidelity.drift(expected, actual), fidelity.fidelity(expected, actual))

        costs = [] if goal.is_met_by(closeness()) else self.ranking  # which is the slow part
        open_to_choice = {node.name for node in self._integers(given) if node.macs}
        ranking = [layer.name for layer in costs if layer.name in open_to_choice]
        with progress.task("Choosing the layers to leave in floats") as update:

            def suffices(chosen: Sequence[str]) -> bool:
                update(description=f"Trying {len(chosen)} of {len(ranking)} layers in floats")
                return goal.is_met_by(closeness(*chosen))

            found = search.fewest_layers(ranking, self._shares, suffices)
        chosen = search.fallback(ranking, self._shares) if found is None else found
        return patterns(chosen), Search(
            minimums=dict(goal.minimums),
            most_drift=goal.most_drift,
            reached=goal.is_met_by(closeness(*chosen)),
            samples=len(expected),
            before=closeness(),
            after=closeness(*chosen),
            chosen=chosen,
            ranking=costs,
        )

    def _integers(self, patterns: Iterable[str]) -> set[Node]:
        return layers.in_integers(self._graph, layers.named(self._graph, patterns))

    def _answers(self, outputs: Iterable[Arrays]) -> list[fidelity.Answer]:
        return fidelity.answers(self._task, outputs)

    @cached_property
    def _ranges(self) -> dict[Node, Range]:
        nodes = self._graph.nodes

        def by_position() -> dict[int, Range]:
            ranges = fitted_ranges(self._graph, _with_progress(self._calibration))
            return {position: ranges[node] for position, node in enumerate(nodes) if node in ranges}

        found = self._cached("ranges", dict[int, Range], by_position)
        return {nodes[position]: limits for position, limits in found.items()}

    def _about_trials(self) -> dict[str, object]:
        return {"task": [self._task.name, self._task.source_hash], **asdict(self._trials_scheme)}

    def _cached(self, what: str, kind: type[_Value], work: Callable[[], _Value], **about: object) -> _Value:
        return cache.cached_value(self._identity.adding(artifact={"quantiser": what, **about}).key(KEY), kind, work)


def _in_floats(graph: Graph) -> Graph:
    """As runtimes get it, and without the scales of any weights that its file stored as integers."""
    return optimise(rewrite(without_traces(graph), lambda _, node: node.inputs[0] if stored_values(node) else node))


def _with_progress(calibration: Calibration) -> Iterable[Arrays]:
    with progress.task("Fitting int8's ranges", calibration.batches) as update:
        for done, batch in enumerate(calibration):
            update(done)
            yield batch
