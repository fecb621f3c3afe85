"""A graph, together with what training it takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from armbench.graph.graph import Node, in_order

MeasureKind = Literal["softmax_cross_entropy", "cross_entropy", "logistic", "square_error", "classification_error"]


@dataclass(frozen=True)
class Measure:
    """A figure for each sample: a loss, or an error rate among the `top` highest scores."""

    name: str
    kind: MeasureKind
    target: Node
    prediction: Node
    top: int = 1


@dataclass(frozen=True)
class Network:
    """A network at one batch size. `inputs` include the labels, and training minimises the first of `criteria`.

    `names` are what an edit script can call nodes. `time_constants` says over how many samples a batch norm averages.
    """

    name: str
    inputs: Mapping[str, Node]
    outputs: Mapping[str, Node]
    criteria: tuple[Measure, ...]
    evaluations: tuple[Measure, ...] = ()
    names: Mapping[str, Node] = field(default_factory=dict)
    multipliers: Mapping[Node, tuple[float, float]] = field(default_factory=dict)
    time_constants: Mapping[Node, float] = field(default_factory=dict)

    @property
    def measures(self) -> tuple[Measure, ...]:
        return self.criteria + self.evaluations

    @cached_property
    def nodes(self) -> list[Node]:
        measured = [node for measure in self.measures for node in (measure.target, measure.prediction)]
        return in_order([*self.inputs.values(), *self.outputs.values(), *measured])
