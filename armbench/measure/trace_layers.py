"""A graph with extra outputs, through which a runtime shows what TraceLayers log."""

from __future__ import annotations

from dataclasses import replace

from armbench.graph import ops
from armbench.graph.graph import Graph
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.graph.trace_log import TraceLog


class Traces:
    """A model's TraceLayers, and the graph that also gives their values."""

    def __init__(self, model: Model, graph: Graph) -> None:
        nodes = {f"trace:{node.name}": node for node in graph.nodes if isinstance(node.op, ops.Trace)}
        self.graph = replace(graph, outputs={**graph.outputs, **{name: n.inputs[0] for name, n in nodes.items()}})
        self._logs = {name: TraceLog(node) for name, node in nodes.items()}
        self._transforms = model.trace_transforms

    @classmethod
    def of(cls, model: Model) -> Traces | None:
        graph = model.graph
        return cls(model, graph) if graph and any(isinstance(node.op, ops.Trace) for node in graph.nodes) else None

    def log(self, outputs: Arrays) -> Arrays:
        """Log one run, and return the model's own outputs."""
        for name, log in self._logs.items():
            transform = self._transforms.get(log.name)
            log.forward(transform(outputs[name]) if transform else outputs[name])
        return {name: values for name, values in outputs.items() if name not in self._logs}
