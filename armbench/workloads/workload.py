"""The seam of a workload. docs/architecture.md walks through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

from armbench.options import Options
from armbench.results.quantities import KNOWN, LATENCY, TIMED, Quantity
from armbench.results.record import Result
from armbench.worker.messages import Block, Loop

MIN_RUNS = 3
POWER_BLOCK_S = 2.0  # power is read about once a second, and only readings inside a block count

TimeBlock = Callable[[float, int], Block]  # for at least so many seconds and so many inferences


class Workload:
    """Left as it is, it runs inferences back to back. A subclass sets its name, and whatever else differs."""

    name = "back-to-back"
    loop = Loop()
    """What the worker runs: see armbench.worker.loop."""
    quantities: Mapping[str, Quantity] = MappingProxyType({})
    """Its own measurements. The loop returns those that are `per_process`, and `conclude` adds any other."""
    main = LATENCY
    """The measurement that ranks it, unless --by names another."""
    is_one_process = False
    """Whether it keeps one process running, in place of taking many."""
    takes_whole_turns = False
    """Whether one long block is all of a process's turn. Only one process is then in memory at a time."""

    def __init__(self, options: Options) -> None:
        self.options = options

    @property
    def measurements(self) -> dict[str, Quantity]:
        """All that a run of it gives."""
        return {**TIMED, **self.quantities}

    def fill(self, time: TimeBlock, typical_s: float, measures_power: bool) -> None:
        """Time a process that runs alone, whose inferences took `typical_s` as it warmed up."""
        if self.options.runs:
            time(0, self.options.runs)
        else:
            shortest_s = POWER_BLOCK_S if measures_power else 0.05
            time(min(max(25 * typical_s, shortest_s), 2), MIN_RUNS)

    def conclude(self, result: Result, blocks: Sequence[Block]) -> None:
        """Enter in the result what only the whole run shows."""


class Around(Workload):
    """Another workload, with more of the measurements that armbench knows."""

    def __init__(self, inner: Workload, *names: str) -> None:
        super().__init__(inner.options)
        self._inner, self.loop, self.main, self.is_one_process = inner, inner.loop, inner.main, inner.is_one_process
        self.takes_whole_turns = inner.takes_whole_turns
        self.quantities = {**inner.quantities, **{name: KNOWN[name] for name in names}}

    def fill(self, time: TimeBlock, typical_s: float, measures_power: bool) -> None:
        self._inner.fill(time, typical_s, measures_power)

    def conclude(self, result: Result, blocks: Sequence[Block]) -> None:
        self._inner.conclude(result, blocks)
