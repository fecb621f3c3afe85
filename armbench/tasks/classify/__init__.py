"""Classification: the first output is a row of class scores for each sample."""

from __future__ import annotations

from types import MappingProxyType

from armbench.graph.reference import Arrays
from armbench.results.record import Prediction
from armbench.support.images import top_classes
from armbench.tasks.classify.scoring import Scorer
from armbench.tasks.task import Metric, Task

SHOWN_CLASSES = 5


class Classify(Task):
    name = "classify"
    metrics = MappingProxyType({"top1": Metric("top-1", counts=True), "top5": Metric("top-5", counts=True)})

    def decode(self, outputs: Arrays, labels: str | None) -> list[Prediction]:
        classes = top_classes(next(iter(outputs.values())), SHOWN_CLASSES, labels)
        return [Prediction(id=index, score=score, label=label) for index, score, label in classes]

    def scorer(self, label_offset: int = 0) -> Scorer:
        return Scorer(label_offset)


CLASSIFY = Classify()
