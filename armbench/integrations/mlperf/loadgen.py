"""LoadGen in a worker, as its parent sees it: the samples that it is sent, and the logs that come back."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from armbench.datasets.opening import Dataset
from armbench.integrations.mlperf.answers import answers_of
from armbench.integrations.mlperf.submission import ACCURACY_LOG, DETAIL, facts_in
from armbench.machines.machine import CHUNK_BYTES
from armbench.machines.shipping import OnBoard
from armbench.machines.worker import Phase
from armbench.measure.job import Job
from armbench.runtimes.instance import Instance
from armbench.worker.messages import Block

if TYPE_CHECKING:
    from armbench.integrations.mlperf import adapter as on_board
else:
    on_board = OnBoard("armbench.integrations.mlperf.adapter")

POLL_S = 2.0


@dataclass(frozen=True)
class Logs:
    """LoadGen's files by name, and the stretches of time in which it ran queries."""

    files: dict[str, bytes]
    blocks: list[Block]

    @cached_property
    def facts(self) -> dict[str, Any]:
        return facts_in(self.files[DETAIL].decode())

    def responses(self) -> dict[int, np.ndarray]:
        """Each sample's, in the accuracy log. MultiStream repeats a few samples to fill its last query."""
        entries = json.loads(self.files[ACCURACY_LOG])
        return {entry["qsl_idx"]: np.frombuffer(bytes.fromhex(entry["data"]), "<f4") for entry in entries}


class LoadGen:
    """The dataset feeds the model's first input. Without one, every sample is the job's own input."""

    def __init__(self, job: Job, instance: Instance, dataset: Dataset | None, label_offset: int | None) -> None:
        self._job, self._dataset = job, dataset
        self._batch, self._worker = job.subject.model.batch, instance.worker
        self._testing = Phase("test", POLL_S + instance.first_s)
        self._input, self._spec = job.subject.model.first_input
        self.answers = answers_of(job, instance.first_outputs, dataset, label_offset)
        self.total = len(dataset) if dataset else 1
        self.sample_bytes = math.prod(self._spec.shape[1:]) * np.dtype(self._spec.dtype).itemsize
        self._worker.send_pipeline()

    def built_in(self, model: str, scenario: str) -> dict[str, int]:
        return self._worker.call("import LoadGen", on_board.built_in, model, scenario)

    def configure(self, conf: str, model: str, scenario: str, accuracy: bool = False) -> None:
        if accuracy:
            self.answers.prepare_to_score()
        self._worker.call(self._testing, on_board.configure, conf, model, scenario, accuracy)

    def run(self, report: Callable[[int], None] = lambda inferences: None) -> Logs:
        self._worker.call(
            self._testing,
            on_board.start,
            total=self.total,
            feeds=self._job.artifact.to_file_layout(self._job.subject.inputs),
            fed=self._input if self._dataset else None,
            batch=self._batch,
            responder=self.answers.responder,
            settings=self.answers.settings(),
        )
        done = False
        while not done:
            event = self._worker.call(self._testing, on_board.wait, POLL_S)
            report(event["count"])
            done, wanted = event["done"], event["wanted"]
            if done or wanted is not None:
                self._score()
            if wanted is not None:
                self._send(wanted)
        logs, marks = self._worker.call(self._testing, on_board.finish)
        return Logs(logs, _blocks(marks))

    def _send(self, indices: list[int]) -> None:
        assert self._dataset
        step = max(CHUNK_BYTES // self.sample_bytes, 1)
        for start in range(0, len(indices), step):
            some = indices[start : start + step]
            samples = self._job.artifact.to_file_layout({self._input: self._dataset.load(some, self._spec)})
            self._worker.call("transfer", on_board.add, some, samples[self._input], self.answers.sizes(some))
        self._worker.call(self._testing, on_board.resume)

    def _score(self) -> None:
        indices, scores = self._worker.call(self._testing, on_board.take_scores)
        if indices:
            self.answers.add_scores(indices, scores)


def _blocks(marks: list[tuple[float, float, int]]) -> list[Block]:
    """Single inferences are LoadGen's to time, so a block has only their mean."""
    blocks = []
    for (start, cpu_before, before), (end, cpu_after, after) in itertools.pairwise(marks):
        if count := after - before:
            mean = (end - start) / count
            blocks.append(Block(start, end, count, cpu_after - cpu_before, mean, np.array([mean])))
    return blocks
