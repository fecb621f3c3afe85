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
from armbench.machines.machine import CHUNK_BYTES
from armbench.machines.shipping import OnBoard
from armbench.machines.worker import Phase
from armbench.measure.job import Job
from armbench.runtimes.instance import Instance
from armbench.support.errors import UsageError
from armbench.tasks.classify.scoring import Scorer
from armbench.worker.messages import Block

if TYPE_CHECKING:
    from armbench.integrations.mlperf import adapter as on_board
else:
    on_board = OnBoard("armbench.integrations.mlperf.adapter")

POLL_S = 2.0
DETAIL, ACCURACY_LOG = "mlperf_log_detail.txt", "mlperf_log_accuracy.json"
# The starts of the keys that are read. Others may hold `inf`, which is not JSON.
_KEYS = ("result_", "early_stopping_", "loadgen_version", "error_", "qsl_reported_total_count")
_SETTINGS = ("min_duration_ms", "performance_sample_count", "accuracy_sample_count", "qsl_rng_seed")


def facts_in(detail: str) -> dict[str, Any]:
    """The values in LoadGen's detail log, by key."""
    starts = tuple(f':::MLLOG {{"key": "{key}' for key in (*_KEYS, *(f"effective_{name}" for name in _SETTINGS)))
    entries = [json.loads(line.partition(" ")[2]) for line in detail.splitlines() if line.startswith(starts)]
    return {entry["key"]: entry["value"] for entry in entries}


@dataclass(frozen=True)
class Logs:
    """LoadGen's files by name, and the stretches of time in which it ran queries."""

    files: dict[str, bytes]
    blocks: list[Block]

    @cached_property
    def facts(self) -> dict[str, Any]:
        return facts_in(self.files[DETAIL].decode())

    def classes(self) -> dict[int, int]:
        """Each sample's response in the accuracy log. MultiStream repeats a few samples to fill its last query."""
        entries = json.loads(self.files[ACCURACY_LOG])
        return {entry["qsl_idx"]: int(np.frombuffer(bytes.fromhex(entry["data"]), "<f4")[0]) for entry in entries}


class LoadGen:
    """The dataset feeds the model's first input. Without one, every sample is the job's own input."""

    def __init__(self, job: Job, instance: Instance, dataset: Dataset | None = None, label_offset: int = 0) -> None:
        self._job, self._dataset, self._offset = job, dataset, label_offset
        self._batch, self._worker = job.subject.model.batch, instance.worker
        self._testing = Phase("test", POLL_S + instance.first_s)
        self._input, self._spec = job.subject.model.first_input
        self._output, self._scores = next(iter(instance.first_outputs.items()))
        self.scorer: Scorer | None = None
        self.total = len(dataset) if dataset else 1
        self.sample_bytes = math.prod(self._spec.shape[1:]) * np.dtype(self._spec.dtype).itemsize

    @property
    def classifies(self) -> bool:
        shape, batch = self._scores.shape, self._batch
        return self._scores.size >= 2 * batch and self._scores.size == batch * max(shape[len(shape) > 1 :])

    def built_in(self, model: str, scenario: str) -> dict[str, int]:
        return self._worker.call("import LoadGen", on_board.built_in, model, scenario)

    def configure(self, conf: str, model: str, scenario: str, accuracy: bool = False) -> None:
        if accuracy and not self.classifies:
            raise UsageError(f"an output of shape {self._scores.shape} is not a row of class scores for each sample")
        if accuracy and self._dataset and self._dataset.labels is not None:  # a bad label is better found now
            label, last = self._dataset.labels.max(), self._scores.size // self._batch - 1 - self._offset
            if label > last:
                raise UsageError(f"{self._dataset.path} has the label {label}, but the model's last class is {last}")
            self.scorer = Scorer(self._offset)
        self._worker.call(self._testing, on_board.configure, conf, model, scenario, accuracy)

    def run(self, report: Callable[[int], None] = lambda inferences: None) -> Logs:
        self._worker.call(
            self._testing,
            on_board.start,
            total=self.total,
            feeds=self._job.artifact.to_file_layout(self._job.subject.inputs),
            fed=self._input if self._dataset else None,
            scored=self._output if self.classifies else None,
            batch=self._batch,
            offset=self._offset,
        )
        done = False
        while not done:
            event = self._worker.call(self._testing, on_board.wait, POLL_S)
            report(event["count"])
            done, wanted = event["done"], event["wanted"]
            if self.scorer and (done or wanted is not None):
                self._score(self.scorer)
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
            self._worker.call("transfer", on_board.add, some, samples[self._input])
        self._worker.call(self._testing, on_board.resume)

    def _score(self, scorer: Scorer) -> None:
        assert self._dataset and self._dataset.labels is not None
        indices, scores = self._worker.call(self._testing, on_board.take_scores)
        if indices:
            scorer.add_scores(scores, self._dataset.labels[indices])


def _blocks(marks: list[tuple[float, float, int]]) -> list[Block]:
    """Single inferences are LoadGen's to time, so a block has only their mean."""
    blocks = []
    for (start, cpu_before, before), (end, cpu_after, after) in itertools.pairwise(marks):
        if count := after - before:
            mean = (end - start) / count
            blocks.append(Block(start, end, count, cpu_after - cpu_before, mean, np.array([mean])))
    return blocks
