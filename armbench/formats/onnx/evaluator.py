"""A file's answer from ONNX's own reference evaluator."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from onnx import load
from onnx.reference import ReferenceEvaluator

from armbench.graph.reference import Arrays
from armbench.support.errors import ArmbenchError


def evaluate(path: Path, inputs: Arrays) -> Arrays:
    try:
        with np.errstate(all="ignore"):
            evaluator = ReferenceEvaluator(load(path))
            outputs = evaluator.run(None, inputs)
    except Exception as error:  # it raises whatever NumPy does
        raise ArmbenchError(str(error).partition("\n")[0][:200]) from None
    if not all(isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf" for x in outputs):
        raise ArmbenchError("an output is not a tensor of numbers")
    return dict(zip(evaluator.output_names, map(np.asarray, outputs), strict=True))
