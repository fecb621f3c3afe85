"""The reference for language models: the decoder of Llama, Mistral, Qwen2 and Qwen3, in plain NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from armbench.support import progress

EMBEDDING, FINAL_NORM, HEAD = "model.embed_tokens.weight", "model.norm.weight", "lm_head.weight"
ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")
LONGEST_TEXT = 512  # in tokens. A window that slides beyond it changes nothing
WHOLE_ROW = -1  # as a Rounding's block. Its steps then span just the row's own range

_MATRICES = (*(f"self_attn.{x}_proj" for x in "qkvo"), *(f"mlp.{x}_proj" for x in ("gate", "up", "down")))
_NORMS = ("input_layernorm", "post_attention_layernorm", "self_attn.q_norm", "self_attn.k_norm")
_OF_A_LAYER = (*(f"{name}.weight" for name in (*_MATRICES, *_NORMS)), *(f"{name}.bias" for name in _MATRICES))


class Rounding(NamedTuple):
    """How kernels round the values that they multiply: to int8, with a scale for each `block`, or else to bf16."""

    block: int | None = None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if not self.block:
            return ((np.ascontiguousarray(x).view(np.uint32) + 0x8000) & np.uint32(0xFFFF0000)).view(np.float32)
        if self.block == WHOLE_ROW:
            blocks, spans = x, np.ptp(x, axis=-1, keepdims=True)
        else:
            blocks = x.reshape(-1, np.gcd(self.block, x.shape[-1]))
            spans = 2 * np.abs(blocks).max(axis=1, keepdims=True)
        step = np.maximum(spans / 254, 1e-30)
        return (np.round(blocks / step) * step).reshape(x.shape)


class Reading(NamedTuple):
    """One text to be run from its start: exactly, or with a runtime's rounding."""

    tokens: Sequence[int]
    rounding: Rounding | None = None


@dataclass(frozen=True)
class Transformer:
    """`weight` reads one in f32, by its name and in its layout in transformers, and gives None if there is none such.

    `frequencies` are the angles by which each pair of a head's values turns from one position to the next.
    """

    layers: int
    heads: int
    epsilon: float
    frequencies: np.ndarray
    weight: Callable[[str], np.ndarray | None]

    def names(self) -> list[str]:
        """Of every weight that it may have."""
        of_layers = (f"model.layers.{layer}.{name}" for layer in range(self.layers) for name in _OF_A_LAYER)
        return [EMBEDDING, *of_layers, FINAL_NORM, HEAD]

    def logits(self, readings: Sequence[Reading]) -> Iterator[np.ndarray]:
        """Of each, with a row for each token. Only one layer's weights are in memory at a time."""
        states = self._embedded(readings)
        with progress.task("Running the reference", self.layers) as update, np.errstate(all="ignore"):
            for layer in range(self.layers):
                found = {name: self.weight(f"model.layers.{layer}.{name}") for name in _OF_A_LAYER}
                weights = {name: values for name, values in found.items() if values is not None}
                states = [_Layer(self, weights, one.rounding)(x) for one, x in zip(readings, states, strict=True)]
                update(layer + 1)
            head = self.weight(HEAD)
            last = {"head.weight": self._needed(EMBEDDING) if head is None else head}
            last["norm.weight"] = self._needed(FINAL_NORM)
            for one, x in zip(readings, states, strict=True):
                end = _Layer(self, last, one.rounding)
                yield end.linear("head", end.normed("norm", x))

    def _embedded(self, readings: Sequence[Reading]) -> list[np.ndarray]:
        table = self._needed(EMBEDDING)
        return [table[list(one.tokens)] for one in readings]

    def _needed(self, name: str) -> np.ndarray:
        if (values := self.weight(name)) is None:
            raise KeyError(name)
        return values


@dataclass(frozen=True)
class _Layer:
    model: Transformer
    weights: dict[str, np.ndarray]
    rounding: Rounding | None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = x + self.linear("self_attn.o_proj", self._attended(self.normed("input_layernorm", x)))
        normed = self.normed("post_attention_layernorm", x)
        gate, up = self.linear("mlp.gate_proj", normed), self.linear("mlp.up_proj", normed)
        return x + self.linear("mlp.down_proj", gate / (1 + np.exp(-gate)) * up)

    def linear(self, name: str, x: np.ndarray) -> np.ndarray:
        product = (self.rounding(x) if self.rounding else x) @ self.weights[f"{name}.weight"].T
        return product + self.weights[f"{name}.bias"] if f"{name}.bias" in self.weights else product

    def normed(self, name: str, x: np.ndarray) -> np.ndarray:
        size = np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + np.float32(self.model.epsilon))
        return x / size * self.weights[f"{name}.weight"]

    def _attended(self, x: np.ndarray) -> np.ndarray:
        queries, keys, values = (self._heads(part, x) for part in "qkv")
        scores = queries @ keys.transpose(0, 2, 1) * np.float32(queries.shape[-1] ** -0.5)
        scores += np.triu(np.full(scores.shape[1:], -np.inf, np.float32), 1)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = shares @ values / shares.sum(axis=-1, keepdims=True)
        return mixed.transpose(1, 0, 2).reshape(len(x), -1)

    def _heads(self, part: str, x: np.ndarray) -> np.ndarray:
        """The queries, keys or values, by head and then by position. Several heads may share their keys and values."""
        heads = self.linear(f"self_attn.{part}_proj", x).reshape(len(x), -1, 2 * len(self.model.frequencies))
        if f"self_attn.{part}_norm.weight" in self.weights:
            heads = self.normed(f"self_attn.{part}_norm", heads)
        heads = heads.transpose(1, 0, 2) if part == "v" else self._turned(heads.transpose(1, 0, 2))
        if self.rounding:  # a cache may be in 16 bits
            heads = heads.astype(np.float16).astype(np.float32)
        return heads.repeat(self.model.heads // len(heads), axis=0)

    def _turned(self, heads: np.ndarray) -> np.ndarray:
        angles = np.outer(np.arange(heads.shape[1]), self.model.frequencies)
        cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
        first, second = np.split(heads, 2, axis=-1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def rotary_frequencies(base: float, head_size: int) -> np.ndarray:
    return base ** -(np.arange(0, head_size, 2) / head_size)
