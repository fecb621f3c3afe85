"""One minibatch: forward, backward and update, compiled for one batch size.

Every process gets the same number of rows. Those past the minibatch's end are masked out, so that a short minibatch
needs no second compilation, and the result does not depend on the number of processes.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from armbench.formats.trained.saved_model import SavedModel
from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.trace_log import TraceLog
from armbench.training import jax_ops
from armbench.training.parallel import AXIS, SHARED, SPLIT, Team, one_bit_sum, own_part
from armbench.training.readers import Reader
from armbench.training.sgd import Rates, update

Arrays = dict[int, Any]  # by node number


class State(NamedTuple):
    """`values` has every constant; the other two have the weights that learn, and `residuals` only at one bit."""

    values: Arrays
    velocities: Arrays
    residuals: Arrays


class Step:
    def __init__(self, model: SavedModel, size: int, team: Team) -> None:
        self.team, self.rows, self._constants = team, -(-size // team.size), model.constants
        self.network = network = model.at(self.rows)
        numbers = {constant: number for number, constant in model.constants.items()}
        self._numbers = {n: numbers[n.op] for n in network.nodes if isinstance(n.op, ops.Constant)}
        self.traces = [node for node in network.nodes if isinstance(node.op, ops.Trace)]
        norms = [node for node in network.nodes if isinstance(node.op, ops.BatchNorm)]
        self._norms = {norm for norm in norms if all(x in self._numbers for x in norm.inputs[1:3])}
        statistics = {x for norm in self._norms for x in norm.inputs[1:3]}
        self.multipliers = {
            number: pair
            for node, number in self._numbers.items()
            if (pair := network.multipliers.get(node, (1.0, 1.0)))[0]
            and node not in statistics
            and model.constants[number].origin != "derived"
        }
        state = State(SHARED, SHARED, SPLIT)  # type: ignore[arg-type]
        self._train = team.compile(self._learn, (state, SPLIT, SHARED, SHARED, SHARED), (state, SHARED, SPLIT), (0,))
        self._test = team.compile(self._measure, (SHARED, SPLIT, SHARED), (SHARED, SPLIT))

    def initial_values(self) -> Arrays:
        return {number: self.team.place(constant.load(), SHARED) for number, constant in self._constants.items()}

    def logs(self) -> list[TraceLog]:
        return [TraceLog(trace) for trace in self.traces] if self.team.leads else []

    def minibatches(self, reader: Reader, positions: range, size: int) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """Each one's first position and length, and this process's rows. Rows past the end repeat a real one."""
        for start in positions[::size]:
            count = min(size, positions.stop - start)
            places = (self.team.rank * self.rows + np.arange(self.rows)).clip(max=count - 1)
            inputs = reader.load(start + np.unique(places))
            yield start, count, {name: self.team.place(x[places - places[0]], SPLIT) for name, x in inputs.items()}

    def train(
        self, state: State, inputs: dict[str, Array], count: int, rates: Rates, seed: int, logs: list[TraceLog]
    ) -> tuple[State, Array]:
        """The next state, which takes over the memory of this one, and each measure's sum."""
        state, sums, (values, gradients) = self._train(state, inputs, count, rates, np.uint32(seed))
        for log, value in zip(logs, values, strict=False):
            log.forward(own_part(value)[:count])
        for log, gradient in reversed(list(zip(logs, gradients, strict=False))):
            log.backward(own_part(gradient)[:count])
        return state, sums

    def test(self, values: Arrays, inputs: dict[str, Array], count: int, logs: list[TraceLog]) -> Array:
        sums, traced = self._test(values, inputs, count)
        for log, value in zip(logs, traced, strict=False):
            log.forward(own_part(value)[:count])
        return sums

    def _measure(self, constants: Arrays, inputs: dict[str, Array], count: Array) -> Any:
        values = self._leaves(constants, inputs)
        for node in self.network.nodes:
            if node.inputs:
                values[node] = jax_ops.compute(node, *(values[x] for x in node.inputs))
        return lax.psum(self._sums(values, count), AXIS), [values[trace] for trace in self.traces]

    def _learn(self, state: State, inputs: dict[str, Array], count: Array, rates: Rates, seed: Array) -> Any:
        weights = {number: state.values[number] for number in state.velocities}
        probes = [jnp.zeros(trace.shape) for trace in self.traces]
        loss = partial(self._loss, state.values, inputs, count, rates, jax.random.key(seed))
        (gradients, probed), (sums, values, traced) = jax.grad(loss, (0, 1), has_aux=True)(weights, probes)
        velocities, residuals = {}, {}
        for number, gradient in gradients.items():
            if state.residuals:
                gradient, residuals[number] = one_bit_sum(gradient, state.residuals[number])
            else:
                gradient = lax.psum(gradient, AXIS)
            velocity, multipliers = state.velocities[number], self.multipliers[number]
            values[number], velocities[number] = update(weights[number], velocity, gradient, rates, multipliers)
        return State(values, velocities, residuals), lax.psum(sums, AXIS), (traced, probed)

    def _loss(
        self,
        constants: Arrays,
        inputs: Any,
        count: Array,
        rates: Rates,
        key: Array,
        weights: Arrays,
        probes: list[Array],
    ) -> Any:
        """A probe is zeros added to a trace's input, so its gradient is that input's."""
        values, after = self._leaves(constants | weights, inputs), dict(constants)
        for position, node in enumerate(self.network.nodes):
            operands = [values[x] for x in node.inputs]
            if node in self._norms:
                operands[1:3] = statistics = self._statistics(operands[0], count)
                self._track(node, statistics, after, count, rates)
            if node.inputs:
                values[node] = jax_ops.compute(node, *operands)
            if isinstance(node.op, ops.Dropout):
                values[node] = self._dropped(values[node], rates.dropout, jax.random.fold_in(key, position))
            for trace, probe in zip(self.traces, probes, strict=True):
                if trace.inputs[0] is node:
                    values[node] += probe
        sums = self._sums(values, count)
        return sums[0], (sums, after, [values[trace] for trace in self.traces])

    def _leaves(self, constants: Arrays, inputs: dict[str, Array]) -> dict[Node, Array]:
        given = {node: inputs[name] for name, node in self.network.inputs.items()}
        return given | {node: constants[number] for node, number in self._numbers.items()}

    def _places(self, x: Array) -> Array:
        """Where each row of `x` lies in the whole minibatch."""
        return lax.axis_index(AXIS) * len(x) + jnp.arange(len(x))

    def _real(self, x: Array, count: Array) -> Array:
        """Which rows of `x` belong to a sample, shaped to broadcast."""
        return (self._places(x) * self.rows // len(x) < count).reshape(-1, *[1] * (x.ndim - 1))

    def _sums(self, values: dict[Node, Array], count: Array) -> Array:
        figures = [jax_ops.per_sample(measure, values) for measure in self.network.measures]
        return jnp.stack([jnp.where(self._real(figure, count), figure, 0).sum() for figure in figures])

    def _statistics(self, x: Array, count: Array) -> list[Array]:
        """The mean and variance of each channel, over the minibatch of all processes."""
        axes, values_per_channel = (0, *range(2, x.ndim)), count * (x.size / x.shape[1] / self.rows)

        def mean_of(y: Array) -> Array:
            return lax.psum(jnp.where(self._real(x, count), y, 0).sum(axes), AXIS) / values_per_channel

        mean = mean_of(x)
        return [mean, mean_of((x - jax_ops.per_channel(mean, x)) ** 2)]

    def _track(self, norm: Node, statistics: list[Array], running: Arrays, count: Array, rates: Rates) -> None:
        samples = jnp.where(rates.time_constant < 0, self.network.time_constants.get(norm, 0.0), rates.time_constant)
        mean, variance = (self._numbers[x] for x in norm.inputs[1:3])
        share = jnp.where(running[variance].any(), -jnp.expm1(-count / samples), 1)  # all zeros is "not yet known"
        for number, value in zip((mean, variance), statistics, strict=True):
            running[number] = (1 - share) * running[number] + share * value

    def _dropped(self, x: Array, rate: float, key: Array) -> Array:
        kept = jax.vmap(lambda place: jax.random.uniform(jax.random.fold_in(key, place), x.shape[1:]) >= rate)
        return jnp.where(kept(self._places(x)), x / (1 - rate), 0)
