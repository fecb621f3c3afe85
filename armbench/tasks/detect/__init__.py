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
from armbench.pipeline.decoder import Misfit
from armbench.pipeline.detectors import Detector, Seen
from armbench.pipeline.detectors.findings import SHOWN_SCORE as SHOWN_SCORE
from armbench.pipeline.detectors.findings import Findings
from armbench.pipeline.frame import Frame as Frame
from armbench.pipeline.frame import as_maps as as_maps
from armbench.pipeline.inputs import input_size
from armbench.pipeline.pictures import Size
from armbench.pipeline.preprocessing import Preprocessing
from armbench.results.record import Prediction as Prediction
from armbench.support.classes import Names
from armbench.tasks.detect.comparing import NEARLY_SHOWN_SCORE, drift, matched, pairs
from armbench.tasks.detect.numbering import COCO, Numbering
from armbench.tasks.detect.scoring import BOXES, METRICS, Criterion, Scorer
from armbench.tasks.task import BACKGROUND_SCORE, Labelling, Ratio, Task

SCORED_SCORE = 0.001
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

    decoder: Detector

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if blank := self.blank_outputs():
            self.decoder.findings(blank)

    def similar(self, expected: Seen, actual: Seen, one: int, other: int) -> float:
        """How alike two detections of the same object are, from 0 to 1."""
        return 1

    def criteria(self, dataset: BoxDataset) -> list[Criterion]:
        return [BOXES]

    def rival(self) -> Detect | None:
        """A task that the outputs fit as well, and that only the labels can rule out."""
        return None

    def vouch_for(self, outputs: Arrays) -> None:
        scores = self.decoder.findings(self.each_sample(outputs, 1)[0]).scores
        low, high = np.nanmin(scores, initial=0), np.nanmax(scores, initial=0)
        if low < _SCORE_LIMITS[0] or high > _SCORE_LIMITS[1]:
            problem = f"as --task {self.name} reads {self.model.name}, its scores run from {low:.3g} to {high:.3g}"
            causes = "It is of another family, finds poses or oriented boxes, or was cut off before its sigmoid"
            raise Misfit(f"{problem}, and not from 0 to 1", f"{causes}: try another --task")

    def decode(self, outputs: Arrays) -> Decoded:
        findings = self.decoder.findings(outputs)
        return Decoded(findings, self.decoder.seen(outputs, None, NEARLY_SHOWN_SCORE, findings))

    def agreement(self, expected: Decoded, actual: Decoded) -> Ratio:
        similarity = functools.partial(self.similar, expected.likely, actual.likely)
        return matched(expected.likely.found, actual.likely.found, similarity)

    def likeness(self, expected: Decoded, actual: Decoded) -> Ratio:
        return matched(expected.likely.found, actual.likely.found)

    def drift(self, expected: Decoded, actual: Decoded) -> Ratio:
        moved, whole = drift(expected.findings, actual.findings)
        wanted, got = expected.likely, actual.likely
        if self.detail_weight and (same := pairs(wanted.found, got.found)):
            unlike = [1 - self.similar(wanted, got, one, other) for one, other in same]
            weights = np.square(wanted.found.scores[[one for one, _ in same]])
            moved += self.detail_weight * whole * float(np.average(unlike, weights=weights))
        return moved, max(whole, BACKGROUND_SCORE**2)

    def seen(self, outputs: Arrays, picture: Size) -> Seen:
        return self.decoder.seen(outputs, picture, SCORED_SCORE)

    def _names_of(self, count: int | None, names: Names) -> Sequence[str]:
        return names.by_class(count) or COCO.get(count or 0, ())

    def names_in(self, dataset: Dataset, outputs: Arrays, labelling: Labelling) -> Sequence[str]:
        count = self.decoder.class_count(self.each_sample(outputs, 1)[0])
        if not isinstance(dataset, BoxDataset) or count in COCO:
            return ()
        return Numbering(dataset, Names(), labelling.offset, self.coco_counts).names_by_class(count)

    def has_truth_in(self, dataset: Dataset) -> bool:
        return isinstance(dataset, BoxDataset) and dataset.is_labelled

    def scorer(self, dataset: Dataset, chosen: np.ndarray, labelling: Labelling) -> Scorer:
        assert isinstance(dataset, BoxDataset)
        numbering = Numbering(dataset, self.names(labelling.names), labelling.offset, self.coco_counts)
        rival = (other.name, other.seen) if (other := self.rival()) else None
        return Scorer(self, self.seen, self.criteria(dataset), numbering, chosen, rival)

    def _stated_count(self) -> int | None:
        """A list of names gives it only where the exporter that wrote them named the task too."""
        hints = self.model.hints
        return hints.class_count or (len(hints.classes) if hints.task else 0) or None


class Yolo(Detect):
    name = "detect:yolo"
    preprocessing = Preprocessing(scale=1 / 255, resize="letterbox")


class YoloV5(Detect):
    name = "detect:yolov5"
    preprocessing = Yolo.preprocessing


class YoloX(Detect):
    name = "detect:yolox"
    preprocessing = Preprocessing(bgr=True, resize="letterbox", centred=False)


class RtDetr(Detect):
    name = "detect:rtdetr"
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
    preprocessing = Preprocessing(mean=(127.5,), std=(127.5,), resize="stretch", pad=0)
    coco_counts = (90, 91, 80)

    def rival(self) -> Detect | None:
        return (Ssd if isinstance(self, SsdXy) else SsdXy)(self.model)


class SsdXy(Ssd):
    name = "detect:ssd-xy"
