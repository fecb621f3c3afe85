"""Opens a GGUF file, or the several that a large model is split into."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from armbench.formats.language_files import language_model
from armbench.graph.model import Model, ModelFile
from armbench.language.facts import Language, Template, Vocabulary, shares_of
from armbench.language.transformer import ARCHITECTURES, LONGEST_TEXT, Transformer, rotary_frequencies
from armbench.runtimes.llama_cpp.header import Header, Tensor, read_header
from armbench.runtimes.llama_cpp.release import FILE_TYPES
from armbench.support.errors import UnsupportedError, UsageError

_PART = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)")
_EMBEDDING, _ROPE_FACTORS = "token_embd.weight", "rope_freqs.weight"
_ADD_A_START = ("llama", "llama3", "llama-v3", "llama-bpe")  # tokenizers that do so where an old file does not say


def open_gguf(path: Path, format: str) -> Model:
    paths = _parts_of(path)
    headers = list(map(read_header, paths))
    whole = Header(headers[0].values, {name: one for header in headers for name, one in header.tensors.items()})
    architecture = str(whole.values.get("general.architecture"))
    own = {key.removeprefix(f"{architecture}."): value for key, value in whole.values.items()}
    if _EMBEDDING not in whole.tensors or own.get("attention.causal") is False:
        raise UnsupportedError(f"{path} is not a language model that continues text: it holds a '{architecture}'")
    sizes = [(tensor.type.name, math.prod(tensor.shape)) for tensor in whole.tensors.values()]
    weight_types = shares_of(sizes)
    language = Language(
        architecture=architecture,
        vocabulary_size=whole.tensors[_EMBEDDING].shape[0],
        context=own.get("context_length", 2**31),
        cached_values=sum(2 * one.shape[0] for name, one in whole.tensors.items() if name.endswith("attn_k.weight")),
        weight_types=weight_types,
        transformer=partial(_transformer, path, architecture, own, whole.tensors),
        vocabulary=cache(partial(_vocabulary, whole.values)),
    )
    stated = {number: name for name, number in FILE_TYPES.items()}.get(whole.values.get("general.file_type", -1))
    file = ModelFile(format, paths, stated or next(iter(weight_types)).lower(), parameters=sum(n for _, n in sizes))
    return language_model(_PART.sub("", path.name).rpartition(".")[0], file, language)


def _parts_of(path: Path) -> tuple[Path, ...]:
    if not (part := _PART.search(path.name)):
        return (path,)
    return tuple(path.with_name(_PART.sub(f"-{n + 1:05}-of-{part[1]}", path.name)) for n in range(int(part[1]) or 1))


def _vocabulary(values: Mapping[str, Any]) -> Vocabulary | None:
    own = {key.removeprefix("tokenizer.ggml."): value for key, value in values.items()}
    if not (words := own.get("tokens")):
        return None
    numbers = {f"{kind}_token": own.get(f"{kind}_token_id", len(words)) for kind in ("bos", "eos")}
    special = {name: words[number] for name, number in numbers.items() if number < len(words)}
    adds_a_start = own.get("add_bos_token", own.get("model") in _ADD_A_START or own.get("pre") in _ADD_A_START)
    start = (numbers["bos_token"],) if adds_a_start and "bos_token" in special else ()
    return Vocabulary(start, Template(values.get("tokenizer.chat_template"), special))


def _transformer(
    path: Path, architecture: str, own: Mapping[str, Any], tensors: Mapping[str, Tensor]
) -> Transformer | None:
    import gguf

    slides = 0 < own.get("attention.sliding_window", 0) < LONGEST_TEXT
    is_plain = own.get("rope.scaling.type", "none") in ("none", "linear") and not (own.get("expert_count") or slides)
    if architecture not in ARCHITECTURES or not is_plain:
        return None
    try:
        layers, heads, epsilon = (
            own[key] for key in ("block_count", "attention.head_count", "attention.layer_norm_rms_epsilon")
        )
        head_size = own.get("attention.key_length") or own["embedding_length"] // heads
    except KeyError as key:
        raise UsageError(f"cannot read {path}: it does not give its {key}") from None
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[architecture.upper()], layers)

    def weight(name: str) -> np.ndarray | None:
        if not (tensor := tensors.get(names.get_name(name, (".weight", ".bias")) or "")):
            return None
        values = _in_floats(tensor)
        is_interleaved = architecture == "llama" and re.search(r"\.[qk]_proj\.", name)
        return _in_halves(values, head_size) if is_interleaved else values

    frequencies = rotary_frequencies(own.get("rope.freq_base", 10000), head_size) / own.get("rope.scaling.factor", 1)
    if _ROPE_FACTORS in tensors:
        frequencies /= _in_floats(tensors[_ROPE_FACTORS])
    is_turned_whole = own.get("rope.dimension_count", head_size) == head_size
    return Transformer(layers, heads, epsilon, frequencies, weight) if is_turned_whole else None


def _in_floats(tensor: Tensor) -> np.ndarray:
    import gguf

    return gguf.dequantize(tensor.rows, tensor.type).reshape(tensor.shape)


def _in_halves(rows: np.ndarray, head_size: int) -> np.ndarray:
    """llama.cpp turns neighbouring values of a Llama's head together, where transformers pairs its two halves."""
    return rows.reshape(-1, head_size // 2, 2, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)
