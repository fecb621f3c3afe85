"""int8's scales, in the form that MNN's converter takes.

They come from each tensor's whole range, as for the other runtimes. MNN's own quantiser clips ranges, and adds int8
Winograd convolutions, which are a quarter out on LeNet.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from armbench.runtimes.mnn import file
from armbench.runtimes.mnn.file import Op

_LOWEST, _HIGHEST = -128, 127
_TINY = 1e-12
_RESCALING = (file.BINARY, file.CONVOLUTION, file.DEPTHWISE, file.ELTWISE, file.UNARY)


def quantisable(ops: Sequence[Op]) -> list[Op]:
    """The converter has made convolutions of the dense layers."""
    return [op for op in ops if op.largest_weights is not None and len(op.inputs) == 1]


def tensors_of(layers: Sequence[Op]) -> list[str]:
    return list(dict.fromkeys(name for op in layers for name in (*op.inputs, *op.outputs)))


def compression_settings(ops: Sequence[Op], ranges: Mapping[str, Sequence[float]], for_arm: bool) -> dict[str, object]:
    # On x86, its max pool takes unsigned bytes for signed ones, and is right only on the lower half of the steps.
    halved = set() if for_arm else _sharing_steps_with_max_pools(ops)

    def activation(name: str) -> list[dict[str, object]]:
        low, high = ranges[name]
        highest = -1 if name in halved else _HIGHEST
        scale = max(high - low, _TINY) / (highest - _LOWEST)
        return [_steps(name, [scale], _LOWEST, highest) | {"zero_point": _LOWEST - round(low / scale)}]

    def weights(op: Op) -> list[dict[str, object]]:
        assert op.largest_weights is not None
        return [_steps(op.name, (op.largest_weights.clip(_TINY) / _HIGHEST).tolist(), -_HIGHEST, _HIGHEST)]

    layers = [
        {
            "op_name": op.name,
            "input": activation(op.inputs[0]),
            "output": activation(op.outputs[0]),
            "weight": weights(op),
        }
        for op in quantisable(ops)
    ]
    return {
        "version": "0.0.0",
        "mnn_uuid": "armbench",
        "algo": [{"type": "QUANTIZE", "quant_params": {"layer": layers}}],
    }


def _steps(name: str, scales: list[float], lowest: int, highest: int) -> dict[str, object]:
    return {"name": name, "bits": 8, "scales": scales, "clamp_min": lowest, "clamp_max": highest}


def _sharing_steps_with_max_pools(ops: Sequence[Op]) -> set[str]:
    """MNN passes a tensor's scale on, in both directions, through the operators that only move or select values."""
    shared = {name for op in ops if op.is_max_pool for name in op.inputs}
    movers = [{*op.inputs, *op.outputs} for op in ops if op.type not in _RESCALING]
    while reached := [tensors for tensors in movers if tensors & shared and tensors - shared]:
        shared.update(*reached)
    return shared
