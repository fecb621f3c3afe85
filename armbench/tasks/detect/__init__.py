"""Detection: boxes, each with a class and a score."""

from __future__ import annotations

from types import MappingProxyType

import numpy as np

from armbench.graph.inputs import picture_shape
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.results.record import Prediction
from armbench.support.errors import UsageError
from armbench.support.images import Preprocessing, Size, read_labels
from armbench.tasks.detect import layouts
from armbench.tasks.detect.boxes import Detections
from armbench.tasks.detect.findings import SHOWN_SCORE, Findings, matched
from armbench.tasks.task import Metric, Ratio, Task


class Detect(Task):
    metrics = MappingProxyType({"map": Metric("mAP", "{:.4f}", (0, 1)), "map50": Metric("mAP50", "{:.4f}", (0, 1))})
    finds_boxes = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        _, spec = model.first_input
        height, width, _ = picture_shape(spec)
        self._size, self._preprocessing = (width, height), spec.preprocessing or Preprocessing()
        if model.graph:  # outputs that do not fit are refused before any work
            blank = {name: np.zeros(node.shape, np.float32) for name, node in model.graph.outputs.items()}
            self.decode(self.each_sample(blank, 1)[0])

    @staticmethod
    def layout(outputs: Arrays, size: Size) -> Findings:
        raise NotImplementedError

    def decode(self, outputs: Arrays) -> Findings:
        try:
            with np.errstate(all="ignore"):
                return self.layout(outputs, self._size)
        except layouts.Misfit as layout:
            shapes = ", ".join(str(x.shape) for x in outputs.values())
            raise UsageError(f"--task {self.name} takes {layout}, but {self.model.name} gives {shapes}") from None

    def agreement(self, expected: Findings, actual: Findings) -> Ratio:
        return matched(expected, actual)

    def drift(self, expected: Findings, actual: Findings) -> Ratio:
        return expected.drift_to(actual)

    def in_picture(self, found: Detections, picture: Size) -> Detections:
        """With the resizing undone."""
        kept, placed = (np.reshape(box, (2, 2)) for box in self._preprocessing.framing(picture, self._size))
        corners = (found.boxes.reshape(-1, 2, 2) - placed[0]) * (kept[1] - kept[0]) / (placed[1] - placed[0]) + kept[0]
        boxes = corners.clip(0, picture).reshape(-1, 4).astype(np.float32)
        return Detections(boxes, found.scores.astype(np.float32), found.classes.astype(np.int32))

    def predictions(self, outputs: Arrays, labels: str | None, picture: Size | None) -> list[Prediction]:
        findings = self.decode(self.each_sample(outputs, 1)[0])
        found = self.in_picture(findings.detections(SHOWN_SCORE), picture or self._size)
        names = dict(enumerate(read_labels(labels) if labels else self.model.hints.classes))
        return [
            Prediction(id=index, score=score, label=names.get(index), box=tuple(round(x, 1) for x in box))
            for box, score, index in zip(
                found.boxes.tolist(), found.scores.tolist(), found.classes.tolist(), strict=True
            )
        ]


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
