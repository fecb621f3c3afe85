"""Opens a folder for onnxruntime-genai. Its weights are found by the names that the builder gives them."""

from __future__ import annotations

import json
import math
import re
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from armbench.formats.hub.vocabulary import files_in, read_json, vocabulary_in
from armbench.formats.language_files import language_model
from armbench.graph.model import Model, ModelFile
from armbench.language.facts import Language, shares_of
from armbench.language.transformer import ARCHITECTURES, EMBEDDING, FINAL_NORM, LONGEST_TEXT, Transformer
from armbench.support.errors import UnsupportedError, UsageError, require
from armbench.support.files import reading

_FLOATS = {1: "f32", 10: "f16", 16: "bf16"}  # by ONNX's numbers
_PACKED, _ATTENTION = "MatMulNBits", "GroupQueryAttention"


class _Decoder(msgspec.Struct):
    filename: str
    head_size: int
    num_attention_heads: int
    num_key_value_heads: int
    num_hidden_layers: int


class _Stated(msgspec.Struct):
    type: str
    vocab_size: int
    context_length: int
    decoder: _Decoder


def open_folder(config: Path, format: str) -> Model:
    stated, folder = _stated_in(config), config.parent
    decoder, weights = stated.decoder, _Weights(_inside(folder, stated.decoder.filename, config))
    sizes = weights.sizes()
    language = Language(
        architecture=stated.type,
        vocabulary_size=stated.vocab_size,
        context=stated.context_length,
        cached_values=2 * decoder.num_hidden_layers * decoder.num_key_value_heads * decoder.head_size,
        weight_types=shares_of(sizes),
        transformer=partial(weights.transformer, stated),
        vocabulary=cache(partial(vocabulary_in, folder)),
    )
    type, parameters = next(iter(language.weight_types), "f32"), sum(size for _, size in sizes)
    file = ModelFile(format, (config, *weights.files(), *files_in(folder)), type, parameters=parameters)
    return language_model(folder.absolute().name, file, language)


def _stated_in(config: Path) -> _Stated:
    whole = read_json(config)
    if re.search(r'"\w*library\w*":', json.dumps(whole)):
        raise UnsupportedError(f"{config} names a library to load, and armbench runs no code that comes with a model")
    try:
        return msgspec.convert(whole.get("model"), _Stated)
    except msgspec.ValidationError as error:
        raise UsageError(f"cannot read {config}: it does not describe a language model ({error})") from None


def _inside(folder: Path, name: str, named_by: Path) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise UsageError(f"{named_by} names a file outside its folder: {name}")
    return folder / name


def _attributes(node: Any) -> dict[str, Any]:
    import onnx

    return {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}


