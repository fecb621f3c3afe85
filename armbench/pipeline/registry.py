"""The decoder of each task, by the task's name."""

from __future__ import annotations

from functools import partial
from typing import Callable

from armbench.pipeline.decoder import Classifier, Decoder, Meaning
from armbench.pipeline.detectors import Detector, MaskDetector, PoseDetector, layouts
from armbench.pipeline.inputs import Input
from armbench.pipeline.segmenter import Segmenter

DECODERS: dict[str, Callable[[Input, Meaning], Decoder]] = {
    "classify": Classifier,
    "detect:yolo": partial(Detector, layout=layouts.yolo),
    "detect:yolov5": partial(Detector, layout=layouts.yolov5),
    "detect:yolox": partial(Detector, layout=layouts.yolox),
    "detect:rtdetr": partial(Detector, layout=layouts.rtdetr),
    "detect:ssd": partial(Detector, layout=layouts.ssd),
    "detect:ssd-xy": partial(Detector, layout=partial(layouts.ssd, x_first=True)),
    "segment": Segmenter,
    "segment:yolo": MaskDetector,
    "pose:yolo": PoseDetector,
}
