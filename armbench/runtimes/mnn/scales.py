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
    halved = _right_only_on_positive_steps(ops, for_arm)

    def activation(name: str) -> list[dict[str, object]]:
        low, high = ranges[name]
        lowest = 0 if name in halved else _LOWEST
        scale = max(high - low, _TINY) / (_HIGHEST - lowest)
        return [_steps(name, [scale], lowest) | {"zero_point": lowest - round(low / scale)}]

    def weights(op: Op) -> list[dict[str, object]]:
        assert op.largest_weights is not None
        return [_steps(op.name, (op.largest_weights.clip(_TINY) / _HIGHEST).tolist(), -_HIGHEST)]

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


def _steps(name: str, scales: list[float], lowest: int) -> dict[str, object]:
    return {"name": name, "bits": 8, "scales": scales, "clamp_min": lowest, "clamp_max": _HIGHEST}


def _right_only_on_positive_steps(ops: Sequence[Op], for_arm: bool) -> set[str]:
    """The ReLU after a sum cuts at step 0, whatever the zero point. On x86, a max pool misreads the steps' signs.

    MNN passes a tensor's scale on through the operators that only move or select values.
    """
    shared = {name for op in ops if op.ends_in_relu or (op.is_max_pool and not for_arm) for name in op.outputs}
    movers = [{*op.inputs, *op.outputs} for op in ops if op.type not in _RESCALING]
    while reached := [tensors for tensors in movers if tensors & shared and tensors - shared]:
        shared.update(*reached)
    return shared
