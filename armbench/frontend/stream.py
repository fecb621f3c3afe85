"""`graph << Layer`."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from armbench.frontend.arguments import check_arguments
from armbench.frontend.builder import Builder, Layer, Network, Tail
from armbench.frontend.enums import ConvolutionMethod, DepthwiseConvolutionMethod, FastMathHint, Target
from armbench.frontend.infos import GraphConfig
from armbench.graph.graph import Graph
from armbench.graph.model import Model
from armbench.support.errors import UsageError

if TYPE_CHECKING:
    from armbench.measure.session import Session

_Stream = TypeVar("_Stream", bound="StreamBase")

# Set while a command loads a model file, whose own finalize() and run() must then only describe the network.
describing: ContextVar[bool] = ContextVar("describing", default=False)


class StreamBase:
    def __init__(self, network: Network, tail: Tail | None, method: ConvolutionMethod) -> None:
        self._network, self._tail, self._method = network, tail, method

    def __lshift__(self: _Stream, item: object) -> _Stream:
        network = self._network
        match item:
            case Layer():
                self._add(item)
            case Target():
                network.hints = replace(network.hints, target=item.value)
            case ConvolutionMethod():
                self._method = item
                if item != ConvolutionMethod.Default:
                    network.hints = replace(network.hints, convolution_method=item.value)
            case FastMathHint():
                network.hints = replace(network.hints, fast_math=item.value)
            case DepthwiseConvolutionMethod():
                pass  # every runtime has one depthwise kernel, or picks its own
            case _:
                raise UsageError(f"a stream takes layers and hints, not {item!r}")
        return self

    def _add(self, layer: Layer) -> None:
        builder = Builder(self._network, self._network.free_name(layer), self._tail, self._method.value)
        try:
            check_arguments(layer)
            end = layer._build(builder)
        except UsageError as error:
            raise type(error)(f"layer '{builder.name}' ({type(layer).__name__}): {error}") from None
        self._tail = end if isinstance(end, Tail) else Tail(end, builder.tail.layout)
        self._network.names.add(builder.name)

    def tail_node(self) -> Tail | None:
        return self._tail

    def forward_tail(self, tail: Tail | None) -> None:
        self._tail = tail or self._tail


class SubStream(StreamBase):
    """A branch from the parent's present tail. With no layers it is the identity."""

    def __init__(self, parent: StreamBase) -> None:
        super().__init__(parent._network, parent._tail, parent._method)


class Stream(StreamBase):
    def __init__(self, id: int = 0, name: str = "graph") -> None:
        super().__init__(Network(), None, ConvolutionMethod.Default)
        self.name = name
        self._session: Session | None = None

    def finalize(self, target: Target = Target.UNSPECIFIED, config: GraphConfig | None = None) -> None:
        """Export the network and load it into a runtime, in a worker process."""
        if self._session:
            raise UsageError(f"graph '{self.name}' is already finalized")
        config, hints = config or GraphConfig(), self._network.hints
        self._network.hints = replace(
            hints,
            target=target.value or hints.target,
            threads=config.num_threads if config.num_threads > 0 else None,
            type=config.synthetic_type.value if config.use_synthetic_type else hints.type,
        )
        if not describing.get():
            from armbench.measure.session import Session

            self._session = Session(self._model())

    def run(self) -> dict[str, np.ndarray]:
        """One inference, from the input accessors to the output accessors. Also returns the outputs by name."""
        if describing.get():
            return {}
        if not self._session:
            raise UsageError(f"graph '{self.name}' must be finalized before it runs")
        outputs = self._session.run()
        for name, (_, accessor) in self._network.outputs.items():
            accessor._write(outputs[name])
        return outputs

    def _model(self) -> Model:
        network = self._network
        for ends, layer in ((network.inputs, "InputLayer"), (network.outputs, "OutputLayer")):
            if not ends:
                raise UsageError(f"graph '{self.name}' has no {layer}")
        inputs, outputs = ({name: end[0] for name, end in ends.items()} for ends in (network.inputs, network.outputs))
        return Model(
            self.name,
            {name: spec for name, (_, spec) in network.inputs.items()},
            Graph(self.name, inputs, outputs, network.weights.multipliers),
            hints=network.hints,
            trace_transforms=network.trace_transforms,
        )
