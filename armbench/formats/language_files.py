"""What the formats of language models share: the Model that each is opened as, and the tools that convert them."""

from __future__ import annotations

import numpy as np

from armbench.formats.converter import Converter
from armbench.graph.model import INPUT_SEED, Hints, InputSpec, Model, ModelFile
from armbench.language.facts import Language

HUB_FORMAT = "safetensors"
READING, CONVERTING = (
    "gguf huggingface-hub jinja2 ml-dtypes safetensors tokenizers",
    "torch transformers accelerate onnx-ir sentencepiece",
)
CONVERTING_S = 3600
FIRST_TOKENS = 8  # that a process is given before its first step
# With no hub and an empty cache, no code that a model names can be found, even by a tool that would trust it.
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HOME": "hub",
    "HF_HUB_CACHE": "hub",
    "HF_MODULES_CACHE": "hub",
}
TORCH, TRANSFORMERS = (
    Converter(name, (name,), f"pip install {CONVERTING}", switches=OFFLINE) for name in ("torch", "transformers")
)


def language_model(name: str, file: ModelFile, language: Language, hints: Hints | None = None) -> Model:
    def any_tokens(spec: InputSpec) -> np.ndarray:
        return np.random.default_rng(INPUT_SEED).integers(language.vocabulary_size, size=spec.shape, dtype=np.int32)

    inputs = {"tokens": InputSpec((FIRST_TOKENS,), "int32", default=any_tokens)}
    return Model(name, inputs, None, file, "it is a language model", hints or Hints(), language=language)
