"""The child process in which litert-quantizer runs, with the LiteRT that it pins."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from litert_quantizer.qtyping import QuantGranularity, TFLOperationName
from litert_quantizer.quantizer import Quantizer

from armbench.formats import npy
from armbench.formats.converter import REASON
from armbench.formats.tflite.file import schema, with_signature, with_signatures_mended
from armbench.formats.tflite.layout import SIGNATURE
from armbench.formats.tflite.portable import write_portable
from armbench.formats.tflite.precision import FLOATS, QUANTISED, Order
from armbench.formats.tflite.scheme import Int8Scheme
from armbench.graph.reference import Arrays

Ranges = dict[str, dict[str, np.ndarray]]  # for each tensor, its "min", its "max" and whatever else the tool keeps


def main(order: Order) -> None:
    floats, path = Path(FLOATS), Path(QUANTISED)
    if order.scheme:
        _write_int8(floats, order.signature, path, map(npy.read_archive, order.samples), order.kept, order.scheme)
    else:
        _write_int8_dynamic(floats, order.signature, path, order.kept)


def _write_int8(
    floats: Path, signature: str | None, path: Path, samples: Iterable[Arrays], kept: set[str], scheme: Int8Scheme
) -> None:
    quantizer, content = _open(floats, signature)
    quantizer.add_static_config(".*", TFLOperationName.ALL_SUPPORTED, 8, 8)
    if scheme.one_dense_scale:
        quantizer.add_static_config(".*", TFLOperationName.FULLY_CONNECTED, 8, 8, QuantGranularity.TENSORWISE)
    if scheme.float_padding:
        kept = kept | _lone_pads(content)
    # The file's own inputs and outputs stay float, so that every type takes and gives the same arrays.
    # A divisor that rounded to zero, as a normalisation's small one can, would end the inference with an error.
    _leave_float(quantizer, ("SOFTMAX", "DIV", "INPUT", "OUTPUT"), kept)
    each = []
    for arrays in samples:
        feed = {name: np.ascontiguousarray(x) for name, x in arrays.items()}
        each.append(quantizer.calibrate({signature or SIGNATURE: [feed]}, num_threads=1))
    _save(quantizer, _widest(each), content, path)


def _write_int8_dynamic(floats: Path, signature: str | None, path: Path, kept: set[str]) -> None:
    quantizer, content = _open(floats, signature)
    quantizer.add_dynamic_config(".*", TFLOperationName.ALL_SUPPORTED, 8)
    _leave_float(quantizer, (), kept)
    _save(quantizer, None, content, path)


def _open(floats: Path, signature: str | None) -> tuple[Any, bytes]:
    content = floats.read_bytes() if signature else bytes(with_signature(floats.read_bytes()))
    return Quantizer(bytearray(content)), content


def _leave_float(quantizer: Any, operators: Iterable[str], layers: set[str]) -> None:
    floating = [(".*", operator) for operator in operators]
    floating += [(rf"^{re.escape(name)}(#\d+)?;?$", "ALL_SUPPORTED") for name in sorted(layers)]
    for scope, operator in floating:
        quantizer.update_quantization_recipe(scope, TFLOperationName[operator], algorithm_key="no_quantize")


def _lone_pads(content: bytes) -> set[str]:
    """The tensors that a PAD makes, unless a plain convolution is their only reader."""
    model, kinds = schema.ModelT.InitFromPackedBuf(content), schema.BuiltinOperator
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    names = set()
    for graph in model.subgraphs:
        for pad in (op for op in graph.operators if codes[op.opcodeIndex] == kinds.PAD):
            readers = [codes[op.opcodeIndex] for op in graph.operators if pad.outputs[0] in op.inputs]
            if readers != [kinds.CONV_2D]:
                names.add(graph.tensors[pad.outputs[0]].name.decode())
    return names


def _save(quantizer: Any, ranges: Ranges | None, original: bytes, path: Path) -> None:
    result = quantizer.quantize(ranges, enable_progress_bar=False, enable_progress_report=False)
    with open(path, "wb") as file:
        write_portable(with_signatures_mended(result.quantized_model, original), file)


def _widest(each: list[Ranges]) -> Ranges:
    """The tool's own moving average of ranges would clip every sample that is larger than the first few."""
    widest = {tensor: dict(first) for tensor, first in each[0].items()}
    for tensor, bounds in widest.items():
        for key, extreme in (("min", np.min), ("max", np.max)):
            if key in bounds:
                bounds[key] = extreme([ranges[tensor][key] for ranges in each], axis=0)
    return widest


if __name__ == "__main__":
    try:
        main(msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=Order))
    except Exception as error:  # the tool raises whatever it meets
        sys.exit(f"{REASON}{error}")
