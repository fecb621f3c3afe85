"""A Caffe .prototxt as a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from armbench.formats.caffe.layers import CONVERTERS, Builder
from armbench.formats.caffe.prototxt import Layer, read_prototxt
from armbench.formats.sizes import Dimension, Sizes
from armbench.formats.weight_files import Caffemodel, weight_file
from armbench.graph import ops
from armbench.graph.graph import Graph, Node
from armbench.graph.model import InputSpec, Model
from armbench.graph.ops import expect
from armbench.graph.weights import Weights
from armbench.support.errors import UnsupportedError, UsageError


def open_caffe(prototxt: Path, data: str, sizes: Sizes, outputs: Sequence[str] = ()) -> Model:
    """The TEST phase of the net, without its losses. An empty `data` gives synthetic weights.

    The outputs are the blobs that no layer reads, unless `outputs` names others.
    """
    net, layers = read_prototxt(prototxt)
    declared = _declared_inputs(prototxt, net, layers)
    layers = [layer for layer in layers if not _gives_input(layer.proto) and not _scores(layer.proto)]
    for layer in layers:
        with _located(prototxt, layer):
            expect(layer.proto.top or layer.proto.type == "Silence", "has no top")
    ends = list(dict.fromkeys(outputs)) or _unread_tops(layers)
    tops = dict.fromkeys(top for layer in layers for top in layer.proto.top)
    for name in ends:
        if name not in tops:
            raise UsageError(f"--outputs: {prototxt} computes no blob '{name}'; it has {', '.join(tops)}")
    layers, read = _needed(layers, ends)
    _refuse_unknown_types(prototxt, layers)
    shapes = sizes.settle({name: dims for name, dims in declared.items() if name in read}, prototxt)
    if not layers or not shapes:
        raise UsageError(f"{prototxt} {'declares no input that its layers read' if layers else 'computes nothing'}")

    inputs = {name: Node(ops.Input(shape), (), (name,)) for name, shape in shapes.items()}
    blobs, weights, names = dict(inputs), Weights(), set()
    folder = f"/cnn_data/{(net.name or prototxt.stem).lower().replace('/', '_')}_model"
    stored = weight_file(data) if data else None
    for layer in layers:
        proto = layer.proto
        with _located(prototxt, layer):
            expect(proto.bottom, "has no bottom")
            for bottom in proto.bottom:
                expect(bottom in blobs, f"no earlier layer gives its bottom '{bottom}'")
            name = proto.name or proto.top[0]
            while name in names:
                name += "_"
            names.add(name)
            builder = Builder(proto, name, [blobs[bottom] for bottom in proto.bottom], weights, data, folder)
            blobs.update(_build(builder, layer.skipped))
            expect(not data or not builder.blobs or name == proto.name, "needs a name of its own to find its weights")
        if builder.blobs and isinstance(stored, Caffemodel):
            stored.check_count(proto.name, builder.blobs)
    graph = Graph(prototxt.stem, inputs, {name: blobs[name] for name in ends}, weights.multipliers)
    return Model(prototxt.stem, {name: InputSpec(shape) for name, shape in shapes.items()}, graph)


@contextmanager
def _located(path: Path, layer: Layer) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        where = f"{path}, line {layer.line}: layer '{layer.proto.name}' ({layer.proto.type})"
        raise type(error)(f"{where}: {error}") from None


def _build(builder: Builder, skipped: list[str]) -> dict[str, Node]:
    proto = builder.proto
    expect(not skipped, f"has the unknown options {', '.join(skipped)}")
    made = CONVERTERS[proto.type](builder)
    made = [made] if isinstance(made, Node) else made
    expect(len(made) == len(proto.top), f"gives {len(made)} top(s), not {len(proto.top)}")
    expect(len(proto.param) <= builder.blobs, f"has {len(proto.param)} param blocks for {builder.blobs} blob(s)")
    return dict(zip(proto.top, made, strict=True))


def _gives_input(proto: Any) -> bool:
    return proto.type == "Input" or proto.type.endswith("Data")


def _scores(proto: Any) -> bool:
    return proto.type == "Accuracy" or proto.type.endswith("Loss")


def _declared_inputs(path: Path, net: Any, layers: list[Layer]) -> dict[str, list[Dimension] | None]:
    """Caffe reshapes a net to whatever batch it is given, so the batch is free. Data layers state no shape."""
    shapes = [list(shape.dim) for shape in net.input_shape]
    shapes += [list(net.input_dim[i : i + 4]) for i in range(0, len(net.input_dim), 4)]
    if len(net.input_dim) % 4 or len(shapes) not in (0, len(net.input)):
        raise UsageError(f"{path}: each input needs one input_shape, or four input_dim")
    declared = dict(zip(net.input, shapes or [[]] * len(net.input), strict=True))
    for layer in layers:
        if _gives_input(layer.proto):
            tops, shapes = layer.proto.top, [list(shape.dim) for shape in layer.proto.input_param.shape] or [[]]
            with _located(path, layer):
                expect(len(shapes) in (1, len(tops)), "needs one shape, or one for each top")
            declared.update(zip(tops, shapes * len(tops), strict=False))
    if any(length < 1 for shape in declared.values() for length in shape):
        raise UsageError(f"{path}: an input has a dimension below 1")
    return {name: ["batch", *shape[1:]] if len(shape) > 1 else shape or None for name, shape in declared.items()}


def _unread_tops(layers: list[Layer]) -> list[str]:
    unread: dict[str, None] = {}
    for layer in layers:
        for bottom in layer.proto.bottom:
            unread.pop(bottom, None)
        unread.update(dict.fromkeys(layer.proto.top))
    return list(unread)


def _needed(layers: list[Layer], outputs: list[str]) -> tuple[list[Layer], set[str]]:
    """The layers that the last values of the outputs need, and the blobs that must be there before the first."""
    needed, wanted = [], set(outputs)
    for layer in reversed(layers):
        if not wanted.isdisjoint(layer.proto.top):
            needed.append(layer)
            wanted = wanted.difference(layer.proto.top).union(layer.proto.bottom)
    return needed[::-1], wanted


def _refuse_unknown_types(path: Path, layers: list[Layer]) -> None:
    lines = {layer.proto.type: layer.line for layer in reversed(layers) if layer.proto.type not in CONVERTERS}
    if lines:
        listed = ", ".join(f"'{kind}' (line {lines[kind]})" for kind in sorted(lines, key=lines.__getitem__))
        raise UnsupportedError(f"{path}: cannot import the layer type(s) {listed}; --outputs BLOB cuts off a tail")
