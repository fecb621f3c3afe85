"""int8 TFLite files, made from float ones by litert-quantizer."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.tflite.file import with_signature, with_signatures_mended
from armbench.formats.tflite.layout import SIGNATURE
from armbench.graph.reference import Arrays
from armbench.support.errors import require

Ranges = dict[str, dict[str, np.ndarray]]  # for each tensor, its "min", its "max" and whatever else the tool keeps


def write_int8(floats: Path, signature: str | None, path: Path, samples: Iterable[Arrays], kept: set[str]) -> None:
    """`samples` are in the file's layout. A file that has no `signature` gains one."""
    purpose = "int8 for TFLite, whose quantiser holds ai-edge-litert one release back,"
    tools: Any = require("litert_quantizer.quantizer", "litert-quantizer", purpose)
    from litert_quantizer.qtyping import TFLOperationName as Operator

    content = floats.read_bytes() if signature else bytes(with_signature(floats.read_bytes()))
    quantizer = tools.Quantizer(bytearray(content))
    quantizer.add_static_config(".*", Operator.ALL_SUPPORTED, 8, 8)
    # The file's own inputs and outputs stay float, so that every type takes and gives the same arrays.
    floating = [(".*", Operator.SOFTMAX), (".*", Operator.INPUT), (".*", Operator.OUTPUT)]
    floating += [(rf"^{re.escape(name)}(#\d+)?;?$", Operator.ALL_SUPPORTED) for name in sorted(kept)]
    for scope, operator in floating:
        quantizer.update_quantization_recipe(scope, operator, algorithm_key="no_quantize")
    each = []
    for arrays in samples:
        feed = {name: np.ascontiguousarray(x) for name, x in arrays.items()}
        each.append(quantizer.calibrate({signature or SIGNATURE: [feed]}, num_threads=1))
    result = quantizer.quantize(_widest(each), enable_progress_bar=False, enable_progress_report=False)
    path.write_bytes(with_signatures_mended(result.quantized_model, content))


def _widest(each: list[Ranges]) -> Ranges:
    """The tool's own moving average of ranges would clip every sample that is larger than the first few."""
    widest = {tensor: dict(first) for tensor, first in each[0].items()}
    for tensor, bounds in widest.items():
        for key, extreme in (("min", np.min), ("max", np.max)):
            if key in bounds:
                bounds[key] = extreme([ranges[tensor][key] for ranges in each], axis=0)
    return widest
