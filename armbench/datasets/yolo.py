"""YOLO's datasets: a text file of boxes for each picture, and perhaps a data.yaml that names folders and classes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from armbench.datasets.boxes import SHARES, Annotated, BoxDataset, Category, as_rows
from armbench.datasets.pictures import pictures_under
from armbench.support.errors import UsageError
from armbench.support.files import read_text
from armbench.support.labels import read_labels
from armbench.support.yaml_files import read_yaml

SUFFIXES = (".yaml", ".yml")
USUAL_NAMES = ("data.yaml", "data.yml", "dataset.yaml")
NAME_FILES = ("classes.txt", "obj.names")
SPLITS = ("val", "valid", "validation", "test")
MAX_CLASSES = 100_000
LEAST_SHARE, MOST_SHARE = -0.1, 1.1  # tools let a box overhang a little

Names = dict[int, str | None]


def description_in(folder: Path) -> Path | None:
    return next((folder / name for name in USUAL_NAMES if (folder / name).is_file()), None)


def open_folder(folder: Path) -> BoxDataset | None:
    """None unless its pictures have files of boxes. Of a set in parts, it is the part for validation."""
    parts = [inner for split in SPLITS for inner in (f"images/{split}", f"{split}/images")]
    chosen = next((folder / part for part in (*parts, "images") if (folder / part).is_dir()), folder)
    has_labels_folder = _labels_path(chosen).is_dir() and _labels_path(chosen) != chosen.absolute()
    if not (has_labels_folder or next(chosen.glob("*.txt"), None)):
        return None
    pictures = pictures_under(chosen).pictures
    if not any(map(_boxes_file, pictures)):
        return None
    places = [place / name for place in (folder, _labels_path(chosen)) for name in NAME_FILES]
    file = next((place for place in places if place.is_file()), None)
    return _dataset(folder, pictures, dict(enumerate(read_labels(file))) if file else None)


def open_description(path: Path) -> BoxDataset:
    document = read_yaml(path)
    split = next((key for key in (*SPLITS, "train") if isinstance(document, dict) and _given(document.get(key))), None)
    if not split:
        raise UsageError(f"{path} names no pictures: it needs a line such as 'val: images/val'")
    if "kpt_shape" in document:
        raise UsageError(f"{path} is a set of poses, and armbench scores only boxes")
    entries = document[split] if isinstance(document[split], list) else [document[split]]
    pictures = [picture for entry in entries for picture in _pictures(_place(path, document.get("path"), entry))]
    if pictures and not any(map(_boxes_file, pictures)):
        wanted = _labels_path(Path(pictures[0])).with_suffix(".txt")
        raise UsageError(f"no picture of {path} has a file of boxes, such as {wanted}")
    return _dataset(path, pictures, _names(path, document))


def _given(value: object) -> bool:
    return bool(value) and value not in ("null", "~")


def _place(path: Path, root: object, entry: object) -> Path:
    """A description often holds the root of another machine, and Roboflow's starts with a '../' too many."""
    if not isinstance(entry, str):
        raise UsageError(f"{path}: a part of the set must be a folder, a list of pictures, or a list of those")
    here, inner = path.parent, entry.replace("\\", "/")
    roots = [here / root, Path(root), here] if isinstance(root, str) and _given(root) else [here]
    places = [*(base / inner for base in roots), here / inner.removeprefix("../")]
    if found := next((place for place in places if os.path.exists(place)), None):
        return found
    raise UsageError(f"{path} names '{entry}', but there is no {places[0]}")


def _pictures(place: Path) -> Iterator[str]:
    if place.is_dir():
        yield from pictures_under(place).pictures
        return
    for line in filter(None, map(str.strip, read_text(place).replace("\\", "/").splitlines())):
        beside = place.parent / line
        yield line if os.path.isfile(line) and not os.path.isfile(beside) else str(beside)


def _names(path: Path, document: dict[str, Any]) -> Names | None:
    names, count = document.get("names", ""), str(document.get("nc", ""))
    if not _given(names):
        return dict.fromkeys(range(int(count))) if _is_class(count) else None
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if isinstance(names, str) or not all(_is_class(str(number)) and isinstance(name, str) for number, name in pairs):
        raise UsageError(f"{path}: 'names' must be a list of the classes' names, or lines such as '0: person'")
    return {int(number): name for number, name in pairs}


def _is_class(text: str) -> bool:
    return text.isdecimal() and len(text) < 10 and int(text) < MAX_CLASSES


def _dataset(path: Path, pictures: Sequence[str], names: Names | None) -> BoxDataset:
    annotated = [Annotated(one, SHARES, as_rows(list(_objects(_boxes_file(one), names)))) for one in pictures]
    if names is None:
        names = dict.fromkeys(
            range(int(max(one.rows[:, 0].max(initial=0) for one in annotated)) + 1 if pictures else 0)
        )
    return BoxDataset(path, annotated, [Category(*pair) for pair in names.items()], ids_are_classes=True)


def _labels_path(path: Path) -> Path:
    """With `labels` for the last folder called `images`."""
    parts = list(path.absolute().parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def _boxes_file(picture: str) -> Path | None:
    """A picture that has none shows only background."""
    places = (place.with_suffix(".txt") for place in (_labels_path(Path(picture)), Path(picture)))
    return next((place for place in places if os.path.isfile(place)), None)


def _objects(file: Path | None, names: Names | None) -> Iterator[tuple[float, ...]]:
    """A line is a class, and then a centre and a size, or the corners of an outline."""
    for number, line in enumerate(read_text(file).splitlines() if file else (), 1):
        if not line.strip():
            continue
        where = f"{file}, line {number}"
        try:
            label, *shares = map(float, line.split())
        except ValueError:
            shares = []
        if len(shares) < 4 or len(shares) % 2:
            raise UsageError(f"{where}: expected a class, a centre and a size, but found {line.strip()[:80]!r}")
        if not (label.is_integer() and 0 <= label < MAX_CLASSES):
            raise UsageError(f"{where}: the label {label:g} is not a class number from 0")
        if names is not None and label not in names:
            raise UsageError(f"{where}: the class {label:g} is not among the set's {len(names)} classes")
        is_box = len(shares) == 4
        if not all(LEAST_SHARE <= share <= MOST_SHARE for share in shares) or (is_box and min(shares[2:]) < 0):
            raise UsageError(
                f"{where}: a box is in shares of the picture, from 0 to 1, but found {line.strip()[:80]!r}"
            )
        if is_box:
            x, y, width, height = shares
            yield label, x - width / 2, y - height / 2, x + width / 2, y + height / 2, False
        else:
            yield label, min(shares[::2]), min(shares[1::2]), max(shares[::2]), max(shares[1::2]), False
