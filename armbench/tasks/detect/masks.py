"""YOLO's instance segmentation: a mask for each detection."""

from __future__ import annotations

from types import MappingProxyType

import numpy as np

from armbench.datasets.boxes import BoxDataset, Truth
from armbench.graph.reference import Arrays
from armbench.results.record import Prediction
from armbench.support.images import Size
from armbench.tasks.detect import Yolo, layouts
from armbench.tasks.detect.boxes import intersection
from armbench.tasks.detect.precision import THRESHOLDS
from armbench.tasks.detect.scoring import BOXES, Criterion, Seen, metrics_named
from armbench.tasks.frame import Mask


class SegmentYolo(Yolo):
    name = "segment:yolo"
    metrics = MappingProxyType(metrics_named("mask_map", "mask mAP") | dict(Yolo.metrics))
    finds_masks = True
    detail_weight = 0.5

    def criteria(self, dataset: BoxDataset) -> list[Criterion]:
        return [Criterion("mask_map", _overlaps), BOXES] if dataset.has_masks else [BOXES]

    def similar(self, expected: Seen, actual: Seen, one: int, other: int) -> float:
        wanted, got = _mask(expected, one), _mask(actual, other)
        both = np.count_nonzero(wanted.whole(self._size)[got.window] & got.inside)
        either = np.count_nonzero(wanted.inside) + np.count_nonzero(got.inside) - both
        return float(both / either) if either else 1

    def predictions(self, outputs: Arrays, labels: str | None, picture: Size | None) -> list[Prediction]:
        predictions, (width, height) = super().predictions(outputs, labels, picture), picture or self._size
        for prediction, mask in zip(predictions, self.masks(outputs, (width, height)), strict=True):
            prediction.share = int(mask.inside.sum()) / (width * height)
        return predictions

    def masks(self, outputs: Arrays, picture: Size) -> list[Mask]:
        seen = self.shown(outputs, picture)
        return [_mask(seen, row) for row in range(len(seen.found))]

    def _extras(self, outputs: Arrays) -> int:
        if (prototypes := self._prototypes(outputs)) is None:
            raise layouts.OtherLayout("YOLO's table of boxes, and prototypes of (N, 32, H / 4, W / 4)")
        return len(prototypes)


def _mask(seen: Seen, row: int) -> Mask:
    """The sum is enlarged before it is cut at 0, and ends at the detection's box."""
    assert seen.prototypes is not None
    region = seen.frame.under(seen.found.boxes[row], seen.prototypes)
    return Mask(region.box, region.in_pixels(np.einsum("c,chw->hw", seen.found.extras[row], region.cells)) > 0)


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
                    masks[row] = _mask(seen, row)
                mask = masks[row]
                own, both = np.count_nonzero(mask.inside), np.count_nonzero(pixels[mask.window] & mask.inside)
                overlaps[row, column] = both / np.maximum(own if is_crowd else own + area - both, 1)
    return overlaps
