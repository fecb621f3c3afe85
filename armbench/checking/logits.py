"""The check of a language model: its logits against a reference's on the same weights, and those weights themselves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from armbench.formats.artifact import own_file
from armbench.formats.language_files import HUB_FORMAT
from armbench.graph.model import Model
from armbench.language.facts import bits_of
from armbench.language.sketch import sketch_of
from armbench.language.transformer import EMBEDDING, HEAD, Reading, Rounding, Transformer
from armbench.support import cache, progress
from armbench.support.files import text_hash
from armbench.worker.language.comparing import compare
from armbench.worker.messages import Sketch

SLACK = 8  # times the divergence that simulated rounding causes. It goes as the square of the error
LEAST_TOLERANCE = 1e-6
_STEPS_OFF = 3  # of a type's steps, by which a weight may lie from the original: a search for scales clips some


@dataclass(frozen=True)
class Reference:
    """Runs the weights of `model`: with armbench's own `transformer` if there is one, or else with transformers.

    `key` stands for all that decides its answers.
    """

    model: Model
    transformer: Transformer | None
    key: str

    @classmethod
    def of(cls, model: Model) -> Reference:
        assert model.language and model.file
        return cls(model, model.language.transformer(), own_file(model.file).hash)

    @classmethod
    def for_artifact(cls, source: Model, given: Model, digest: str) -> Reference:
        """The artifact's weights in the source's shape, so that a converter's mistake in that shows.

        Where those cannot be read, it has the source's own.
        """
        own = cls.of(source)
        made = given.language.transformer() if own.transformer and given.language and given is not source else None
        if not (own.transformer and made):
            return own
        return cls(given, replace(own.transformer, weight=made.weight), text_hash(own.key, digest))

    @property
    def name(self) -> str:
        return "NumPy" if self.transformer else "transformers"

    def doubt(self, given: Model) -> str | None:
        """Why a sound runtime might differ from it, on the model that it was `given`."""
        assert self.model.file and given.language
        if not self.transformer and self.model.file.format != HUB_FORMAT:
            return "that misreads some GGUF files"
        is_rounded = min(map(bits_of, given.language.weight_types)) < 16
        return "that has the float model's weights" if is_rounded and self.model is not given else None

    def sketches(self, texts: Sequence[Sequence[int]]) -> list[Sketch]:
        """Of each text's tokens but the last."""
        readings = [Reading(tokens[:-1]) for tokens in texts]

        def make(folder: Path) -> list[Path]:
            return [_saved(folder / f"{n}.npz", sketch_of(one)) for n, one in enumerate(self._logits(readings))]

        return [_loaded(path)[0] for path in cache.cached(text_hash(self.key, readings, cache.code_hash()), make)]

    def expectation(self, tokens: Sequence[int], rounding: Rounding) -> tuple[Sketch, float]:
        """What a runtime should give, and the divergence from that which its rounding may cause."""
        readings = [Reading(tokens[:-1]), Reading(tokens[:-1], rounding)]

        def make(folder: Path) -> list[Path]:
            exact, rounded = self._logits(readings)
            sketch = sketch_of(exact)
            return [_saved(folder / "0.npz", sketch, typical(compare(rounded, tokens[1:], sketch)["kl"]))]

        (path,) = _held = cache.cached(text_hash(self.key, readings, cache.code_hash()), make)
        sketch, usual = _loaded(path)
        return sketch, max(SLACK * usual, LEAST_TOLERANCE)

    def _logits(self, readings: Sequence[Reading]) -> Iterator[np.ndarray]:
        if self.transformer:
            return self.transformer.logits(readings)
        from armbench.checking import by_transformers

        return by_transformers.logits(self.model, readings)


def typical(divergences: np.ndarray) -> float:
    """Their mean is ruled by a few tokens at which the model is torn, so that of their roots is taken."""
    return float(np.mean(np.sqrt(divergences)) ** 2)


def damaged_weight(source: Reference, made: Reference) -> str | None:
    """The first that is further from the original than its type can explain. Logits would miss a few such."""
    assert made.model.language
    original, converted = source.transformer, made.transformer
    if not (original and converted) or source.key == made.key:
        return None
    bits = min(8, *map(bits_of, made.model.language.weight_types))

    def find() -> str:
        with progress.task("Comparing the weights", len(original.names())) as update:
            for done, name in enumerate(original.names()):
                if not _are_alike(_weight(original, name), _weight(converted, name), _STEPS_OFF / 2 ** (bits - 1)):
                    return name
                update(done)
        return ""

    return cache.cached_value(text_hash("weights", made.key, cache.code_hash()), str, find) or None


def _weight(model: Transformer, name: str) -> np.ndarray | None:
    values = model.weight(name)
    return model.weight(EMBEDDING) if values is None and name == HEAD else values


def _are_alike(original: np.ndarray | None, converted: np.ndarray | None, share: float) -> bool:
    """`share` is of each row's largest value. A converter may leave out a bias of zeros."""
    if original is None or converted is None:
        return converted is None and (original is None or not original.any())
    if original.shape != converted.shape:
        return False
    with np.errstate(all="ignore"):
        return bool((np.abs(converted - original).max(axis=-1) <= share * np.abs(original).max(axis=-1) + 1e-4).all())


def _saved(path: Path, sketch: Sketch, usual: float = 0) -> Path:
    np.savez(path, usual=usual, **vars(sketch))
    return path


def _loaded(path: Path) -> tuple[Sketch, float]:
    with np.load(path) as arrays:
        sketch = Sketch(int(arrays["likeliest"]), arrays["words"], arrays["log_chances"], arrays["log_rests"])
        return sketch, float(arrays["usual"])
