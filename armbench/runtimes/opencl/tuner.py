"""Searches methods, tiles and work-groups for each layer shape, by timing candidates on the device."""

from __future__ import annotations

import functools
import io
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.reference import evaluate
from armbench.runtimes.opencl.choices import CPU_TILES, Choice, Problem, problems_in
from armbench.runtimes.opencl.device import Device
from armbench.runtimes.opencl.planner import Planner
from armbench.runtimes.opencl.records import PlanFile
from armbench.runtimes.opencl.tuning import Tuning
from armbench.support.errors import ArmbenchError, UnsupportedError

__all__ = ["Tuning", "tune"]

Trial = Callable[..., list[float | None]]
GAIN = 0.97  # A candidate must take less than this share of the best time so far, or noise would decide.
TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
MOST_DENSE_WEIGHTS = 1 << 24  # Already past any cache, so more would only slow the search.
ROUNDS = 2
GPU_TILES = ((1, 1), (2, 1), (4, 1), (8, 1), (2, 2), (4, 2), (6, 2))  # rows and vectors
MORE_CPU_TILES = {
    4: ((4, 4), (6, 4), (7, 3), (8, 1)),
    8: ((4, 2), (5, 2), (3, 3)),
    16: ((5, 4), (7, 3), (12, 1), (12, 2)),
}
AT_ONCE = 4  # Candidates that share the device's memory with the best so far.


def tune(
    graph: Graph,
    device: Device,
    method: str | None,
    tuning: Tuning,
    trial: Trial,
    advance: Callable[[int, int], None],
    start: Device | None = None,
) -> None:
    """Add to `tuning` each layer shape that it lacks for the device, calling `advance(done, total)` on the way.

    `trial` is the worker's function of that name, with its `settings` bound. It is called with keyword arguments.
    The search sets out from the device's own defaults, or from those of `start`.
    """
    problems = problems_in(graph, method, device)
    lacking = {problem.key: problem for problem in problems if not tuning.get(device, problem)}
    for done, problem in enumerate(lacking.values()):
        advance(done, len(lacking))
        tuning.put(device, problem, _Search(problem, device, trial).best(problem.default(start or device)))
    advance(len(lacking), len(lacking))


