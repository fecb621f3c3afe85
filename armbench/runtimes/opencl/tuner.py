"""Searches methods, tiles and work-groups for each layer shape, by timing candidates on the device."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from armbench.graph import ops
from armbench.graph.graph import Graph, Node, constant
from armbench.graph.reference import evaluate
from armbench.runtimes.opencl.choices import Choice, Problem, problems_in
from armbench.runtimes.opencl.device import Device
from armbench.runtimes.opencl.planner import Planner
from armbench.runtimes.opencl.records import DeviceFacts, PlanFile
from armbench.runtimes.opencl.tuning import Tuning
from armbench.support.errors import ArmbenchError, UnsupportedError

__all__ = ["Tuning", "tune"]

Trial = Callable[..., list[float | None]]
GAIN = 0.97  # A candidate must take less than this share of the best time so far, or noise would decide.
TOLERANCE = 1e-4
MOST_DENSE_WEIGHTS = 1 << 24  # Already past any cache, so more would only slow the search.
AT_ONCE = 4  # Candidates that share the device's memory with the best so far.


def tune(
    graph: Graph,
    device: DeviceFacts,
    method: str | None,
    tuning: Tuning,
    trial: Trial,
    advance: Callable[[int, int], None],
) -> None:
    """Add to `tuning` each layer shape that it lacks for the device, calling `advance(done, total)` on the way.

    `trial` is the worker's function of that name, with its `settings` bound. It is called with keyword arguments.
    """
    target = Device.from_facts(device)
    lacking = {problem.key: problem for problem in problems_in(graph, method) if not tuning.get(target, problem)}
    for done, problem in enumerate(lacking.values()):
        advance(done, len(lacking))
        tuning.put(target, problem, _Search(problem, target, trial).best())
    advance(len(lacking), len(lacking))


class _Search:
    """Settles one thing at a time: the method, then the tile, then the work-group."""

    def __init__(self, problem: Problem, device: Device, trial: Trial) -> None:
        self._problem, self._device, self._trial = problem, device, trial
        random = np.random.default_rng(0)
        self._planner = Planner(_alone(problem.node, random), None)
        self._inputs = {"x": random.standard_normal(self._planner.graph.inputs["x"].shape, np.float32)}
        self._expected = evaluate(self._planner.graph, self._inputs)

    def best(self) -> Choice:
        best = self._problem.default(self._device)
        timed = False
        for candidates in (self._methods, self._tiles, self._groups):
            rivals = [choice for choice in dict.fromkeys(candidates(best)) if choice != best]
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

    def _methods(self, best: Choice) -> Iterator[Choice]:
        return (self._problem.default(self._device, method) for method in self._problem.methods)

    def _tiles(self, best: Choice) -> Iterator[Choice]:
        width, is_cpu = self._device.width, self._device.is_cpu
        widths = (width, width // 2) if is_cpu else (4, 8, 2)
        if best.method in ("dense", "depthwise"):
            counts = (2, 4, 7, 8, 14) if is_cpu else (1, 2, 4)
            yield from (changed(best, rows=rows) for rows in counts)
        else:
            if not is_cpu:
                tiles = [(1, 1), (2, 1), (4, 1), (8, 1), (2, 2), (4, 2), (6, 2)]
            elif width == 8:
                tiles = [(4, 2), (5, 2), (6, 2), (4, 3), (3, 3), (7, 1)]
            else:
                tiles = [(4, 4), (5, 4), (6, 4), (7, 3), (7, 2), (8, 2), (8, 1)]
            for rows, vectors in tiles:
                tile = changed(best, rows=1 if best.method == "deconvolution" else rows, vectors=vectors)
                yield self._problem.with_tile(tile.method, tile.rows, vectors, width) if is_cpu else tile
        yield from (changed(best, width=other) for other in widths)

    def _groups(self, best: Choice) -> Iterator[Choice]:
        if self._device.is_cpu:
            groups = [(1, 4), (1, 64), (2, 16), (4, 4), (4, 64), (16, 2), (16, 16), (256, 1)]
        else:
            groups = [(1, 32), (2, 16), (4, 4), (4, 8), (4, 32), (8, 8), (16, 4), (16, 16), (32, 2)]
        return (changed(best, group=group) for group in groups)

    def _time(self, choices: list[Choice]) -> dict[Choice, float]:
        """The seconds of each choice that fits the device and gives the right answer."""
        plans: dict[Choice, PlanFile] = {}
        constants: list[bytes] = []
        for choice in choices:
            file = io.BytesIO()
            try:
                plan = self._planner.build(self._device, file, lambda _: choice)  # noqa: B023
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
            tolerance=TOLERANCE,
        )
        return {choice: time for choice, time in zip(plans, seconds, strict=True) if time is not None}


def _alone(node: Node, random: np.random.Generator) -> Graph:
    """A graph of one layer with random weights, whose ends are channels last as they are inside a network."""
    x, (outputs, *inputs) = node.inputs[0].shape, node.inputs[1].shape
    if isinstance(node.op, ops.Dense):
        outputs = min(outputs, max(MOST_DENSE_WEIGHTS // inputs[0], 64))
    is_map = len(x) == 4
    start = Node(ops.Input(tuple(x[axis] for axis in ops.TO_NHWC) if is_map else x))
    weights = random.standard_normal((outputs, *inputs), np.float32) / np.float32(math.sqrt(math.prod(inputs)))
    operands = Node(ops.Transpose(ops.TO_NCHW), (start,)) if is_map else start, constant(weights)
    end = replace(node, inputs=(*operands, constant(random.standard_normal(outputs))))
    return Graph("trial", {"x": start}, {"y": Node(ops.Transpose(ops.TO_NHWC), (end,)) if len(end.shape) == 4 else end})
