"""What Ultralytics' exporter records in a model's metadata: its task, its classes' names, and so its preprocessing."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from armbench.graph.model import Model
from armbench.support import cache
from armbench.support.files import text_hash
from armbench.support.images import Preprocessing

PREPROCESSING = Preprocessing(scale=1 / 255)  # RGB from 0 to 1, for every task
TASKS = {"detect": "detect:yolo", "classify": "classify"}  # the rest, such as pose, have no decoder here
MAX_NAMES_LENGTH = 2_000_000


def with_ultralytics_metadata(model: Model, metadata: Mapping[str, str], is_whole: bool) -> Model:
    """Any other model comes back as it is. The task and the classes say nothing of one that was cut short."""
    name, spec = model.first_input
    if metadata.get("author") != "Ultralytics" or len(spec.shape) != 4 or not spec.dtype.startswith("float"):
        return model
    model = replace(model, inputs={**model.inputs, name: replace(spec, preprocessing=PREPROCESSING)})
    if not is_whole:
        return model
    task, classes = TASKS.get(metadata.get("task", ""), "fidelity"), _classes(metadata.get("names", ""))
    labels = _labels_file(classes) if classes and task == "classify" else None
    return replace(model, hints=replace(model.hints, task=task, classes=classes, labels=labels))


def _classes(text: str) -> tuple[str, ...]:
    """From a Python dict's repr. The model runs as well without them, so names that cannot be read are no error."""
    try:
        names = ast.literal_eval(text) if len(text) <= MAX_NAMES_LENGTH else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return ()
    if not isinstance(names, dict) or names.keys() != set(range(len(names))):
        return ()
    return tuple(" ".join(str(names[number]).split()) or str(number) for number in range(len(names)))


def _labels_file(classes: tuple[str, ...]) -> str:
    def write(folder: Path) -> list[Path]:
        (folder / "labels.txt").write_text("\n".join(classes), encoding="utf-8", errors="replace")
        return [folder / "labels.txt"]

    (path,) = cache.cached(text_hash("labels", classes), write)
    return str(path)
