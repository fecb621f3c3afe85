"""Exports whose labels armbench cannot read. Each is refused, since it would pass for pictures without any."""

from __future__ import annotations

import re
from pathlib import Path

from armbench.support.errors import UsageError
from armbench.support.files import reading

_HEAD = 1 << 16
_FOLDERS = ("", "Annotations", "annotations", "labels", "images")
_FORMATS = (  # a pattern for the file's name, one for its start, and what it is
    ("*.xml", rb"<annotations>", "CVAT's XML"),
    ("*.xml", rb"<annotation[ >]", "Pascal VOC's XML"),
    ("*.json", rb'^[^{]*\[\s*\{.*"(completed_by|annotator|annotation_id|from_name)"', "Label Studio's own JSON"),
    ("*.json", rb'^[^{]*\[\s*\{.*"coordinates"', "Create ML's JSON"),
    ("*.json", rb'"shapes"\s*:.*"shape_type"', "LabelMe's JSON"),
    ("*.json", rb'"categories"\s*:\s*\{\s*"label"', "Datumaro's JSON"),
    ("_annotations.csv", rb"", "a table of boxes"),
    ("_annotations.txt", rb"", "a list of boxes"),
    ("_classes.csv", rb"^\W*filename", "a table with a column for each class"),
    ("*.tfrecord", rb"", "TensorFlow's records"),
)


def refuse_unreadable(path: Path) -> None:
    """In a folder, the first file of each kind stands for the rest."""
    for pattern, start, name in _FORMATS:
        for file in _firsts(path, pattern) if path.is_dir() else [path] * path.match(pattern):
            with reading(file), open(file, "rb") as stream:
                if re.search(start, stream.read(_HEAD), re.DOTALL):
                    remedy = "Export the set as COCO, as YOLO, as PNG masks or with a folder for each class"
                    raise UsageError(f"{file} holds labels as {name}, which armbench does not read", remedy)


def _firsts(folder: Path, pattern: str) -> list[Path]:
    found = ([path for path in (folder / inner).glob(pattern) if not path.name.startswith(".")] for inner in _FOLDERS)
    return [min(paths) for paths in found if paths and min(paths).is_file()]
