"""Reads a .prototxt into the layers of its TEST phase, in the current format, each with its line."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from armbench.formats.caffe.schema import enum_name, new_message, protobuf
from armbench.support.errors import UsageError
from armbench.support.files import read_text

_V1_TYPES = {"ABSVAL": "AbsVal", "LRN": "LRN", "RELU": "ReLU", "SOFTMAX_LOSS": "SoftmaxWithLoss", "TANH": "TanH"}
_V1_PARAM_FIELDS = {
    "param": "name",
    "blob_share_mode": "share_mode",
    "blobs_lr": "lr_mult",
    "weight_decay": "decay_mult",
}
_TOKEN = re.compile(r"""\#.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|[{}<>]""")
DEPTH_LIMIT = 20


@dataclass
class Layer:
    """`skipped` names its blocks of options that the schema lacks."""

    line: int
    proto: Any = None
    skipped: list[str] = field(default_factory=list)


def read_prototxt(path: Path) -> tuple[Any, list[Layer]]:
    """The net's message, and its layers."""
    text, layers = _scan(path, read_text(path))
    net, text_format = new_message("Net"), protobuf("text_format")
    try:
        text_format.Parse(text, net)
    except text_format.ParseError as error:
        cause = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error))[:200]
        raise UsageError(f"{path}, line {error.GetLine() or text.count(chr(10)) + 1}: {cause}") from None
    if net.layer and net.layers:
        raise UsageError(f"{path} mixes 'layer' with the older 'layers'")
    protos = list(net.layer or map(_upgraded, net.layers))
    if not protos:
        raise UsageError(f"{path} has no layers")
    if len(protos) != len(layers):
        raise UsageError(f"{path} has a list of layers in brackets: write 'layer {{ ... }}' for each")
    for layer, proto in zip(layers, protos, strict=True):
        layer.proto = proto
        if proto.include and proto.exclude:
            raise UsageError(f"{path}, line {layer.line}: layer '{proto.name}' has both include and exclude rules")
    return net, [layer for layer in layers if _in_test(layer.proto, net.state)]


def _scan(path: Path, text: str) -> tuple[str, list[Layer]]:
    """Find each layer's line, which protobuf does not keep, and blank the options of layer types that the schema lacks.

    Those layers can then be named, or cut off, while a misspelt key anywhere else is still an error.
    """
    known = new_message("Layer").DESCRIPTOR.fields_by_name
    layers: list[Layer] = []
    blocks: list[tuple[str, int]] = []
    pieces, copied, word, line, counted = [], 0, ("", 0), 1, 0
    for token in _TOKEN.finditer(text):
        if token[0] in "{<":
            blocks.append(word)
            line, counted = line + text.count("\n", counted, word[1]), word[1]
            if len(blocks) > DEPTH_LIMIT:
                raise UsageError(f"{path}, line {line}: blocks are nested too deeply; is a closing brace missing?")
            if len(blocks) == 1 and word[0] in ("layer", "layers"):
                layers.append(Layer(line))
            word = "", token.start()
        elif token[0] in "}>" and blocks:
            name, start = blocks.pop()
            in_layer = len(blocks) == 1 and blocks[0][0] in ("layer", "layers")
            if in_layer and name.endswith("_param") and name not in known:
                layers[-1].skipped.append(name)
                pieces += [text[copied:start], "\n" * text.count("\n", start, token.end())]
                copied = token.end()
        elif token[0][0] != "#":
            word = token[0], token.start()
    return "".join([*pieces, text[copied:]]), layers


def _upgraded(old: Any) -> Any:
    """A V1 layer in the current format."""
    layer, kind = new_message("Layer"), enum_name("V1Type", old.type)
    layer.type = _V1_TYPES.get(kind, kind.title().replace("_", ""))
    for descriptor, value in old.ListFields():
        name = descriptor.name
        if name in _V1_PARAM_FIELDS:
            for index, entry in enumerate(value):
                param = layer.param[index] if index < len(layer.param) else layer.param.add()
                setattr(param, _V1_PARAM_FIELDS[name], entry)
        elif name not in ("type", "layer"):
            layer.MergeFrom(type(layer)(**{name: value}))
    return layer


def _in_test(layer: Any, state: Any) -> bool:
    def met(rule: Any) -> bool:
        return (
            (not rule.HasField("phase") or enum_name("Phase", rule.phase) == "TEST")
            and (not rule.HasField("min_level") or state.level >= rule.min_level)
            and (not rule.HasField("max_level") or state.level <= rule.max_level)
            and set(rule.stage) <= set(state.stage)
            and set(rule.not_stage).isdisjoint(state.stage)
        )

    return any(map(met, layer.include)) if layer.include else not any(map(met, layer.exclude))
