"""A user's own task: a .py file of plain functions, each of which is optional. docs/quality.md describes them."""

from __future__ import annotations

import array
import hashlib
import numbers
import pickle
import runpy
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from armbench.datasets.boxes import BoxDataset
from armbench.datasets.dataset import Dataset
from armbench.datasets.masks import MaskDataset
from armbench.graph.model import Model
from armbench.graph.reference import Arrays
from armbench.loading.user_code import running_user_code
from armbench.pipeline.pictures import Size
from armbench.pipeline.preprocessing import Preprocessing
from armbench.results.quantities import Quantity
from armbench.results.record import Accuracy, Notice
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.files import file_hash
from armbench.support.stopwatch import Stopwatch
from armbench.tasks.fidelity import is_fidelity
from armbench.tasks.intervals import Draws, Values, accuracy_of
from armbench.tasks.segment.scoring import MOST_CLASSES
from armbench.tasks.task import Labelling, Ratio, Scorer
from armbench.tasks.unknown import Unknown

if TYPE_CHECKING:
    from PIL import Image

FUNCTIONS = ("preprocess", "decode", "agreement", "truth", "score", "summarise")
_RUNNING = threading.RLock()  # users' code is run with the process's path and output changed


class Script:
    def __init__(self, path: Path) -> None:
        self.path, self.hash = path, file_hash(path)
        with self.running():
            found = runpy.run_path(str(path))
            self.functions: dict[str, Callable[..., Any]] = {name: found[name] for name in FUNCTIONS if name in found}
            if not self.functions:
                raise UsageError(f"it has none of a task's functions: {', '.join(FUNCTIONS)}")

    @contextmanager
    def running(self) -> Iterator[None]:
        with _RUNNING, running_user_code(self.path):
            yield

    @property
    def preprocessing(self) -> Preprocessing | None:
        return Preprocessing(fitter=self._fitted) if "preprocess" in self.functions else None

    def _fitted(self, picture: Image.Image, size: Size) -> np.ndarray:
        shape = (size[1], size[0], len(picture.getbands()))
        with self.running():
            values = np.asarray(self.functions["preprocess"](picture, *size))
            if np.atleast_3d(values).shape != shape or values.dtype.kind not in "biuf":
                problem = f"preprocess() gave {values.dtype} of shape {values.shape}"
                raise UsageError(f"{problem}, and the model needs numbers of (height, width, channels) = {shape}")
            if not np.isfinite(values).all():
                raise UsageError("preprocess() gave NaN or infinite values")
        return values


class Own(Unknown):
    """What the file leaves out is done as for a model whose task is not known."""

    def __init__(self, model: Model, script: Script) -> None:
        super().__init__(model)
        self.name, self.source_hash, self.preprocessing = script.path.name, script.hash, script.preprocessing
        self.script, self._functions = script, script.functions
        self._only_prepares = self._functions.keys() <= {"preprocess"}
        self._truth_hashes: dict[tuple[Path, int], str] = {}

    def decode(self, outputs: Arrays) -> Any:
        """It gets copies, since it may change them."""
        if self._only_prepares:
            return super().decode(outputs)
        with self.script.running():
            return self._functions.get("decode", dict)({name: x.copy() for name, x in outputs.items()})

    def agreement(self, expected: Any, actual: Any) -> Ratio:
        if self._only_prepares:
            return super().agreement(expected, actual)
        if "agreement" not in self._functions:
            return 0, 0
        with self.script.running():
            share = self._functions["agreement"](expected, actual)
            if share is not None and not (_is_number(share) and 0 <= share <= 1):
                raise UsageError(f"agreement() must give a number from 0 to 1, or None, not {share!r:.80}")
        return (0, 0) if share is None else (float(share), 1)

    def likeness(self, expected: Any, actual: Any) -> Ratio:
        return super().likeness(expected, actual) if self._only_prepares else self.agreement(expected, actual)

    def drift(self, expected: Any, actual: Any) -> Ratio | None:
        return super().drift(expected, actual) if self._only_prepares else None

    def has_truth_in(self, dataset: Dataset) -> bool:
        if "score" not in self._functions:
            return super().has_truth_in(dataset)
        return "truth" in self._functions or dataset.is_labelled

    def can_score(self, metric: str) -> bool:
        return "score" in self._functions or super().can_score(metric)

    def truth(self, dataset: Dataset, index: int, offset: int = 0) -> Any:
        if "truth" in self._functions:
            sample = dataset.file_of(index) or index
            with self.script.running():
                return self._functions["truth"](sample)
        if isinstance(dataset, BoxDataset):
            return dataset.truth(index)
        if isinstance(dataset, MaskDataset):
            return dataset.mask(index, MOST_CLASSES)
        assert dataset.labels is not None
        return int(dataset.labels[index]) + offset

    def truth_hash(self, dataset: Dataset, chosen: np.ndarray) -> str | None:
        key = dataset.path, len(chosen)
        if "truth" in self._functions and key not in self._truth_hashes:
            digest = hashlib.sha256()
            with progress.task(f"Reading the truths of {self.name}", len(chosen)) as update:
                for done, index in enumerate(chosen.tolist()):
                    truth = self.truth(dataset, index)
                    with self.script.running():
                        digest.update(pickle.dumps(truth, protocol=4))
                    update(done)
            self._truth_hashes[key] = digest.hexdigest()
        return self._truth_hashes.get(key)

    def scorer(self, dataset: Dataset, chosen: np.ndarray, labelling: Labelling) -> Scorer:
        if "score" not in self._functions:
            return super().scorer(dataset, chosen, labelling)
        return _Scorer(self, dataset, chosen, labelling.offset or 0)


