"""ACL's layers that armbench does not have. Each says so by name, where Python would only raise a NameError."""

from collections.abc import Callable
from typing import Any, NoReturn

from armbench.support.errors import UnsupportedError


def _refused(name: str, reason: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **named: Any) -> NoReturn:
        raise UnsupportedError(f"{name} is not supported: {reason}")

    return refuse


_DETECTION = "ACL's detection layers are out of scope; end the stream before it, or bring an ONNX or TFLite file"
_QUANTISED = "write the network in floats, and run it with --type int8"

BoundingBoxTransformLayer = _refused("BoundingBoxTransformLayer", _DETECTION)
DetectionOutputLayer = _refused("DetectionOutputLayer", _DETECTION)
DetectionPostProcessLayer = _refused("DetectionPostProcessLayer", _DETECTION)
GenerateProposalsLayer = _refused("GenerateProposalsLayer", _DETECTION)
PriorBoxLayer = _refused("PriorBoxLayer", _DETECTION)
ROIAlignLayer = _refused("ROIAlignLayer", _DETECTION)
ReorgLayer = _refused("ReorgLayer", _DETECTION)
YOLOLayer = _refused("YOLOLayer", _DETECTION)
BoundingBoxTransformInfo = _refused("BoundingBoxTransformLayer", _DETECTION)
DetectionOutputLayerInfo = _refused("DetectionOutputLayer", _DETECTION)
DetectionPostProcessLayerInfo = _refused("DetectionPostProcessLayer", _DETECTION)
GenerateProposalsInfo = _refused("GenerateProposalsLayer", _DETECTION)
PriorBoxLayerInfo = _refused("PriorBoxLayer", _DETECTION)
ROIPoolingLayerInfo = _refused("ROIAlignLayer", _DETECTION)
QuantizationLayer = _refused("QuantizationLayer", _QUANTISED)
DequantizationLayer = _refused("DequantizationLayer", _QUANTISED)
DummyLayer = _refused("DummyLayer", "it computes nothing, so there would be no answer to check")
StackLayer = _refused("StackLayer", "use ReshapeLayer and ConcatLayer")
StridedSliceLayer = _refused("StridedSliceLayer", "use SliceLayer, and a strided 1x1 PoolingLayer to skip pixels")
