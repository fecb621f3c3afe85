"""What Ultralytics' exporter records of a model. It is the same in every format, and each keeps it in its own place."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from armbench.formats.description import Description
from armbench.pipeline.preprocessing import Preprocessing
from armbench.support.yaml_files import read_yaml

BESIDE = "metadata.yaml"
IN_ARCHIVE = ("metadata.json", "temp_meta.txt")
ORIENTED = "obb"
TASKS = {
    "classify": "classify",
    "detect": "detect:yolo",
    "segment": "segment:yolo",
    "semantic": "segment",
    "pose": "pose:yolo",
    "obb": ORIENTED,
}
MAX_LENGTH = 2_000_000


def described(metadata: object) -> Description | None:
    """From a mapping or its text. None if it is not Ultralytics'."""
    metadata = _value(metadata)
    if not isinstance(metadata, Mapping) or metadata.get("author") != "Ultralytics":
        return None
    task = TASKS.get(str(metadata.get("task")), "fidelity")
    head = str(metadata.get("head") or metadata.get("description"))  # older releases name only the model
    if task == "detect:yolo" and re.search("rt-?detr", head, re.IGNORECASE):
        task = "detect:rtdetr"
    size, channels = _pair(metadata.get("imgsz")), _value(metadata.get("channels"))
    return Description(
        Preprocessing(scale=1 / 255, resize="crop" if task == "classify" else "letterbox"),
        (channels if isinstance(channels, int) and channels > 0 else 3, *size) if size else (),
        task,
        _classes(_value(metadata.get("names"))),
        keypoints=_pair(metadata.get("kpt_shape")),
    )


def beside(model: Path) -> Description | None:
    path = model.with_name(BESIDE)
    return described(read_yaml(path)) if path.is_file() else None


def _value(stored: object) -> Any:
    """Text is JSON or a Python literal. The model runs as well without it, so what cannot be read is no error."""
    if not isinstance(stored, str):
        return stored
    for parse in (json.loads, ast.literal_eval) if len(stored) <= MAX_LENGTH else ():
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return parse(stored)
    return None


def _pair(stored: object) -> tuple[int, int] | None:
    match _value(stored):
        case [first, second] if all(re.fullmatch("[1-9][0-9]{0,5}", str(n)) for n in (first, second)):
            return int(first), int(second)
    return None


def _classes(names: object) -> tuple[str, ...]:
    by_number = {str(number): name for number, name in names.items()} if isinstance(names, Mapping) else {}
    numbers = [str(number) for number in range(len(by_number))]
    if by_number.keys() != set(numbers):
        return ()
    return tuple(" ".join(str(by_number[number]).split()) or number for number in numbers)
