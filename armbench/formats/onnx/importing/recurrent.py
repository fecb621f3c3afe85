"""ONNX's recurrent layers, unrolled over the fixed length of their input."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from armbench.formats.onnx.importing.call import Call, Converter
from armbench.graph import ops
from armbench.graph.building import supported
from armbench.graph.graph import Node, constant

STEP_LIMIT = 512


@dataclass
class _Direction:
    """One direction of a layer, with its share of the weights. A state is a list of (batch, hidden) nodes."""

    c: Call
    number: int
    hidden: int

    def part(self, x: Node, axis: int = 0) -> Node:
        return self.c.without_axes(self.c.take(x, [self.number], axis), [axis])

    def gates(self, x: Node) -> list[Node]:
        starts = range(0, x.shape[-1], self.hidden)
        return [self.c.take(x, range(start, start + self.hidden), len(x.shape) - 1) for start in starts]

    @cached_property
    def biases(self) -> list[list[Node]]:
        """For the input and for the state, the bias if there is one."""
        if not self.c.has(3):
            return [[], []]
        both = self.part(self.c.weight(3))
        return [[self.c.take(both, half, 0)] for half in (range(both.size // 2), range(both.size // 2, both.size))]

    @cached_property
    def recurrence(self) -> list[Node]:
        return [self.part(self.c.weight(2)), *self.biases[1]]

    @cached_property
    def last_gate_recurrence(self) -> list[Node]:
        return [self.c.take(x, range(x.shape[0] - self.hidden, x.shape[0]), 0) for x in self.recurrence]

    def from_state(self, h: Node) -> Node:
        return self.c.op(ops.Dense(), h, *self.recurrence)

    def simple(self, x: Node, state: list[Node]) -> list[Node]:
        return [self.c.unary("tanh", self.c.binary("add", x, self.from_state(state[0])))]

    def lstm(self, x: Node, state: list[Node]) -> list[Node]:
        c, (h, cell) = self.c, state
        *gates, candidate = self.gates(c.binary("add", x, self.from_state(h)))
        write, show, keep = (c.unary("logistic", gate) for gate in gates)
        cell = c.binary("add", c.binary("mul", keep, cell), c.binary("mul", write, c.unary("tanh", candidate)))
        return [c.binary("mul", show, c.unary("tanh", cell)), cell]

    def gru(self, x: Node, state: list[Node], reset_last: bool) -> list[Node]:
        c, (h,) = self.c, state
        given, recalled = self.gates(x), self.gates(self.from_state(h))
        keep, reset = (c.unary("logistic", c.binary("add", given[i], recalled[i])) for i in (0, 1))
        if reset_last:
            past = c.binary("mul", reset, recalled[2])
        else:
            past = c.op(ops.Dense(), c.binary("mul", reset, h), *self.last_gate_recurrence)
        candidate = c.unary("tanh", c.binary("add", given[2], past))
        return [c.binary("add", candidate, c.binary("mul", keep, c.binary("sub", h, candidate)))]


Cell = Callable[[_Direction, Node, list[Node]], list[Node]]


def _unrolled(c: Call, cell: Cell, activations: list[bytes], states: int = 1) -> list[Node]:
    """Every step's output, then the last of each state."""
    direction, batch_first = c.choice("direction", "forward", "reverse", "bidirectional"), c.choice("layout", 0, 1)
    backward = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    c.choice("activations", activations * len(backward))
    hidden, swap = c.choice("hidden_size", c.shape(2)[2]), (1, 0, 2) if batch_first else (0, 1, 2)
    steps, batch, width = c.transpose(c.x, swap).shape
    supported(steps <= STEP_LIMIT, f"unrolling more than {STEP_LIMIT} steps")
    supported(not c.has(4) or (c.array(4) == steps).all(), "a sequence shorter than its tensor")
    rows, zeros = c.reshape(c.transpose(c.x, swap), (steps * batch, width)), constant(np.zeros((batch, hidden)))
    histories, finals = [], []
    for number, reverse in enumerate(backward):
        way = _Direction(c, number, hidden)
        state = [way.part(c.input(i), batch_first) if c.has(i) else zeros for i in range(5, 5 + states)]
        projected = c.op(ops.Dense(), rows, way.part(c.weight(1)), *way.biases[0])
        outputs = {}
        for step in sorted(range(steps), reverse=reverse):
            state = cell(way, c.take(projected, range(step * batch, (step + 1) * batch), 0), state)
            outputs[step] = state[0]
        histories.append(c.reshape(c.join([outputs[step] for step in range(steps)], 0), (steps, 1, batch, hidden)))
        finals.append([c.reshape(x, (1, batch, hidden)) for x in state])
    history = c.transpose(c.join(histories, 1), (2, 0, 1, 3) if batch_first else range(4))
    return [history, *(c.transpose(c.join(last, 0), swap) for last in zip(*finals, strict=True))]


def _lstm(c: Call) -> list[Node]:
    c.choice("input_forget", 0)
    supported(not c.has(7), "a peephole")
    return _unrolled(c, _Direction.lstm, [b"Sigmoid", b"Tanh", b"Tanh"], states=2)


def _gru(c: Call) -> list[Node]:
    cell = partial(_Direction.gru, reset_last=c.attribute("linear_before_reset", 0))
    return _unrolled(c, cell, [b"Sigmoid", b"Tanh"])


CONVERTERS: dict[str, Converter] = {
    "GRU": _gru,
    "LSTM": _lstm,
    "RNN": lambda c: _unrolled(c, _Direction.simple, [b"Tanh"]),
}
