"""Runs a job's graph with every layer as an output, for the check and for `trace`."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from armbench.checking.layers import Layer, Probes
from armbench.checking.rounding import COARSE_INT8, INT8, Arithmetic
from armbench.graph.inputs import arrays_hash
from armbench.graph.reference import Arrays
from armbench.measure.job import Job, prepare
from armbench.runtimes.instance import Instance
from armbench.support import log, progress
from armbench.support.errors import ArmbenchError

MOST_BYTES = 1 << 30  # of all the layers' values. The worker, the link and this process each hold them
SHARE_OF_FREE_MEMORY = 1 / 4  # so that a small board does not swap for the check's sake


class Probing:
    def __init__(self, job: Job) -> None:
        self._timed, self._probes = job, Probes(job.given.graph_for("trace"))
        self._found: dict[str, tuple[list[Layer], Arrays] | None] = {}
        self._instance: Instance | None = None
        self._is_impossible = False

    def close(self) -> None:
        if self._instance:
            self._instance.close()
        self._instance = None

    @cached_property
    def job(self) -> Job:
        subject = self._timed.subject.with_graph(self._probes.graph)
        return prepare(replace(subject, options=replace(subject.options, enable_tuner=False)), self._timed.backend)

    def layers(self, inputs: Arrays, shown: Arrays, arithmetic: Arithmetic) -> list[Layer]:
        """`shown` is the answer of `job`."""
        if arithmetic is INT8 and not self._timed.backend.runtime.keeps_int8_steps:
            arithmetic = COARSE_INT8
        with progress.task("Comparing each layer with the reference"):
            return self._probes.compare(inputs, shown, arithmetic, self._timed.subject.options.tolerance)

    def try_layers(self, inputs: Arrays, arithmetic: Arithmetic) -> tuple[list[Layer], Arrays] | None:
        """The layers without their values, and that run's own answer. None where the runtime cannot show them."""
        key = arrays_hash(inputs)
        if key not in self._found:
            self._found[key] = self._run(inputs, arithmetic) if self._fits() and not self._is_impossible else None
        return self._found[key]

    def _run(self, inputs: Arrays, arithmetic: Arithmetic) -> tuple[list[Layer], Arrays] | None:
        try:
            self._instance = self._instance or self.job.load()
            shown = self._instance.run(inputs)
        except ArmbenchError as error:
            self._is_impossible = True
            log.note(f"the layers cannot be made outputs: {error}")
            return None
        if not shown.keys() >= self._probes.graph.outputs.keys():
            return None
        layers = [layer._replace(values=np.empty(0)) for layer in self.layers(inputs, shown, arithmetic)]
        return (layers, {name: shown[name] for name in self._timed.given.outputs}) if layers else None

    def _fits(self) -> bool:
        free = self._timed.backend.machine.available_bytes() or MOST_BYTES / SHARE_OF_FREE_MEMORY
        needed = sum(4 * node.size for node in self._probes.graph.outputs.values())
        return needed <= min(MOST_BYTES, SHARE_OF_FREE_MEMORY * free)
