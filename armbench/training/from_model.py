"""A recipe's ModelBuilder block, which trains any model that the other commands take."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from armbench.formats.cntk.config import Block
from armbench.formats.trained.saved_model import SavedModel
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.model import Model
from armbench.graph.trainable import Measure, Network
from armbench.loading.models import ModelOptions, load_model
from armbench.support.errors import UnsupportedError
from armbench.support.overwriting import note_inputs

CRITERIA = ("CrossEntropyWithSoftmax", "Logistic", "SquareError")


def from_model(block: Block) -> Callable[[], SavedModel]:
    """The model is loaded later, because an earlier command of the recipe may be what saves it."""
    name, criterion = block.text("model"), block.choice("criterion", *CRITERIA)
    # Not inherited, because recipes often have a command called Output.
    data, output = (block.text(key, "") if key in block.items else "" for key in ("data", "output"))

    @cache
    def model(batch: int) -> Model:
        note_inputs([name, data])
        return load_model(name, ModelOptions(data=data or None, batch=batch))

    def build(batch: int) -> Network:
        graph = model(batch).graph_for("training")
        if output not in graph.outputs and (output or len(graph.outputs) > 1):
            raise UnsupportedError(f"{block.place}: set output to the one to train on: {', '.join(graph.outputs)}")
        return _supervised(graph, graph.outputs[output or next(iter(graph.outputs))], criterion)

    return lambda: SavedModel.of(build, model(2).inputs)


def _supervised(graph: Graph, output: Node, criterion: str) -> Network:
    ops.expect("labels" not in graph.inputs, f"{graph.name} has an input called labels, which the criterion needs")
    ops.expect(output.shape[0] == graph.batch, f"the output of {graph.name}, {output.shape}, is not one row a sample")
    labels = Node(ops.Input((graph.batch, output.size // graph.batch)), layers=("labels",))
    evaluations = [Measure("errs", "classification_error", labels, output)]
    if criterion == "Logistic":
        loss, evaluations = Measure("lr", "logistic", labels, output), [Measure("err", "square_error", labels, output)]
    elif criterion == "SquareError":
        loss, evaluations = Measure("err", "square_error", labels, output), []
    elif isinstance((last := _before(output, ops.Reshape, ops.Dropout)).op, ops.Softmax):
        loss = Measure("ce", "softmax_cross_entropy", labels, last.inputs[0])
    elif isinstance(_before(output, ops.Reshape, ops.Dropout, ops.Trace).op, ops.Softmax):
        loss = Measure("ce", "cross_entropy", labels, output)  # the long way round, so that the trace sees a gradient
    else:
        loss = Measure("ce", "softmax_cross_entropy", labels, output)
    inputs = {**graph.inputs, "labels": labels}
    names = {node.name: node for node in graph.nodes if node.layers} | inputs | dict(graph.outputs)
    return Network(graph.name, inputs, graph.outputs, (loss,), tuple(evaluations), names, graph.multipliers)


def _before(node: Node, *skipped: type[ops.Op]) -> Node:
    while isinstance(node.op, skipped):
        node = node.inputs[0]
    return node
