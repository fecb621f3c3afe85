"""Opens a Hugging Face folder. Its Python files and its pickles are never read, nor shown to any tool."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np

from armbench.formats.hub import fetching
from armbench.formats.hub.vocabulary import PATTERNS, files_in, read_json, vocabulary_in
from armbench.formats.language_files import HUB_FORMAT, language_model
from armbench.formats.weight_files import Safetensors
from armbench.graph.model import Hints, Model, ModelFile
from armbench.language.facts import Language, shares_of
from armbench.language.transformer import ARCHITECTURES, LONGEST_TEXT, Transformer, rotary_frequencies
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import writing_temporary_files

CONFIG, INDEX = "config.json", "model.safetensors.index.json"
_WEIGHTS = "model*.safetensors"
_OTHERS = ("generation_config.json", INDEX, *PATTERNS)
_CAUSAL = ("ForCausalLM", "LMHeadModel")
_ALIASES = {"n_layer": "num_hidden_layers", "n_head": "num_attention_heads", "n_embd": "hidden_size"}
_ALIASES |= {"n_positions": "max_position_embeddings", "rope_scaling": "rope_parameters"}


class Config(msgspec.Struct):
    """What armbench reads of it. An architecture may leave any size out."""

    model_type: str
    vocab_size: int
    num_hidden_layers: int = 0
    num_attention_heads: int = 1
    num_key_value_heads: int | None = None
    hidden_size: int = 0
    head_dim: int | None = None
    max_position_embeddings: int = 2**31
    rms_norm_eps: float = 1e-6
    hidden_act: str = "silu"
    sliding_window: int | None = None
    use_sliding_window: bool = True
    rope_theta: float = 10000
    rope_parameters: dict[str, Any] = {}

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // max(self.num_attention_heads, 1)


def fetched(name: str) -> Path:
    """What is no language model is refused before its weights are downloaded."""
    _config_of(fetching.fetch_file(name, CONFIG), name)
    return fetching.fetch_folder(name, [CONFIG, _WEIGHTS, *_OTHERS])


def open_folder(folder: Path, name: str) -> Model:
    config, shards = _config_of(folder / CONFIG, name), [Safetensors(str(path)) for path in _shards_in(folder, name)]
    contents = {tensor: about for shard in shards for tensor, about in shard.contents().items()}
    paths = (folder / CONFIG, *(Path(shard.data) for shard in shards), *files_in(folder, _OTHERS))
    language = Language(
        architecture=config.model_type,
        vocabulary_size=config.vocab_size,
        context=config.max_position_embeddings,
        cached_values=2
        * config.num_hidden_layers
        * config.head_size
        * (config.num_key_value_heads or config.num_attention_heads),
        weight_types=shares_of(contents.values()),
        transformer=partial(_transformer, config, shards),
        vocabulary=cache(partial(vocabulary_in, folder)),
    )
    file = ModelFile(HUB_FORMAT, paths, parameters=sum(size for _, size in contents.values()))
    return language_model(Path(name).absolute().name, file, language, Hints(type="f16"))


def _config_of(path: Path, name: str) -> Config:
    stated = read_json(path)
    kinds = stated.get("architectures") or [stated.get("model_type")]
    if not str(kinds[0] if isinstance(kinds, list) else kinds).endswith(_CAUSAL):
        problem = f"{name} is not a language model that continues text: its {CONFIG} names {kinds}"
        raise UnsupportedError(problem, "Export any other network to ONNX")
    if stated.get("quantization_config"):
        raise UnsupportedError(f"the weights of {name} are quantised already", "Give its float model, or a .gguf file")
    try:
        return msgspec.convert(
            {_ALIASES.get(key, key): stated[key] for key in stated if stated[key] is not None}, Config
        )
    except msgspec.ValidationError as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def _shards_in(folder: Path, name: str) -> list[Path]:
    if not (folder / INDEX).exists():
        shards = sorted(folder.glob(_WEIGHTS))
    else:
        shards = sorted({folder / Path(file).name for file in read_json(folder / INDEX).get("weight_map", {}).values()})
    if not shards:
        raise UnsupportedError(f"{name} has no model.safetensors", "armbench loads no pickle, since one can run code")
    return shards


def _transformer(config: Config, shards: list[Safetensors]) -> Transformer | None:
    slides = config.use_sliding_window and (config.sliding_window or math.inf) < LONGEST_TEXT
    if config.model_type not in ARCHITECTURES or config.hidden_act != "silu" or slides:
        return None
    if (frequencies := _frequencies(config)) is None:
        return None
    holders = {name: shard for shard in shards for name in shard.contents()}

    def weight(name: str) -> np.ndarray | None:
        return holders[name].in_floats(name) if name in holders else None

    return Transformer(config.num_hidden_layers, config.num_attention_heads, config.rms_norm_eps, frequencies, weight)


def _frequencies(config: Config) -> np.ndarray | None:
    rope = config.rope_parameters
    plain = rotary_frequencies(rope.get("rope_theta", config.rope_theta), config.head_size)
    kind = rope.get("rope_type") or rope.get("type") or "default"
    if kind == "llama3":
        return _slowed_if_long(plain, rope)
    return plain if kind == "default" else plain / rope["factor"] if kind == "linear" else None


def _slowed_if_long(frequencies: np.ndarray, rope: Mapping[str, Any]) -> np.ndarray:
    """Llama 3 slows the pairs that made few turns within its first context, and blends those in between."""
    turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
    kept = np.interp(turns, (rope["low_freq_factor"], rope["high_freq_factor"]), (0, 1))
    return frequencies * (kept + (1 - kept) / rope["factor"])


@contextmanager
def shown_to_tools(file: ModelFile) -> Iterator[Path]:
    """A folder of links to just the model's data. Its configs no longer name code of their own."""
    with writing_temporary_files(), TemporaryDirectory(prefix="armbench-") as scratch:
        folder = Path(scratch, "model")
        folder.mkdir()
        for path in file.paths:
            if path.name.endswith("config.json"):
                plain = {key: value for key, value in read_json(path).items() if key != "auto_map"}
                (folder / path.name).write_text(json.dumps(plain))
            else:
                (folder / path.name).symlink_to(path.resolve())
        yield folder