class _Weights:
    def __init__(self, path: Path) -> None:
        onnx, message = require("onnx", "onnx", f"Reading {path}"), require("google.protobuf.message", "onnx", "ONNX")
        with reading(path):
            try:
                graph = onnx.load(path, format="protobuf", load_external_data=False).graph
            except message.DecodeError:
                raise UsageError(f"cannot read {path}: it is not an ONNX file, or it is cut short") from None
        self._path, self._tensors = path, {tensor.name: tensor for tensor in graph.initializer}
        self._nodes = {re.sub(r"_Q\d+$", "", node.name): node for node in graph.node}

    def files(self) -> list[Path]:
        ends: dict[Path, int] = {}
        for about in ({one.key: one.value for one in tensor.external_data} for tensor in self._tensors.values()):
            if about:
                path = _inside(self._path.parent, about["location"], self._path)
                ends[path] = max(ends.get(path, 0), int(about.get("offset", 0)) + int(about.get("length", 0)))
        for path, end in ends.items():
            with reading(path):
                if path.stat().st_size < end:
                    raise UsageError(f"cannot read {path}: it is cut short, as by a download that did not finish")
        return [self._path, *ends]

    def sizes(self) -> list[tuple[str, int]]:
        """The type and the number of values of each matrix."""
        packed = [_attributes(node) for node in self._nodes.values() if node.op_type == _PACKED]
        plain = [one for name, one in self._tensors.items() if name.endswith(".weight") and one.data_type in _FLOATS]
        sizes = [(f"int{one['bits']}", one["K"] * one["N"]) for one in packed]
        return sizes + [(_FLOATS[tensor.data_type], math.prod(tensor.dims)) for tensor in plain]

    def transformer(self, stated: _Stated) -> Transformer | None:
        """None for a file that is not laid out as the builder's are."""
        decoder, first = stated.decoder, "/model/layers.0"
        norm = self._nodes.get(f"{first}/input_layernorm/LayerNorm")
        attention = self._nodes.get(f"{first}/attn/{_ATTENTION}")
        if stated.type not in ARCHITECTURES or not (
            norm and attention and {"cos_cache", "sin_cache"} <= self._tensors.keys()
        ):
            return None
        cos, sin = self._floats("cos_cache"), self._floats("sin_cache")
        is_scaled = abs(cos[0, 0] - 1) > 1e-3 or 2 * cos.shape[1] != decoder.head_size
        if is_scaled or 0 < _attributes(attention).get("local_window_size", 0) < LONGEST_TEXT:
            return None
        # The table may be in 16 bits, so each angle is taken over many positions.
        angles = np.unwrap(np.arctan2(sin[:LONGEST_TEXT], cos[:LONGEST_TEXT], dtype=float), axis=0)
        frequencies, epsilon = angles[-1] / (len(angles) - 1), _attributes(norm)["epsilon"]
        weight = partial(self._weight, decoder)
        return Transformer(decoder.num_hidden_layers, decoder.num_attention_heads, epsilon, frequencies, weight)

    def _weight(self, decoder: _Decoder, name: str) -> np.ndarray | None:
        if name == EMBEDDING:
            return self._embedding()
        own = name.replace("self_attn", "attn").replace("_norm.weight", "_norm.layernorm.weight")
        own = f"model.layers.{decoder.num_hidden_layers}.final_norm_layernorm.weight" if name == FINAL_NORM else own
        found, fused = self._of_a_layer(own), re.search(r"\.([qkv])_proj\.", own)
        if found is not None or not fused or (whole := self._of_a_layer(own.replace(fused[0], ".qkv_proj."))) is None:
            return found
        ends = np.cumsum([decoder.num_attention_heads, decoder.num_key_value_heads]) * decoder.head_size
        return np.split(whole, ends)["qkv".index(fused[1])]

    def _embedding(self) -> np.ndarray | None:
        """It may be the output's matrix, or be packed by itself."""
        if EMBEDDING in self._tensors:
            return self._floats(EMBEDDING)
        node = self._nodes.get("/model/embed_tokens/Gather")
        if node and node.op_type == "GatherBlockQuantized" and node.input[0] in self._tensors:
            steps, scales = self._floats(node.input[0]), self._floats(node.input[2])
            zero = self._floats(node.input[3])[..., None] if node.input[3:] else 0
            return ((steps.reshape(*scales.shape, -1) - zero) * scales[..., None]).reshape(steps.shape)
        return self._of_a_layer("lm_head.weight")

    def _of_a_layer(self, name: str) -> np.ndarray | None:
        layer, _, kind = name.rpartition(".")
        if stored := next((one for one in (name, f"{layer}.Add.{kind}") if one in self._tensors), None):
            return self._floats(stored)
        node = self._nodes.get("/" + re.sub(r"\.(?!\d)", "/", layer) + "/MatMul")
        if not node or kind != "weight":
            return None
        return self._unpacked(node) if node.op_type == _PACKED else self._floats(node.input[1]).T

    def _unpacked(self, node: Any) -> np.ndarray:
        about, (_, packed, scales, *optional) = _attributes(node), node.input
        rows, bits = about["N"], about["bits"]
        scale = self._floats(scales).reshape(rows, -1, 1)
        steps = _steps(self._array(packed).reshape(rows, -1), bits).reshape(rows, -1, about["block_size"])
        zero = np.full(scale.shape[:2], 2 ** (bits - 1), np.float32)
        if optional and optional[0]:
            stored = self._array(optional[0]).reshape(rows, -1)
            zero = (_steps(stored, bits) if stored.dtype == np.uint8 else stored)[:, : scale.shape[1]]
        return ((steps - zero[..., None]) * scale).reshape(rows, -1)[:, : about["K"]]

    def _floats(self, name: str) -> np.ndarray:
        return self._array(name).astype(np.float32)

    def _array(self, name: str) -> np.ndarray:
        import onnx

        tensor = onnx.TensorProto()
        tensor.CopyFrom(self._tensors[name])  # reading fills it
        if about := {one.key: one.value for one in tensor.external_data}:
            with reading(path := self._path.parent / about["location"]):
                stored = np.fromfile(path, np.uint8, int(about.get("length", -1)), offset=int(about.get("offset", 0)))
            tensor.raw_data, tensor.data_location = stored.tobytes(), onnx.TensorProto.DEFAULT
        return onnx.numpy_helper.to_array(tensor)


def _steps(packed: np.ndarray, bits: int) -> np.ndarray:
    """Each byte holds its first value in its lowest bits."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    return ((packed[..., None] >> shifts) & (2**bits - 1)).reshape(len(packed), -1).astype(np.float32)
