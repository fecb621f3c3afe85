"""Turns a graph into a plan that the worker only has to execute.

A plan file is the packed constants, then the plan as JSON, then the length of that JSON in eight bytes.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.runtimes.opencl import operators
from armbench.runtimes.opencl.choices import Choice, Problem, problems_of
from armbench.runtimes.opencl.convolution import Convolver, Output
from armbench.runtimes.opencl.device import Device
from armbench.runtimes.opencl.fusion import Layer, constant_value, fuse
from armbench.runtimes.opencl.movement import elementwise, packed
from armbench.runtimes.opencl.plan import Plan
from armbench.runtimes.opencl.records import DeviceFacts, PlanFile
from armbench.runtimes.opencl.runnable import runnable
from armbench.runtimes.opencl.tensor import Tensor, plain
from armbench.runtimes.opencl.tuning import Tuning
from armbench.support.files import PathLike, atomic_write


def write_plan(graph: Graph, path: PathLike, device: DeviceFacts, method: str | None, tuning: Tuning) -> list[Path]:
    """`device` is an entry of the worker's `devices`. `method` overrides each convolution's own hint."""
    planner, target = Planner(graph, method), Device.from_facts(device)
    tuned = {problem: tuning.get(target, problem) for problem in planner.problems}
    with atomic_write(path) as file:
        plan = planner.build(target, file, lambda problem: tuned[problem] or problem.default(target))
        text = json.dumps(plan | {"tuned": bool(tuned) and all(tuned.values())}).encode()
        file.write(text + len(text).to_bytes(8, "little"))
    return [Path(path)]


class Planner:
    def __init__(self, graph: Graph, method: str | None) -> None:
        self.graph = runnable(graph)
        self.layers = fuse(self.graph)
        self.problems = problems_of(self.graph, self.layers, method)

    def build(self, device: Device, file: BinaryIO, choose: Callable[[Problem], Choice]) -> PlanFile:
        """Write the constants to `file`, and return the rest of the plan."""
        choices = {problem.node: choose(problem) for problem in self.problems}
        plan = Plan(device, file)
        inputs = {name: Tensor.empty(node.shape, plain(node.shape)) for name, node in self.graph.inputs.items()}
        lowering = _Lowering(plan, {node: inputs[name] for name, node in self.graph.inputs.items()})
        for node in self.layers:
            if isinstance(node.op, ops.Concat):
                lowering.reserve(node, [x for x in node.inputs if self._can_write_in_place(x, node.op.axis)])
        for node, layer in self.layers.items():
            lowering.add(node, layer, choices.get(layer.node))
        outputs = {}
        for name, node in self.graph.outputs.items():
            plan.layer, plan.operator = self.layers.get(node, Layer(node)).node.name, "Reorder"
            outputs[name] = packed(plan, lowering.tensor(node), plain(node.shape))
        return plan.describe(inputs, outputs) | {"layer_methods": {n.name: c.method for n, c in choices.items()}}

    def _can_write_in_place(self, part: Node, axis: int) -> bool:
        """Whether a part of a concatenation can be made where the concatenation wants it."""
        return axis == 1 and part in self.layers and self.layers[part].has_weights and self.graph.uses[part] == 1


class _Lowering:
    """Adds layers to a plan, and remembers where each node's value is."""

    def __init__(self, plan: Plan, inputs: dict[Node, Tensor]) -> None:
        self._plan, self._tensors = plan, inputs
        self._places: dict[Node, Tensor] = {}

    def tensor(self, node: Node) -> Tensor:
        if node not in self._tensors:
            self._tensors[node] = self._plan.constant(constant_value(node))
        return self._tensors[node]

    def reserve(self, concat: Node, in_place: list[Node]) -> None:
        self._places[concat] = Tensor.empty(concat.shape)
        self._places |= {part: place for part, place in self._parts(concat) if part in in_place}

    def add(self, node: Node, layer: Layer, choice: Choice | None) -> None:
        plan, op = self._plan, layer.node.op
        plan.layer, plan.operator = layer.node.name, getattr(op, "kind", "").capitalize() + type(op).__name__
        if choice:
            y = self._places.get(node) or Tensor.empty(node.shape)
            self._add_weighted(layer, choice, y)
        elif isinstance(op, ops.Concat):
            y = self._places[node]
            for part, place in self._parts(node):
                if self.tensor(part) != place:
                    elementwise(plan, place, self.tensor(part))
        else:
            y = operators.lower(plan, layer, [self.tensor(x) for x in layer.node.inputs])
        self._tensors[node] = y

    def _add_weighted(self, layer: Layer, choice: Choice, y: Tensor) -> None:
        x, w, *rest = layer.node.inputs
        added = (rest[0] if rest else None, layer.residual)
        bias, residual = (packed(self._plan, self.tensor(node)) if node else None for node in added)
        computed = w in self._tensors and self._tensors[w].buffer.position is None
        weights = self._tensors[w] if computed else constant_value(w)
        out = Output(y, bias, residual, layer.activation)
        Convolver(self._plan, choice).lower(layer.node.op, self.tensor(x), weights, out)

    def _parts(self, concat: Node) -> list[tuple[Node, Tensor]]:
        assert isinstance(concat.op, ops.Concat)
        whole, axis = self._places[concat], concat.op.axis
        bounds = itertools.pairwise(itertools.accumulate((x.shape[axis] for x in concat.inputs), initial=0))
        places = [whole.sliced(ops.Slice.along(whole.shape, axis, *pair).ranges) for pair in bounds]
        return list(zip(concat.inputs, places, strict=True))
