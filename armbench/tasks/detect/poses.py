"""YOLO's poses: keypoints for each detection, judged by COCO's object keypoint similarity (OKS)."""

from __future__ import annotations

from functools import partial
from types import MappingProxyType

import numpy as np

from armbench.datasets.boxes import FILLED_SHARE, BoxDataset, Truth
from armbench.pipeline.detectors import PoseDetector, Seen
from armbench.pipeline.detectors.boxes import area
from armbench.support.errors import UsageError
from armbench.tasks.detect import Yolo
from armbench.tasks.detect.scoring import BOXES, Criterion, metrics_named

# How far COCO's labellers stray at the nose, and at each pair of eyes, ears, shoulders, elbows, wrists, hips, knees
# and ankles, as a share of the person's size.
COCO_SIGMAS = np.repeat([0.026, 0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], [1] + [2] * 8)
MAX_POSES = 20  # of each class in a picture, as COCO counts them
VISIBLE_SCORE = 0.5


class PoseYolo(Yolo):
    name = "pose:yolo"
    metrics = MappingProxyType(metrics_named("pose_map", "pose mAP") | dict(Yolo.metrics))
    decoder: PoseDetector
    detail_weight = 2.0  # with this, the drift of YOLO11n-pose in int8 is about the share of its pose mAP that it loses

    def criteria(self, dataset: BoxDataset) -> list[Criterion]:
        if not dataset.keypoint_count:
            return [BOXES]
        return [Criterion("pose_map", partial(self._overlaps, dataset), _has_no_keypoints, MAX_POSES), BOXES]

    def similar(self, expected: Seen, actual: Seen, one: int, other: int) -> float:
        """Over the keypoints that the expected one sees."""
        wanted, got = self.decoder.keypoints(expected)[one], self.decoder.keypoints(actual)[other]
        size = FILLED_SHARE * area(expected.found.boxes[one])
        closeness = _closeness(got[:, :2] - wanted[:, :2], size, _sigmas(len(wanted)))
        visible = wanted[:, 2] >= VISIBLE_SCORE
        return float(closeness[visible].mean()) if visible.any() else 1

    def _overlaps(self, dataset: BoxDataset, seen: Seen, truth: Truth, same_class: np.ndarray) -> np.ndarray:
        assert truth.keypoints is not None
        found, labelled = self.decoder.keypoints(seen)[:, None, :, :2], truth.keypoints[..., 2] > 0
        if found.shape[2] != dataset.keypoint_count:
            problem = f"{dataset.path} has {dataset.keypoint_count} keypoints for each object"
            raise UsageError(f"{problem}, but {self.model.name} gives {found.shape[2]}")
        # An object that has none is as good as found by any that lie within its box's own size of that box.
        is_bare, (low, high) = _has_no_keypoints(truth), np.hsplit(truth.boxes, 2)
        outside = found - found.clip((2 * low - high)[:, None], (2 * high - low)[:, None])
        errors = np.where(is_bare[:, None, None], outside, found - truth.keypoints[..., :2])
        sigmas = np.array(dataset.sigmas) if dataset.sigmas else _sigmas(dataset.keypoint_count)
        counted = labelled | is_bare[:, None]
        return (_closeness(errors, truth.areas[:, None], sigmas) * counted).sum(2) / counted.sum(1) * same_class


def _has_no_keypoints(truth: Truth) -> np.ndarray:
    assert truth.keypoints is not None
    return truth.keypoints[..., 2].max(1) <= 0


def _sigmas(count: int) -> np.ndarray:
    """Any set but COCO's gets Ultralytics' default."""
    return COCO_SIGMAS if count == len(COCO_SIGMAS) else np.full(count, 1 / count)


def _closeness(errors: np.ndarray, size: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """Of each keypoint, from its error in x and y, and its object's area."""
    return np.exp(-np.square(errors).sum(-1) / (2 * np.square(2 * sigmas) * (size + np.spacing(1))))
