"""A file's answer from ONNX's own reference evaluator."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from onnx import ModelProto, version_converter
from onnx.reference import ReferenceEvaluator

from armbench.formats.onnx.file import OnnxFile
from armbench.graph.reference import Arrays
from armbench.support.errors import ArmbenchError

SOUND_OPSET = 19  # the evaluator mishandles older forms of several operators, BatchNormalization and Softmax among them


def evaluate(path: Path, inputs: Arrays) -> Arrays:
    try:
        with np.errstate(all="ignore"):
            evaluator = ReferenceEvaluator(_brought_up_to_date(OnnxFile(path).with_weights()))
            outputs = evaluator.run(None, inputs)
    except Exception as error:  # it raises whatever NumPy does
        raise ArmbenchError(str(error).partition("\n")[0][:200]) from None
    if not all(isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf" for x in outputs):
        raise ArmbenchError("an output is not a tensor of numbers")
    return dict(zip(evaluator.output_names, map(np.asarray, outputs), strict=True))


def _brought_up_to_date(model: ModelProto) -> ModelProto:
    opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=SOUND_OPSET)
    try:
        return version_converter.convert_version(model, SOUND_OPSET) if opset < SOUND_OPSET else model
    except (RuntimeError, version_converter.ConvertError):
        return model  # its answer is only an opinion, and a second one is asked for before any blame
