"""Tunes a network: it spends the search where the time goes, and keeps only what is faster in the whole network."""

from __future__ import annotations

import io
import math
from collections.abc import Callable
from typing import Any

from armbench.graph.graph import Graph
from armbench.runtimes.opencl.choices import Choice, Problem
from armbench.runtimes.opencl.device import DeviceTraits
from armbench.runtimes.opencl.planner import Planner
from armbench.runtimes.opencl.records import PlanFile
from armbench.runtimes.opencl.search import GAIN, Search, Trial
from armbench.runtimes.opencl.tuning import Tuning

__all__ = ["Tuning", "tune"]

LayerTimes = Callable[..., list[dict[str, float]]]
MINOR_SHARE = 0.05  # The quickest shapes, which take this much of the network's time together, get a short search.
LIKE_LAYERS = 2  # How many winners of other shapes a search tries first.


def tune(
    graph: Graph,
    device: DeviceTraits,
    method: str | None,
    tuning: Tuning,
    trial: Trial,
    layer_times: LayerTimes,
    advance: Callable[[int, int], None],
    start: DeviceTraits | None = None,
) -> None:
    """Add to `tuning` each layer shape that it lacks for the device, calling `advance(done, total)` on the way.

    `trial` and `layer_times` are the worker's functions of those names, with their `settings` bound. They are called
    with keyword arguments. The search sets out from the device's own defaults, or from those of `start`.
    """
    planner = Planner(graph, method, device)
    lacking = {problem.key: problem for problem in planner.problems if not tuning.get(device, problem)}
    advance(0, len(lacking))
    if not lacking:
        return

    def chosen(problem: Problem) -> Choice:
        return tuning.get(device, problem) or problem.default(start or device)

    starts = {key: chosen(problem) for key, problem in lacking.items()}
    untuned = _without_weights(planner, chosen)
    [seconds] = layer_times(plans=[untuned])
    costs = _by_shape(planner.problems, seconds)
    minor = _minor({key: costs[key] for key in lacking}, sum(seconds.values()))

    winners: dict[Problem, Choice] = {}
    for key in sorted(lacking, key=costs.__getitem__, reverse=True):
        problem = lacking[key]
        likely = _winners_like(problem, winners)
        winners[problem] = Search(problem, device, trial).best(starts[key], likely, key not in minor or not likely)
        tuning.put(device, problem, winners[problem])
        advance(len(winners), len(lacking))

    # Alone, a layer finds its weights in cache and its input out of it. In a network it is the other way round.
    plans = [untuned, _without_weights(planner, chosen)]
    before, after = (_by_shape(planner.problems, seconds) for seconds in layer_times(plans=plans))
    for key, problem in lacking.items():
        if before[key] and after[key] > GAIN * before[key]:
            tuning.put(device, problem, starts[key])


def _by_shape(problems: list[Problem], seconds: dict[str, float]) -> dict[str, float]:
    """The seconds of all the layers of each shape. A depthwise layer also counts with one that it may join."""
    costs = dict.fromkeys((problem.key for problem in problems), 0.0)
    for problem in problems:
        costs[problem.key] += seconds.get(problem.node.name, 0)
        if problem.depthwise and "separable" in problem.methods:
            costs[problem.key] += seconds.get(problem.depthwise.name, 0)
    return costs


def _minor(costs: dict[str, float], total: float) -> set[str]:
    """There are none on a device that does not time its launches."""
    minor, spent = set(), 0.0
    for key in sorted(costs, key=costs.__getitem__):
        spent += costs[key]
        if spent < MINOR_SHARE * total:
            minor.add(key)
    return minor


def _winners_like(problem: Problem, winners: dict[Problem, Choice]) -> list[Choice]:
    """Those of the layers that have the same methods, and are nearest in their outputs and then in their pixels."""

    def distance(other: Problem) -> tuple[float, float]:
        return abs(math.log(other.outputs / problem.outputs)), abs(math.log(other.pixels / problem.pixels))

    alike = sorted((other for other in winners if other.methods == problem.methods), key=distance)
    return list(dict.fromkeys(winners[other] for other in alike))[:LIKE_LAYERS]


class _Nowhere(io.BytesIO):
    """A file that keeps nothing."""

    def write(self, data: Any) -> int:
        return 0


def _without_weights(planner: Planner, choose: Callable[[Problem], Choice]) -> PlanFile:
    """The network's plan. Its time does not depend on the weights' values, so they are not kept or sent."""
    return planner.build(_Nowhere(), choose)
