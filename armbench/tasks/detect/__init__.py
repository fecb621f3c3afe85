"""Detection: boxes, each with a class and a score."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from armbench.datasets.boxes import BoxDataset
from armbench.datasets.dataset import Dataset
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.results.record import Prediction
from armbench.support.classes import name_of
from armbench.support.images import Preprocessing, Size
from armbench.tasks.detect import layouts
from armbench.tasks.detect.findings import NEARLY_SHOWN_SCORE, SHOWN_SCORE, Findings, matched, pairs
from armbench.tasks.detect.numbering import COCO, Numbering
from armbench.tasks.detect.scoring import BOXES, METRICS, Criterion, Scorer, Seen
from armbench.tasks.frame import Frame, as_maps, input_size
from armbench.tasks.task import BACKGROUND_SCORE, Labelling, Misfit, Ratio, Task

SCORED_SCORE = 0.001
PROTOTYPE_STRIDE = 4
PICTURE_SIZES = "orig_target_sizes"  # the second input of an export by RT-DETR's authors: widths and heights
_SCORE_LIMITS = -1.001, 1.1  # some exports fill their unused rows with -1


class Decoded(NamedTuple):
    findings: Findings
    likely: Seen


class Detect(Task):
    metrics = METRICS
    finds_boxes = True
    coco_counts: Sequence[int] = (80, 90, 91)
    """How many classes a model of this family has for COCO, the likeliest first."""
    detail_weight = 0.0
    """How much of the drift comes of masks or keypoints that are not `similar`."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        _, self._spec = model.first_input
        self._size = input_size(self._spec)
        if blank := self.blank_outputs():
            self._findings(blank)

    @staticmethod
    def layout(outputs: Arrays, head: layouts.Head) -> Findings:
        raise NotImplementedError

    def similar(self, expected: Seen, actual: Seen, one: int, other: int) -> float:
        """How alike two detections of the same object are, from 0 to 1."""
        return 1

    def criteria(self, dataset: BoxDataset) -> list[Criterion]:
        return [BOXES]

    def rival(self) -> Detect | None:
        """A task that the outputs fit as well, and that only the labels can rule out."""
        return None

    def vouch_for(self, outputs: Arrays) -> None:
        scores = self._findings(self.each_sample(outputs, 1)[0]).scores
        low, high = np.nanmin(scores, initial=0), np.nanmax(scores, initial=0)
        if low < _SCORE_LIMITS[0] or high > _SCORE_LIMITS[1]:
            problem = f"as --task {self.name} reads {self.model.name}, its scores run from {low:.3g} to {high:.3g}"
            causes = "It is of another family, finds poses or oriented boxes, or was cut off before its sigmoid"
            raise Misfit(f"{problem}, and not from 0 to 1", f"{causes}: try another --task")

    def decode(self, outputs: Arrays) -> Decoded:
        findings = self._findings(outputs)
        return Decoded(findings, self._seen(outputs, findings, None, NEARLY_SHOWN_SCORE))

    def agreement(self, expected: Decoded, actual: Decoded) -> Ratio:
        similarity = functools.partial(self.similar, expected.likely, actual.likely)
        return matched(expected.likely.found, actual.likely.found, similarity)

    def likeness(self, expected: Decoded, actual: Decoded) -> Ratio:
        return matched(expected.likely.found, actual.likely.found)

    def drift(self, expected: Decoded, actual: Decoded) -> Ratio:
        moved, whole = expected.findings.drift_to(actual.findings)
        wanted, got = expected.likely, actual.likely
        if self.detail_weight and (same := pairs(wanted.found, got.found)):
            unlike = [1 - self.similar(wanted, got, one, other) for one, other in same]
            weights = np.square(wanted.found.scores[[one for one, _ in same]])
            moved += self.detail_weight * whole * float(np.average(unlike, weights=weights))
        return moved, max(whole, BACKGROUND_SCORE**2)

    def predictions(self, outputs: Arrays, labels: str | None, picture: Size | None) -> list[Prediction]:
        seen = self.shown(outputs, picture)
        names = self.names(labels).by_class(seen.class_count) or COCO.get(seen.class_count or 0, ())
        found = seen.found
        rows = zip(found.classes.tolist(), found.scores.tolist(), found.boxes.round(1).tolist(), strict=True)
        return [
            Prediction(id=number, score=score, label=name_of(number, names), box=tuple(box))
            for number, score, box in rows
        ]

    def shown(self, outputs: Arrays, picture: Size | None) -> Seen:
        """Of the first sample."""
        return self.seen(self.each_sample(outputs, 1)[0], picture, SHOWN_SCORE)

    def seen(self, outputs: Arrays, picture: Size | None, least: float = SCORED_SCORE) -> Seen:
        return self._seen(outputs, self._findings(outputs), picture, least)

    def has_truth_in(self, dataset: Dataset) -> bool:
        return isinstance(dataset, BoxDataset) and dataset.is_labelled

    def scorer(self, dataset: Dataset, chosen: np.ndarray, labelling: Labelling) -> Scorer:
        assert isinstance(dataset, BoxDataset)
        numbering = Numbering(dataset, self.names(labelling.names), labelling.offset, self.coco_counts)
        rival = (other.name, other.seen) if (other := self.rival()) else None
        return Scorer(self, self.seen, self.criteria(dataset), numbering, chosen, rival)

    def _prototypes(self, outputs: Arrays) -> np.ndarray | None:
        """The maps that each of YOLO's masks is a weighted sum of."""
        maps = [as_maps(x, self._spec) for x in outputs.values() if x.ndim == 4]
        is_one = len(maps) == 1 and maps[0] is not None and maps[0].shape[2] == self._size[0] // PROTOTYPE_STRIDE
        return maps[0] if is_one else None

    def _extras(self, outputs: Arrays) -> int:
        if keypoints := self.model.hints.keypoints:
            return keypoints[0] * keypoints[1]
        return 0 if (prototypes := self._prototypes(outputs)) is None else len(prototypes)

    def _findings(self, outputs: Arrays) -> Findings:
        try:
            with np.errstate(all="ignore"):
                return self.layout(outputs, layouts.Head(self._size, self._stated_count, self._extras(outputs)))
        except layouts.OtherLayout as layout:
            raise self.misfit(layout, outputs) from None

    @property
    def _stated_count(self) -> int | None:
        """A list of names gives it only where the exporter that wrote them named the task too."""
        hints = self.model.hints
        return hints.class_count or (len(hints.classes) if hints.task else 0) or None

    def _seen(self, outputs: Arrays, findings: Findings, picture: Size | None, least: float) -> Seen:
        frame, found = Frame.of(self._spec, picture), findings.detections(least)
        boxes = frame.in_picture(found.boxes.reshape(-1, 2, 2)).reshape(-1, 4) if picture else found.boxes
        count = findings.class_count or self._stated_count
        return Seen(replace(found, boxes=boxes.astype(float)), count, frame, self._prototypes(outputs))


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


class RtDetr(Detect):
    name = "detect:rtdetr"
    layout = staticmethod(layouts.rtdetr)
    preprocessing = Preprocessing(scale=1 / 255, resize="stretch")

    @staticmethod
    def fed(model: Model) -> Model:
        """Given the input's own size, it puts its boxes in the input's pixels, as every other detector does."""
        if not (sizes := model.inputs.get(PICTURE_SIZES)) or sizes.shape[-1:] != (2,):
            return model
        size = input_size(model.first_input[1])
        sizes = replace(sizes, default=lambda spec: np.full(spec.shape, size, spec.dtype))
        return replace(model, inputs={**model.inputs, PICTURE_SIZES: sizes})


class Ssd(Detect):
    name = "detect:ssd"
    layout = staticmethod(layouts.ssd)
    preprocessing = Preprocessing(mean=(127.5,), std=(127.5,), resize="stretch", pad=0)
    coco_counts = (90, 91, 80)

    def rival(self) -> Detect | None:
        return (Ssd if isinstance(self, SsdXy) else SsdXy)(self.model)


class SsdXy(Ssd):
    name = "detect:ssd-xy"
    layout = staticmethod(functools.partial(layouts.ssd, x_first=True))
