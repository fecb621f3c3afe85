"""Layers that values enter and leave by."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from armbench.frontend.accessors import DummyAccessor, InputAccessor, RandomAccessor, TopNAccessor
from armbench.frontend.arguments import checked
from armbench.frontend.builder import Builder, Layer, Tail
from armbench.frontend.enums import DataLayout, DataType
from armbench.frontend.infos import TensorDescriptor
from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.graph.model import InputSpec
from armbench.graph.trace_log import TraceFormat, TraceSettings
from armbench.pipeline.inputs import picture_shape


@dataclass
class InputLayer(Layer):
    desc: TensorDescriptor
    accessor: DummyAccessor | None = None
    _stem = "input"

    def _build(self, b: Builder) -> Tail:
        shape = _numpy_shape(self.desc)
        shape = (1, *shape) if len(shape) in (1, 3) else shape  # the batch was left out
        node, spec = b.op(ops.Input(shape)), InputSpec(shape, channels_last=self.desc.layout == DataLayout.NHWC)
        match accessor := self.accessor:
            case InputAccessor(path, preprocessing):
                spec = replace(spec, preprocessing=preprocessing, default=accessor._read if path else None)
                if preprocessing and len(shape) == 4:
                    greys = np.linspace(0, 255, 16).reshape(-1, 1, 1, 1).repeat(picture_shape(spec)[2], 3)
                    values = replace(preprocessing, mean_image=None).normalise(greys)
                    b.network.weights.set_power(node, float(f"{np.mean(values**2):.3g}"))
            case RandomAccessor(lower, upper):
                spec = replace(spec, default=lambda _: accessor._values(shape))
                b.network.weights.set_power(node, (lower**2 + lower * upper + upper**2) / 3)
        if self.desc.data_type != DataType.F32:
            b.network.hints = replace(b.network.hints, type=self.desc.data_type.value)
        b.network.inputs[b.name] = node, spec
        return b.from_declared(node, self.desc.layout)


@dataclass
class ConstantLayer(Layer):
    desc: TensorDescriptor
    accessor: DummyAccessor
    _stem = "constant"

    def _build(self, b: Builder) -> Tail:
        shape, layout = _numpy_shape(self.desc), self.desc.layout
        if layout != DataLayout.NHWC or len(shape) < 3:
            return Tail(b.weight(self.accessor, "values", shape, layout=layout), layout)
        planes = b.weight(self.accessor, "values", (*shape[:-3], shape[-1], *shape[-3:-1]), layout=layout)
        return Tail(b.reshape(planes, (1, *planes.shape)[-4:]), layout)


def _numpy_shape(desc: TensorDescriptor) -> ops.Shape:
    ops.expect(1 <= len(desc.shape) <= 4, f"needs one to four dimensions, not {tuple(desc.shape)}")
    ops.expect(desc.data_type != DataType.S32, "cannot hold integers: use F32, F16 or QASYMM8")
    return tuple(map(int, reversed(desc.shape)))


@dataclass
class OutputLayer(Layer):
    accessor: DummyAccessor | None = None
    connection_idx: int = 0
    _stem = "output"

    def _build(self, b: Builder) -> Tail:
        ops.expect(self.connection_idx == 0, "the layer before it has only output 0")
        b.network.outputs[b.name] = b.declared(), self.accessor or DummyAccessor()
        if isinstance(self.accessor, TopNAccessor):
            b.network.hints = replace(b.network.hints, labels=self.accessor.labels)
        return replace(b.tail, is_output=True)


def Tensor(first: TensorDescriptor | DummyAccessor, accessor: DummyAccessor | None = None) -> Layer:
    """The input (info, accessor) or the output (accessor), as they were written before ACL 18.05."""
    return InputLayer(first, accessor) if isinstance(first, TensorDescriptor) else OutputLayer(first)


class TraceLayer(Layer):
    """The identity, which logs its values to stderr. It takes the arguments of `TraceSettings`."""

    _stem = "trace"

    def __init__(self, say: str = "", *, format: TraceFormat | dict[str, Any] | None = None, **settings: Any) -> None:
        format = format if isinstance(format, TraceFormat) else checked(TraceFormat, **format or {})
        self._settings = checked(TraceSettings, say=say, format=format, **settings)

    def _build(self, b: Builder) -> Node | Tail:
        axis = self._settings.time_axis
        ops.expect(axis is None or 0 <= axis < len(b.x.shape), f"{b.x.shape} has no axis {axis}")
        return b.from_declared(b.op(ops.Trace(asdict(self._settings)), b.declared()))


@dataclass(frozen=True)
class IOFormatInfo:
    print_region: Any = None
    precision_type: Any = None
    precision: int = 10
    align_columns: bool = True
    element_delim: str = " "
    row_delim: str = "\n"


@dataclass
class PrintLayer(Layer):
    """A TraceLayer that logs every run. It writes to stderr whatever `stream` is; `transform` maps a NumPy array."""

    stream: Any = None
    format_info: IOFormatInfo = field(default_factory=IOFormatInfo)
    transform: Callable[[np.ndarray], np.ndarray] | None = None
    _stem = "print"

    def _build(self, b: Builder) -> Node | Tail:
        info = self.format_info
        format = TraceFormat(
            precision_format=f".{info.precision}",
            element_separator=info.element_delim,
            sequence_epilogue=info.row_delim,
        )
        if self.transform:
            b.network.trace_transforms[b.name] = self.transform
        return TraceLayer(b.name, log_first=0, log_frequency=1, format=format)._build(b)
