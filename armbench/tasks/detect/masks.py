"""YOLO's instance segmentation: a mask for each detection."""

from __future__ import annotations

from types import MappingProxyType

import numpy as np

from armbench.datasets.boxes import BoxDataset, Truth
from armbench.pipeline.detectors import Seen
from armbench.pipeline.detectors.boxes import intersection
from armbench.tasks.detect import Yolo
from armbench.tasks.detect.precision import THRESHOLDS
from armbench.tasks.detect.scoring import BOXES, Criterion, metrics_named


class SegmentYolo(Yolo):
    name = "segment:yolo"
    metrics = MappingProxyType(metrics_named("mask_map", "mask mAP") | dict(Yolo.metrics))
    finds_masks = True
    detail_weight = 0.5

    def criteria(self, dataset: BoxDataset) -> list[Criterion]:
        return [Criterion("mask_map", _overlaps), BOXES] if dataset.has_masks else [BOXES]

    def similar(self, expected: Seen, actual: Seen, one: int, other: int) -> float:
        wanted, got = expected.mask(one), actual.mask(other)
        both = np.count_nonzero(wanted.whole(self.decoder.size)[got.window] & got.inside)
        either = np.count_nonzero(wanted.inside) + np.count_nonzero(got.inside) - both
        return float(both / either) if either else 1


def _overlaps(seen: Seen, truth: Truth, same_class: np.ndarray) -> np.ndarray:
    """A mask is made only if its box holds enough of an object for it to match."""
    overlaps, masks = np.zeros(same_class.shape), {}
    touches = same_class & (intersection(seen.found.boxes[:, None], truth.boxes) > 0)
    for column in np.flatnonzero(touches.any(0)).tolist():
        pixels, is_crowd = truth.mask(column), truth.crowds[column]
        area = np.count_nonzero(pixels)
        for row in np.flatnonzero(touches[:, column]).tolist():
            left, top, right, bottom = seen.found.boxes[row].round().astype(int)
            if is_crowd or np.count_nonzero(pixels[top:bottom, left:right]) >= THRESHOLDS[0] * area:
                if row not in masks:
                    masks[row] = seen.mask(row)
                mask = masks[row]
                own, both = np.count_nonzero(mask.inside), np.count_nonzero(pixels[mask.window] & mask.inside)
                overlaps[row, column] = both / np.maximum(own if is_crowd else own + area - both, 1)
    return overlaps
