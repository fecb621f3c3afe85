"""Searches methods, tiles and work-groups for one layer, by timing candidates alone on the device.

Compiling a tile takes far longer than timing it, so tiles that cannot win are left out.
"""

from __future__ import annotations

import functools
import io
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.reference import evaluate
from armbench.runtimes.opencl.choices import CPU_SUMS, CPU_TILES, Choice, Problem
from armbench.runtimes.opencl.device import DeviceTraits
from armbench.runtimes.opencl.planner import Planner
from armbench.runtimes.opencl.records import PlanFile
from armbench.support.errors import ArmbenchError, UnsupportedError

Trial = Callable[..., list[float | None]]
GAIN = 0.97  # A candidate must take less than this share of the best time so far, or noise would decide.
TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
MOST_DENSE_WEIGHTS = 1 << 24  # Already past any cache, so more would only slow the search.
ROUNDS = 2
GPU_TILES = ((1, 1), (2, 1), (4, 1), (8, 1), (2, 2), (4, 2), (6, 2))  # rows and vectors
MORE_CPU_TILES = {4: ((4, 4), (6, 4), (7, 3), (8, 1)), 8: ((4, 2), (5, 2), (3, 3)), 16: ((7, 3),)}
MOST_PADDING = 1.2  # A CPU's tile may make this many times the channels that the best-fitting one makes.
AT_ONCE = 4  # Candidates that share the device's memory with the best so far.


class Search:
    """Settles one thing at a time: the vector, the method, the tile and the work-group. Then it looks again."""

    def __init__(self, problem: Problem, device: DeviceTraits, trial: Trial) -> None:
        self._problem, self._device, self._trial = problem, device, trial
        random = np.random.default_rng(0)
        graph = _alone(problem, random)
        self._planner = Planner(graph, None, device)
        self._inputs = {name: random.standard_normal(x.shape, np.float32) for name, x in graph.inputs.items()}
        self._expected = evaluate(graph, self._inputs)

    def best(self, start: Choice, likely: list[Choice], in_full: bool) -> Choice:
        """The `likely` choices are tried first, and are the only ones unless the search is `in_full`."""
        steps: list[Callable[[Choice], Iterable[Choice]]] = [lambda _: likely]
        if in_full:
            steps += (self._widths, self._methods, self._tiles, self._groups) * ROUNDS
        best, tried, timed = start, {start}, False
        for candidates in steps:
            rivals = [choice for choice in dict.fromkeys(candidates(best)) if choice not in tried]
            tried.update(rivals)
            for first in range(0, len(rivals), AT_ONCE):
                times = self._time([best, *rivals[first : first + AT_ONCE]])
                if best in times:
                    times[best] *= GAIN
                best, timed = min(times, key=times.__getitem__, default=best), timed or bool(times)
        if not timed and not self._time([best]):
            raise ArmbenchError(
                f"no kernel gave the right answer for '{self._problem.node.name}' on {self._device.name}"
            )
        return best

    def _widths(self, best: Choice) -> Iterator[Choice]:
        """On a CPU, half a vector can pay only where the outputs fill no more than that."""
        width = self._device.width
        is_narrow = best.method not in ("dense", "depthwise") and self._problem.outputs <= width // 2
        on_cpu = (width, width // 2) if is_narrow else (width,)
        return (changed(best, width=other) for other in (on_cpu if self._device.is_cpu else (4, 8, 2)))

    def _methods(self, best: Choice) -> Iterator[Choice]:
        for method in self._problem.methods:
            if method != best.method:
                yield self._problem.default(self._device, method)
                yield self._regrouped(changed(best, method=method))

    def _tiles(self, best: Choice) -> Iterator[Choice]:
        is_cpu = self._device.is_cpu
        if best.method in ("dense", "depthwise"):
            yield from (changed(best, rows=rows) for rows in ((4, 7, 8) if is_cpu else (1, 2, 4)))
            yield from (changed(best, vectors=vectors) for vectors in (1, 2, 8) if best.method == "depthwise")
        elif best.method == "separable":
            fitting = [rows for rows in (4, 5, 7, 8) if rows * best.vectors <= CPU_SUMS[self._device.width]]
            yield from (changed(best, rows=rows) for rows in (fitting[-2:] if is_cpu else (1, 2, 4)))
            yield self._problem.default(self._device, best.method)
        else:
            for rows, vectors in self._cpu_tiles(best.width) if is_cpu else GPU_TILES:
                if (vectors - 1) * best.width < self._problem.outputs:
                    rows = 1 if best.method == "deconvolution" else rows
                    yield self._regrouped(changed(best, rows=rows, vectors=vectors))

    def _cpu_tiles(self, width: int) -> list[tuple[int, int]]:
        """Those that waste few lanes on the layer's channels. One vector is tried only if no wider tile does."""
        needed = math.ceil(self._problem.outputs / width)
        tiles = (*CPU_TILES[self._device.width], *MORE_CPU_TILES[self._device.width])
        snug = [(rows, vectors) for rows, vectors in tiles if -needed % vectors + needed <= MOST_PADDING * needed]
        return [(rows, vectors) for rows, vectors in snug if vectors > 1] or snug

    def _regrouped(self, choice: Choice) -> Choice:
        if not self._device.is_cpu:
            return choice
        return self._problem.with_tile(choice.method, choice.rows, choice.vectors, choice.width)

    def _groups(self, best: Choice) -> Iterator[Choice]:
        if self._device.is_cpu:
            groups = [(1, 4), (1, 64), (2, 16), (4, 4), (4, 64), (16, 16), (256, 2), (256, 16)]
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
