"""How close a model's answers are to those of its float original. It needs no labels."""

from __future__ import annotations

import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from types import MappingProxyType

import numpy as np

from armbench.graph.outputs import Output
from armbench.graph.reference import Arrays
from armbench.graph.units import GAP, hidden_part
from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy, Notice
from armbench.results.warnings import warning
from armbench.tasks.intervals import Draws, accuracy_of, wilson_interval
from armbench.tasks.task import BACKGROUND_SCORE, Ratio, Task

MAX_SNR_DB = 150.0  # stands for no difference at all: it is beyond what f32 resolves
LEAST_AGREEMENT = 0.9  # of many boxes or pixels, a few always hover about a threshold
METRICS = MappingProxyType(
    {
        "agreement": Quantity("agreement", "{:.2%}", (0, 1)),
        "cosine": Quantity("cosine", "{:.5f}", (-1, 1)),
        "snr_db": Quantity("SNR", "{:.1f} dB", (-MAX_SNR_DB, MAX_SNR_DB)),
    }
)


def is_fidelity(metric: str) -> bool:
    """One output's has the name `cosine:OUTPUT`."""
    return metric.partition(":")[0] in METRICS


class Answer:
    """One sample's outputs. They are decoded once, however often they are compared."""

    def __init__(self, task: Task, outputs: Arrays) -> None:
        self.task, self.outputs, self.decoded = task, outputs, task.decode(outputs)


def answers(task: Task, batches: Iterable[Arrays], count: int | None = None) -> list[Answer]:
    """One for each sample, or for the first `count` of each batch."""
    return [Answer(task, one) for outputs in batches for one in task.each_sample(outputs, count)]


def fidelity(expected: Iterable[Answer], actual: Iterable[Answer]) -> dict[str, float]:
    """The metrics alone. There is no `agreement` where the task found nothing to agree on."""
    tally = Fidelity()
    tally.add(expected, actual)
    return tally.metrics()


def agree(task: Task, expected: Arrays, actual: Arrays) -> bool:
    """Whether two answers to one batch mean the same, as far as the task can tell."""
    pairs = zip(answers(task, [expected]), answers(task, [actual]), strict=True)
    same, found = np.sum([task.likeness(a.decoded, b.decoded) for a, b in pairs], axis=0)
    return bool(same >= LEAST_AGREEMENT * found)


def drift(expected: Iterable[Answer], actual: Iterable[Answer]) -> float:
    tally = Drift()
    tally.add(expected, actual)
    return tally.value


class Drift:
    """How far the decoded answers moved: 0 for not at all, and 1 for all lost.

    It is a smooth relative square, so the drifts that separate small causes bring nearly add up. Where the task cannot
    say, it is that of the worst output, whatever that one's size and units.
    """

    def __init__(self) -> None:
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))

    def add(self, expected: Iterable[Answer], actual: Iterable[Answer]) -> None:
        for wanted, got in zip(expected, actual, strict=True):
            decoded = wanted.task.drift(wanted.decoded, got.decoded)
            for part, ratio in [("", decoded)] if decoded else _raw_drifts(wanted, got.outputs):
                self._sums[part] += ratio

    @property
    def value(self) -> float:
        ratios = [moved / whole if whole else float(moved > 0) for moved, whole in self._sums.values()]
        return float(np.nan_to_num(ratios, nan=1).clip(0, 1).max(initial=0))