class _Scorer:
    def __init__(self, task: Own, dataset: Dataset, chosen: np.ndarray, offset: int) -> None:
        self._task, self._dataset, self._chosen, self._offset = task, dataset, chosen, offset
        self._functions, self._count = task.script.functions, 0
        self._scores: dict[str, array.array[float]] = defaultdict(lambda: array.array("d"))
        self.notices: list[Notice] = []

    def add(self, outputs: Arrays, count: int, decoding: Stopwatch) -> None:
        for one in self._task.each_sample(outputs, count):
            index = int(self._chosen[self._count])
            with decoding.timing():
                decoded = self._task.decode(one)
            for name, value in self._score(decoded, index).items():
                self._scores[name].append(value)
            self._count += 1

    def _score(self, decoded: Any, index: int) -> dict[str, float]:
        truth, sample = self._task.truth(self._dataset, index, self._offset), self._dataset.origin(index)
        with self._task.script.running():
            scores = _checked("score", self._functions["score"](decoded, truth))
            if self._count and scores.keys() != self._scores.keys():
                raise UsageError(f"score() gave other names for {sample} than for the samples before it")
            if not np.isfinite([*scores.values()]).all():
                raise UsageError(f"score() gave {scores} for {sample}, and each must be finite")
        return scores

    def accuracy(self) -> Accuracy:
        draws = Draws(self._count)
        drawn = draws.sums(np.ones(self._count))
        means = {name: draws.sums(np.array(scores)) / drawn for name, scores in self._scores.items()}
        if "summarise" in self._functions:
            return accuracy_of(self._count, self._summarised(means), Quantity)
        return accuracy_of(self._count, means, lambda name: Quantity(name, counts=set(self._scores[name]) <= {0, 1}))

    def objection(self, accuracy: Accuracy) -> str | None:
        return None

    def _summarised(self, means: Values) -> Values:
        each_draw = (dict(zip(means, row, strict=True)) for row in zip(*means.values(), strict=True))
        with self._task.script.running(), np.errstate(all="ignore"):
            rows = [_checked("summarise", self._functions["summarise"](one)) for one in each_draw]
        return {name: np.array([row.get(name, np.nan) for row in rows]) for name in rows[0]}


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | np.bool_)


def _checked(function: str, scores: object) -> dict[str, float]:
    named = isinstance(scores, Mapping) and all(isinstance(name, str) and _is_number(x) for name, x in scores.items())
    if not (isinstance(scores, Mapping) and scores and named):
        raise UsageError(f"{function}() must give a dict from names to numbers, not {scores!r:.80}")
    if taken := [name for name in scores if is_fidelity(name)]:
        raise UsageError(f"{function}() gives '{taken[0]}', which is the name of a metric of fidelity")
    return {name: float(value) for name, value in scores.items()}