class _Search:
    """Settles one thing at a time: the vector, the method, the tile and the work-group. Then it looks again."""

    def __init__(self, problem: Problem, device: Device, trial: Trial) -> None:
        self._problem, self._device, self._trial = problem, device, trial
        random = np.random.default_rng(0)
        graph = _alone(problem, random)
        self._planner = Planner(graph, None, device)
        self._inputs = {name: random.standard_normal(x.shape, np.float32) for name, x in graph.inputs.items()}
        self._expected = evaluate(graph, self._inputs)

    def best(self, best: Choice) -> Choice:
        tried, timed = {best}, False
        for candidates in (self._widths, self._methods, self._tiles, self._groups) * ROUNDS:
            rivals = [choice for choice in dict.fromkeys(candidates(best)) if choice not in tried]
            tried.update(rivals)
            for start in range(0, len(rivals), AT_ONCE):
                times = self._time([best, *rivals[start : start + AT_ONCE]])
                if best in times:
                    times[best] *= GAIN
                best, timed = min(times, key=times.__getitem__, default=best), timed or bool(times)
        if not timed:
            raise ArmbenchError(
                f"no kernel gave the right answer for '{self._problem.node.name}' on {self._device.name}"
            )
        return best

    def _widths(self, best: Choice) -> Iterator[Choice]:
        width = self._device.width
        return (changed(best, width=other) for other in ((width, width // 2) if self._device.is_cpu else (4, 8, 2)))

    def _methods(self, best: Choice) -> Iterator[Choice]:
        for method in self._problem.methods:
            if method != best.method:
                yield self._problem.default(self._device, method)
                yield self._regrouped(changed(best, method=method))

    def _tiles(self, best: Choice) -> Iterator[Choice]:
        is_cpu = self._device.is_cpu
        if best.method in ("dense", "depthwise"):
            yield from (changed(best, rows=rows) for rows in ((2, 4, 7, 8, 14) if is_cpu else (1, 2, 4)))
            yield from (changed(best, vectors=vectors) for vectors in (1, 2, 8) if best.method == "depthwise")
            return
        if best.method == "separable":
            yield from (changed(best, rows=rows) for rows in ((3, 4, 5, 7, 8) if is_cpu else (1, 2, 4)))
            yield self._problem.default(self._device, best.method)
            return
        width = self._device.width
        for rows, vectors in (*CPU_TILES[width], *MORE_CPU_TILES[width]) if is_cpu else GPU_TILES:
            if (vectors - 1) * best.width < self._problem.outputs:
                rows = 1 if best.method == "deconvolution" else rows
                yield self._regrouped(changed(best, rows=rows, vectors=vectors))

    def _regrouped(self, choice: Choice) -> Choice:
        if not self._device.is_cpu:
            return choice
        return self._problem.with_tile(choice.method, choice.rows, choice.vectors, choice.width)

    def _groups(self, best: Choice) -> Iterator[Choice]:
        if self._device.is_cpu:
            groups = [(1, 4), (1, 64), (2, 16), (4, 4), (4, 64), (16, 2), (16, 16), (256, 1), (256, 16)]
        else:
            groups = [(1, 32), (2, 16), (4, 4), (4, 8), (4, 32), (8, 8), (16, 4), (16, 16), (32, 2)]
        return (changed(best, group=group) for group in groups)

    def _for_trial(self, choice: Choice, problem: Problem) -> Choice:
        """A depthwise layer that comes first in the trial keeps its default."""
        return choice if problem is self._planner.problems[-1] else problem.default(self._device)

    def _time(self, choices: list[Choice]) -> dict[Choice, float]:
        """The seconds of each choice that fits the device and gives the right answer."""
        plans: dict[Choice, PlanFile] = {}
        constants: list[bytes] = []
        for choice in choices:
            file = io.BytesIO()
            try:
                plan = self._planner.build(file, functools.partial(self._for_trial, choice))
            except UnsupportedError:
                if choice is choices[0]:
                    raise
                continue
            if file.getvalue() not in constants:
                constants.append(file.getvalue())
            plans[choice] = plan | {"constants": constants.index(file.getvalue())}
        seconds = self._trial(
            plans=list(plans.values()),
            constants=[np.frombuffer(blob, np.uint8) for blob in constants],
            inputs=self._inputs,
            expected=self._expected,
            tolerance=TOLERANCES[self._device.type],
        )
        return {choice: time for choice, time in zip(plans, seconds, strict=True) if time is not None}


def _alone(problem: Problem, random: np.random.Generator) -> Graph:
    """A graph of one layer with random weights, whose ends are channels last as they are inside a network."""
    node = problem.node
    if isinstance(node.op, ops.MatMul):
        a, b = (Node(ops.Input(x.shape)) for x in node.inputs)
        *batch, rows, columns = range(len(node.shape))
        side_by_side = Node(ops.Transpose((rows, *batch, columns)), (Node(ops.MatMul(), (a, b)),))
        return Graph("trial", {"a": a, "b": b}, {"y": side_by_side})
    first = problem.depthwise if "separable" in problem.methods else None
    shape = (first or node).inputs[0].shape
    is_map = len(shape) == 4
    start = Node(ops.Input(tuple(shape[axis] for axis in ops.TO_NHWC) if is_map else shape))
    x = Node(ops.Transpose(ops.TO_NCHW), (start,)) if is_map else start
    end = _with_random_weights(node, _with_random_weights(first, x, random) if first else x, random)
    return Graph("trial", {"x": start}, {"y": Node(ops.Transpose(ops.TO_NHWC), (end,)) if len(end.shape) == 4 else end})


def _with_random_weights(node: Node, x: Node, random: np.random.Generator) -> Node:
    outputs, *inputs = node.inputs[1].shape
    if isinstance(node.op, ops.Dense):
        outputs = min(outputs, max(MOST_DENSE_WEIGHTS // inputs[0], 64))
    weights = random.standard_normal((outputs, *inputs), np.float32) / np.float32(math.sqrt(math.prod(inputs)))
    return replace(node, inputs=(x, constant(weights), constant(random.standard_normal(outputs))))
