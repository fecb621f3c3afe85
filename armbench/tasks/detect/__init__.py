"""Detection: boxes, each with a class and a score."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from armbench.datasets.boxes import BoxDataset
from armbench.datasets.dataset import Dataset
from armbench.graph.inputs import picture_shape
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.results.record import Prediction
from armbench.support.errors import UsageError
from armbench.support.images import Preprocessing, Size
from armbench.support.labels import read_labels
from armbench.tasks.detect import layouts
from armbench.tasks.detect.boxes import Detections
from armbench.tasks.detect.findings import NEARLY_SHOWN_SCORE, SHOWN_SCORE, Findings, matched
from armbench.tasks.detect.numbering import COCO, UNUSED, Numbering
from armbench.tasks.detect.scoring import METRICS, Scorer
from armbench.tasks.task import BACKGROUND_SCORE, Labelling, Ratio, Task

SCORED_SCORE = 0.001


class Decoded(NamedTuple):
    findings: Findings
    likely: Detections


class Detect(Task):
    metrics = METRICS
    finds_boxes = True
    coco_counts: Sequence[int] = (80, 90, 91)
    """How many classes a model of this family has for COCO, the likeliest first."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        _, spec = model.first_input
        height, width, _ = picture_shape(spec)
        self._size, self._preprocessing = (width, height), spec.preprocessing or Preprocessing()
        if model.graph:  # outputs that do not fit are refused before any work
            blank = {name: np.zeros(node.shape, np.float32) for name, node in model.graph.outputs.items()}
            self._findings(self.each_sample(blank, 1)[0])

    @staticmethod
    def layout(outputs: Arrays, size: Size) -> Findings:
        raise NotImplementedError

    def decode(self, outputs: Arrays) -> Decoded:
        findings = self._findings(outputs)
        return Decoded(findings, findings.detections(NEARLY_SHOWN_SCORE))

    def agreement(self, expected: Decoded, actual: Decoded) -> Ratio:
        return matched(expected.likely, actual.likely)

    def drift(self, expected: Decoded, actual: Decoded) -> Ratio:
        moved, whole = expected.findings.drift_to(actual.findings)
        return moved, max(whole, BACKGROUND_SCORE**2)

    def predictions(self, outputs: Arrays, labels: str | None, picture: Size | None) -> list[Prediction]:
        found, count = self._in_picture(self.each_sample(outputs, 1)[0], picture or self._size, SHOWN_SCORE)
        known = self._names(labels, count) or COCO.get(count or 0, ())
        names = {number: name for number, name in enumerate(known) if name != UNUSED}
        rows = zip(
            found.classes.tolist(), found.scores.tolist(), found.boxes.astype(float).round(1).tolist(), strict=True
        )
        return [
            Prediction(id=number, score=score, label=names.get(number), box=tuple(box)) for number, score, box in rows
        ]

    def has_truth_in(self, dataset: Dataset) -> bool:
        return isinstance(dataset, BoxDataset) and dataset.is_labelled

    def scorer(self, dataset: Dataset, chosen: np.ndarray, labelling: Labelling) -> Scorer:
        assert isinstance(dataset, BoxDataset)
        numbering = Numbering(dataset, self._names(labelling.names, None), labelling.offset, self.coco_counts)
        return Scorer(self, self._in_picture, numbering, chosen)

    def _names(self, labels: str | None, count: int | None) -> Sequence[str]:
        names = read_labels(labels) if labels else self.model.hints.classes
        if labels and count and len(names) != count:
            raise UsageError(f"{labels} has {len(names)} labels, but the model has {count} classes")
        return names

    def _findings(self, outputs: Arrays) -> Findings:
        try:
            with np.errstate(all="ignore"):
                return self.layout(outputs, self._size)
        except layouts.Misfit as layout:
            shapes = ", ".join(str(x.shape) for x in outputs.values())
            raise UsageError(f"--task {self.name} takes {layout}, but {self.model.name} gives {shapes}") from None

    def _in_picture(self, outputs: Arrays, picture: Size, least: float = SCORED_SCORE) -> tuple[Detections, int | None]:
        """The detections with the resizing undone, and the number of classes, if the outputs show it."""
        findings = self._findings(outputs)
        found = findings.detections(least)
        kept, placed = (np.reshape(box, (2, 2)) for box in self._preprocessing.framing(picture, self._size))
        corners = (found.boxes.reshape(-1, 2, 2) - placed[0]) * (kept[1] - kept[0]) / (placed[1] - placed[0]) + kept[0]
        boxes = corners.clip(0, picture).reshape(-1, 4).astype(np.float32)
        return Detections(boxes, found.scores.astype(np.float32), found.classes.astype(np.int32)), findings.class_count


class Yolo(Detect):
    name = "detect:yolo"
    layout = staticmethod(layouts.yolo)
    preprocessing = Preprocessing(scale=1 / 255, resize="letterbox")


class YoloV5(Detect):
    name = "detect:yolov5"
    layout = staticmethod(layouts.yolov5)
    preprocessing = Yolo.preprocessing


class YoloX(Detect):
    name = "detect:yolox"
    layout = staticmethod(layouts.yolox)
    preprocessing = Preprocessing(bgr=True, resize="letterbox", centred=False)


class Ssd(Detect):
    name = "detect:ssd"
    layout = staticmethod(layouts.ssd)
    preprocessing = Preprocessing(mean=(127.5,), std=(127.5,), resize="stretch", pad=0)
    coco_counts = (90, 91, 80)
