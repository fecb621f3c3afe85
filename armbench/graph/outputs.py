"""What each of a model's outputs is, as its operators declare it. Nothing here looks at a value."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.reference import compute

Kind = Literal["values", "scores", "probabilities", "labels", "rows", "count"]
MOVES = "moves"


@dataclass(frozen=True)
class Output:
    """`scores` are a sigmoid's values, and `probabilities` a softmax's. `rows` were sorted or filtered by a score.

    A `count` says how many rows are filled in. `step` lies between two neighbouring values, in a tensor of integers.
    Where values are joined with scores, `scored` is the mask of those.
    """

    kind: Kind = "values"
    step: float = 0
    scored: np.ndarray | None = field(default=None, compare=False)


class Operator(NamedTuple):
    """Its `role` is the kind that it makes, or MOVES if it only passes its first input on."""

    role: str
    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    step: float = 0


def declared_ends(operators: Iterable[Operator], ends: Mapping[str, Hashable]) -> dict[str, Output]:
    """Of the `ends` of which a file's operators say anything. These are in the order in which they run."""
    found = _declared(operators)
    return {name: found[tensor] for name, tensor in ends.items() if found.get(tensor, Output()) != Output()}


def _declared(operators: Iterable[Operator]) -> dict[Hashable, Output]:
    found: dict[Hashable, Output] = {}
    for role, inputs, outputs, step in operators:
        read = [found.get(x, Output()) for x in inputs]
        if role == MOVES and read:
            made = replace(read[0], step=step or read[0].step)
        elif role != "count" and any(one.kind == "rows" for one in read):
            made = Output("rows", step)
        else:
            made = Output(role, step)  # type: ignore[arg-type]
        found |= dict.fromkeys(outputs, made)
    return found


def outputs_of(graph: Graph) -> dict[str, Output]:
    found = _declared(Operator(_role(node), node.inputs, [node], _step(node)) for node in graph.nodes)
    masks: dict[Node, np.ndarray] = {}
    for node in graph.nodes:
        is_move = node.dtype == ops.FLOAT and (isinstance(node.op, ops.Concat) or _role(node) == MOVES)
        if _role(node) in ("scores", "probabilities"):
            masks[node] = np.broadcast_to(True, node.shape)
        elif is_move and any(x in masks for x in node.inputs):
            given = [masks.get(x, np.broadcast_to(False, x.shape)) for x in node.inputs]
            masks[node] = compute(node, *given, real=np.bool_) if isinstance(node.op, ops.Movement) else given[0]
    joined = {x: masks[x] for x in graph.outputs.values() if x in masks and masks[x].any() and not masks[x].all()}
    return {name: replace(found[node], scored=joined.get(node)) for name, node in graph.outputs.items()}


def is_softmax(node: Node) -> bool:
    """Whether its values are a softmax's, however they have been moved since."""
    while _role(node) == MOVES:
        node = node.inputs[0]
    return _role(node) == "probabilities"


def is_choice(node: Node) -> bool:
    """Whether it gives the places of the largest or least values."""
    return isinstance(node.op, ops.TopK) or (isinstance(node.op, ops.Reduce) and node.op.kind.startswith("arg"))


def _role(node: Node) -> str:
    if isinstance(node.op, ops.TopK) and node.op.count > 1:
        return "rows"
    if is_choice(node) or isinstance(node.op, ops.Compare):
        return "labels"
    if isinstance(node.op, ops.Reshape | ops.Transpose | ops.Slice | ops.Trace | ops.Dropout | ops.Quantize | ops.Cast):
        return MOVES
    if node.op == ops.Unary("logistic"):
        return "scores"
    return "probabilities" if isinstance(node.op, ops.Softmax) else "values"


def _step(node: Node) -> float:
    if isinstance(node.op, ops.Quantize):
        return max(node.op.scales)
    is_truncation = isinstance(node.op, ops.Cast) and node.inputs[0].dtype == ops.FLOAT and ops.is_integer(node.dtype)
    return float(is_truncation)
