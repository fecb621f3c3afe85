"""ACL's small value classes, with its argument orders and defaults."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from armbench.frontend import enums
from armbench.frontend.enums import CLTunerMode, DataLayout, DataLayoutDimension, DataType, DimensionRoundingType
from armbench.graph import ops
from armbench.support.errors import UsageError


class Coordinates(tuple[int, ...]):
    """One number for each dimension, the fastest-varying first: the reverse of NumPy's order."""

    def __new__(cls, *values: int) -> Coordinates:
        return super().__new__(cls, values)


class TensorShape(Coordinates):
    """(W, H, C, N) for NCHW, and (C, W, H, N) for NHWC."""


class PermutationVector(Coordinates):
    """Output dimension i is input dimension `self[i]`."""


class Size2D(NamedTuple):
    width: int
    height: int


class QuantizationInfo(NamedTuple):
    """Accepted so that ported code runs; `--type int8` calibrates its own scales."""

    scale: float = 0.0
    offset: int = 0


def PixelValue(value: float = 0.0) -> float:
    return float(value)


def permute_shape(shape: TensorShape, in_data_layout: DataLayout, out_data_layout: DataLayout) -> TensorShape:
    if in_data_layout == out_data_layout:
        return shape
    a, b, c = (*shape, 1, 1)[:3]
    return TensorShape(*((c, a, b) if out_data_layout == DataLayout.NHWC else (b, c, a)), *shape[3:])


@dataclass
class TensorDescriptor:
    shape: Sequence[int]
    data_type: DataType = DataType.F32
    quant_info: QuantizationInfo | None = None
    layout: DataLayout = DataLayout.NCHW
    target: enums.Target = enums.Target.UNSPECIFIED

    def set_shape(self, shape: TensorShape) -> TensorDescriptor:
        self.shape = shape
        return self

    def set_data_type(self, data_type: DataType) -> TensorDescriptor:
        self.data_type = data_type
        return self

    def set_layout(self, layout: DataLayout) -> TensorDescriptor:
        """Only relabels: reorder the shape first, with `permute_shape`."""
        self.layout = layout
        return self

    def set_quantization_info(self, quant_info: QuantizationInfo) -> TensorDescriptor:
        self.quant_info = quant_info
        return self


def TensorInfo(shape: TensorShape, num_channels: int = 1, data_type: DataType = DataType.F32) -> TensorDescriptor:
    """The descriptor's name before ACL 18.05."""
    return TensorDescriptor(shape, data_type)


class PadStrideInfo:
    """(stride_x, stride_y, pad_x, pad_y, round), or (stride_x, stride_y, left, right, top, bottom, round)."""

    strides: ops.Pair
    pads: ops.Pads
    round: DimensionRoundingType

    def __init__(
        self,
        stride_x: int = 1,
        stride_y: int = 1,
        pad_x: int = 0,
        pad_y: int = 0,
        *rest: Any,
        round: DimensionRoundingType = DimensionRoundingType.FLOOR,
    ) -> None:
        if rest and isinstance(rest[-1], DimensionRoundingType):
            rest, round = rest[:-1], rest[-1]
        if len(rest) not in (0, 2):
            raise UsageError("PadStrideInfo takes two paddings (x, y) or four (left, right, top, bottom)")
        self.strides = (stride_y, stride_x)
        self.pads = ((rest[0], rest[1]), (pad_x, pad_y)) if rest else ((pad_y, pad_y), (pad_x, pad_x))
        self.round = round

    def pads_for(self, x: ops.Shape, kernel: ops.Shape, keep_empty: bool = True) -> ops.Pads:
        """The declared padding, and any that rounding up adds."""
        ops.expect(min(*self.pads[0], *self.pads[1]) >= 0, f"padding {self.pads} must not be negative")
        if self.round == DimensionRoundingType.FLOOR:
            return self.pads
        return ops.pads_rounding_up(x[2:], kernel, self.strides, self.pads, keep_empty)


class PoolingLayerInfo:
    """(type, size, [data_layout], pad_stride_info, exclude_padding), or (type, [data_layout]) to pool globally."""

    pool_type: enums.PoolingType
    pool_size: tuple[int, int] | None
    pad_stride_info: PadStrideInfo
    exclude_padding: bool

    def __init__(self, pool_type: enums.PoolingType, *rest: Any, data_layout: Any = None, **named: Any) -> None:
        self.pool_type = pool_type
        self._set(*(argument for argument in rest if not isinstance(argument, DataLayout)), **named)

    def _set(
        self,
        pool_size: int | Size2D | None = None,
        pad_stride_info: PadStrideInfo | None = None,
        exclude_padding: bool = False,
        fp_mixed_precision: bool = False,
        use_inf_as_limit: bool = True,
        use_kernel_indices: bool = False,
    ) -> None:
        self.pool_size = pool_size if pool_size is None or isinstance(pool_size, tuple) else (pool_size, pool_size)
        self.pad_stride_info = pad_stride_info or PadStrideInfo()
        self.exclude_padding = exclude_padding


@dataclass(frozen=True)
class ActivationLayerInfo:
    ActivationFunction: ClassVar[type[enums.ActivationFunction]] = enums.ActivationFunction

    function: enums.ActivationFunction = enums.ActivationFunction.IDENTITY
    a: float = 0.0
    b: float = 0.0


@dataclass(frozen=True)
class NormalizationLayerInfo:
    type: enums.NormType
    norm_size: int = 5
    alpha: float = 0.0001
    beta: float = 0.5
    kappa: float = 1.0
    is_scaled: bool = True


@dataclass
class FullyConnectedLayerInfo:
    weights_trained_layout: DataLayout = DataLayout.NCHW
    transpose_weights: bool = True
    are_weights_reshaped: bool = False
    retain_internal_weights: bool = False
    enable_fast_math: bool = False
    fp_mixed_precision: bool = False
    activation_info: ActivationLayerInfo | None = None

    def set_weights_trained_layout(self, layout: DataLayout) -> FullyConnectedLayerInfo:
        self.weights_trained_layout = layout
        return self

    def set_transpose_weights(self, transpose_weights: bool) -> FullyConnectedLayerInfo:
        self.transpose_weights = transpose_weights
        return self


@dataclass(frozen=True)
class ConcatLayerDescriptor:
    axis: DataLayoutDimension = DataLayoutDimension.CHANNEL
    output_qinfo: QuantizationInfo | None = None


@dataclass
class GraphConfig:
    """`num_threads` and the synthetic type take effect; runtimes manage memory for themselves."""

    use_function_memory_manager: bool = True
    use_function_weights_manager: bool = True
    use_transition_memory_manager: bool = True
    use_tuner: bool = False
    use_synthetic_type: bool = False
    synthetic_type: DataType = DataType.QASYMM8
    tuner_mode: CLTunerMode = CLTunerMode.EXHAUSTIVE
    num_threads: int = -1
    tuner_file: str = "acl_tuner.csv"
    mlgo_file: str = "heuristics.mlgo"