class Fidelity:
    """Keeps a few sums for each sample."""

    def __init__(self) -> None:
        self._agreement = array.array("d")
        self._products: dict[str, array.array[float]] = defaultdict(lambda: array.array("d"))
        self._unusable: set[str] = set()

    def add(self, expected: Iterable[Answer], actual: Iterable[Answer]) -> None:
        for wanted, got in zip(expected, actual, strict=True):
            self._agreement.extend(wanted.task.agreement(wanted.decoded, got.decoded))
            for name, values in wanted.outputs.items():
                a, b, usable = _comparable(values, got.outputs.get(name))
                error = a - b
                self._products[name].extend((_dot(a, a), _dot(b, b), _dot(a, b), _dot(error, error)))
                if not usable:
                    self._unusable.add(name)

    @property
    def notices(self) -> Iterator[Notice]:
        for name in sorted(self._unusable):
            message = f"On some samples '{name}' had NaNs, or another size than the reference's. It counted as zeros."
            yield warning("unusable-output", message)

    def metrics(self) -> dict[str, float]:
        values = self._values(lambda column: column.sum(keepdims=True))
        return {name: float(value) for name, (value,) in values.items() if np.isfinite(value)}

    def accuracy(self) -> Accuracy:
        same, found = np.reshape(self._agreement, (-1, 2)).T
        values = self._values(Draws(len(same)).sums)
        accuracy = accuracy_of(len(same), values, lambda name: METRICS[name.partition(":")[0]])
        if "agreement" in accuracy.ci95 and np.array_equal(same, same.round()):
            # Draws cannot show a disagreement that the samples happen to lack. A match is counted once for each model.
            trials = max(int(np.count_nonzero(found)), int(found.sum()) // 2)
            bounds = (
                *accuracy.ci95["agreement"],
                *wilson_interval(round(accuracy.metrics["agreement"] * trials), trials),
            )
            accuracy.ci95["agreement"] = min(bounds), max(bounds)
        return accuracy

    def _values(self, total: Callable[[np.ndarray], np.ndarray]) -> dict[str, np.ndarray]:
        """A model's cosine and SNR are those of its worst output."""
        same, found = map(total, np.reshape(self._agreement, (-1, 2)).T)
        cosines, ratios = {}, {}
        with np.errstate(all="ignore"):
            for name, products in self._products.items():
                signal, other, shared, noise = map(total, np.reshape(products, (-1, 4)).T)
                cosines[name] = np.where(noise, np.nan_to_num(shared / np.sqrt(signal * other)).clip(-1, 1), 1)
                ratios[name] = np.where(noise, 10 * np.log10(signal / noise), np.inf).clip(-MAX_SNR_DB, MAX_SNR_DB)
            values = {"agreement": same / found}
        values |= {"cosine": np.min([*cosines.values()], 0), "snr_db": np.min([*ratios.values()], 0)}
        for name in cosines if len(cosines) > 1 else ():
            values |= {f"cosine:{name}": cosines[name], f"snr_db:{name}": ratios[name]}
        return values


def _comparable(expected: np.ndarray, actual: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, bool]:
    """Both as flat floats, where `expected` is finite. An `actual` that is of no use counts as all zeros."""
    a = expected.astype(float).ravel()
    b = actual.astype(float).ravel() if actual is not None and actual.size == a.size else None
    if not (finite := np.isfinite(a)).all():
        a, b = a[finite], None if b is None else b[finite]
    return (a, b, True) if b is not None and np.isfinite(b).all() else (a, np.zeros_like(a), False)


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    """Not by BLAS, whose threads would spin beside the worker's."""
    return float(np.einsum("i,i->", a, b))


def _raw_drifts(expected: Answer, actual: Arrays) -> Iterator[tuple[str, Ratio]]:
    """Scores that share a tensor with boxes count by themselves. Small channels of any other kind matter little."""
    for name, values in expected.outputs.items():
        a, b, _ = _comparable(values, actual.get(name))
        output, quiet = expected.task.model.outputs.get(name, Output()), BACKGROUND_SCORE**2
        yield name, (_dot(a - b, a - b), max(_dot(a, a), quiet * (output.kind == "scores")))
        has_units = output.scored is not None or np.abs(a).max(initial=0) > GAP
        if has_units and a.size == values.size and (part := hidden_part(values, output)) is not None:
            a, b = a[part.ravel()], b[part.ravel()]
            yield f"{name}'s hidden part", (_dot(a - b, a - b), max(_dot(a, a), quiet))
