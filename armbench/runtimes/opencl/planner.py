"""Turns a graph into a plan that the worker only has to execute.

A plan file is the packed constants, then the plan as JSON, then the length of that JSON in eight bytes.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from armbench.graph.graph import Graph
from armbench.runtimes.opencl import bounds
from armbench.runtimes.opencl.choices import Choice, Problem, problems_of
from armbench.runtimes.opencl.device import DeviceTraits
from armbench.runtimes.opencl.fusion import Layer, fuse
from armbench.runtimes.opencl.launches.movement import packed
from armbench.runtimes.opencl.lowering import Lowering
from armbench.runtimes.opencl.patterns import runnable
from armbench.runtimes.opencl.plan import Plan
from armbench.runtimes.opencl.records import PlanFile
from armbench.runtimes.opencl.storage import at_the_ends
from armbench.runtimes.opencl.tensor import Tensor, plain
from armbench.runtimes.opencl.tuning import Tuning
from armbench.support.files import PathLike, atomic_write


def write_plan(graph: Graph, path: PathLike, device: DeviceTraits, method: str | None, tuning: Tuning) -> list[Path]:
    """`method` overrides each convolution's own hint."""
    planner = Planner(graph, method, device)
    tuned = {problem: tuning.get(device, problem) for problem in planner.problems}
    with atomic_write(path) as file:
        plan = planner.build(file, lambda problem: tuned[problem] or problem.default(device))
        plan |= {"tuned": bool(tuned) and all(tuned.values()), "probes": bounds.probes(device)}
        text = json.dumps(plan).encode()
        file.write(text + len(text).to_bytes(8, "little"))
    return [Path(path)]


class Planner:
    def __init__(self, graph: Graph, method: str | None, device: DeviceTraits) -> None:
        self.graph, self._device = runnable(graph), device
        self.layers = fuse(self.graph)
        self.problems = problems_of(self.graph, self.layers, method, device)

    def build(self, file: BinaryIO, choose: Callable[[Problem], Choice]) -> PlanFile:
        """Write the constants to `file`, and return the rest of the plan."""
        choices = {problem.node: choose(problem) for problem in self.problems}
        # Each depthwise layer that is part of the next one's kernel, by that one's node.
        taken = {node: self.layers[node.inputs[0]] for node, choice in choices.items() if choice.method == "separable"}
        methods = {node: choice.method for node, choice in choices.items()}
        methods |= {first.node: "separable" for first in taken.values()}

        plan = Plan(self._device, file)
        given = {x: Tensor.empty(x.shape, plain(x.shape), at_the_ends(x.dtype)) for x in self.graph.inputs.values()}
        lowering = Lowering(plan, self.graph, self.layers, given)
        for node, layer in self.layers.items():
            if layer not in taken.values():
                plan.begin(layer.node.name, layer.operator)
                lowering.add(node, choices.get(layer.node))
                plan.add_work(bounds.work_of(plan, layer, methods.get(layer.node), taken.get(layer.node)))

        outputs = {}
        for name, node in self.graph.outputs.items():
            plan.begin(self.layers.get(node, Layer(node)).node.name, "Reorder")
            outputs[name] = packed(plan, lowering.tensor(node), plain(node.shape), at_the_ends(node.dtype)), node.dtype
        inputs = {name: (given[node], node.dtype) for name, node in self.graph.inputs.items()}
        return plan.describe(inputs, outputs) | {"layer_methods": {node.name: used for node, used in methods.items()}}
