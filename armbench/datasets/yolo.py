"""YOLO's datasets: a text file of objects for each picture, and perhaps a data.yaml that names folders and classes."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from armbench.datasets.boxes import SHARES, Annotated, BoxDataset, Category, Census, Object
from armbench.datasets.layouts import beside, files_in, is_validation, located, parts_among, scored_part, upwards
from armbench.datasets.outlines import box_around
from armbench.datasets.pictures import Found, pictures_under
from armbench.support.errors import UsageError
from armbench.support.files import read_text
from armbench.support.labels import read_labels
from armbench.support.yaml_files import read_yaml

SUFFIXES = (".yaml", ".yml", ".data")
USUAL_NAMES = ("data.yaml", "data.yml", "dataset.yaml", "obj.data")
NAME_FILES = ("classes.txt", "obj.names", "_darknet.labels")
MAX_CLASSES = 100_000
LEAST_SHARE, MOST_SHARE = -0.1, 1.1  # tools let a box overhang a little
LINES_THAT_SHOW_POSES = 200
_POSE_REMEDY = "For poses, data.yaml needs a line such as 'kpt_shape: [17, 3]': the keypoints, and the values of each"

Names = dict[int, str | None]


class _Terms(NamedTuple):
    """What the lines mean. `pose` is the number of keypoints, and that of the values of each."""

    names: Names | None
    pose: tuple[int, int] | None = None
    sigmas: Sequence[float] = ()
    described: bool = False


def description_in(folder: Path) -> Path | None:
    return next((folder / name for name in USUAL_NAMES if (folder / name).is_file()), None)


def open_folder(folder: Path) -> BoxDataset | None:
    """None unless its pictures have files of objects. Of a set in parts, it is the part for validation."""
    chosen = scored_part(folder / "images" if (folder / "images").is_dir() else folder)
    labels = beside(chosen, ["images"], "labels") or chosen
    if not ((labels != chosen and labels.is_dir()) or next(chosen.glob("*.txt"), None)):
        return None
    found = pictures_under(chosen)
    if not any(map(_objects_file, found.pictures)):
        if not found.pictures and next(labels.glob("*.txt"), None) and labels != chosen:
            raise UsageError(f"{labels} holds labels, but {chosen} has no pictures", "Copy the pictures there")
        return None
    path, tops = folder if chosen in (folder, folder / "images") else chosen, upwards(chosen, ["images"])
    if description := next(filter(None, map(description_in, tops)), None):
        return _dataset(path, found, _terms(description, _document(description)))
    places = [place / name for place in (*tops, labels, chosen.parent) for name in NAME_FILES]
    file = next((place for place in places if place.is_file()), None)
    return _dataset(path, found, _Terms(dict(enumerate(read_labels(file))) if file else None))


def open_list(path: Path) -> BoxDataset | None:
    """None unless a description beside it gives this list of pictures as a part of its set."""
    if description := description_in(path.parent):
        for part, entry in _document(description).items():
            if isinstance(entry, str) and Path(entry).name == path.name and parts_among([part]):
                return open_description(description, part)
    return None


def open_description(path: Path, part: str | None = None) -> BoxDataset:
    """The dataset's path is that of the part, if that is not the one for validation."""
    document = _document(path)
    part = part or _scored_part(path, document)
    entries = document[part] if isinstance(document[part], list) else [document[part]]
    places, found = [_place(path, document.get("path"), entry) for entry in entries], Found([], [])
    for place in places:
        inner = pictures_under(place) if place.is_dir() else Found(_listed(place, path.parent), [])
        found.pictures.extend(inner.pictures)
        found.others.extend(inner.others)
    if found.pictures and not any(map(_objects_file, found.pictures)):
        raise UsageError(f"no picture of {path} has a file of boxes, such as {_objects_places(found.pictures[0])[0]}")
    return _dataset(path if is_validation(part) else places[0], found, _terms(path, document))


def _document(path: Path) -> dict[str, Any]:
    """Darknet's description, which CVAT also writes, has lines of `key = value` and its names in another file."""
    if path.suffix.lower() != ".data":
        document = read_yaml(path)
        return document if isinstance(document, dict) else {}
    pairs = (line.partition("=") for line in read_text(path).splitlines())
    settings = {key.strip(): value.strip() for key, _, value in pairs}
    names = settings.get("names")
    return {**settings, "names": names and read_labels(_place(path, None, names)), "nc": settings.get("classes")}


def _given(value: object) -> bool:
    return bool(value) and value not in ("null", "~")


def _scored_part(path: Path, document: dict[str, Any]) -> str:
    parts = [part for part in parts_among(document) if _given(document[part])]
    if not parts:
        raise UsageError(f"{path} names no pictures: it needs a line such as 'val: images/val'")
    if "roboflow" in document:  # it names all three parts, whichever the export has
        return next((part for part in parts if _existing(path, None, str(document[part]))), parts[0])
    return parts[0]


def _place(path: Path, root: object, entry: object) -> Path:
    if not isinstance(entry, str):
        raise UsageError(f"{path}: a part of the set must be a folder, a list of pictures, or a list of those")
    if found := _existing(path, root, entry):
        return found
    raise UsageError(f"{path} names '{entry}', but there is no {_places(path, root, entry)[0]}")


def _existing(path: Path, root: object, entry: str) -> Path | None:
    return next(filter(os.path.exists, _places(path, root, entry)), None)


def _places(path: Path, root: object, entry: str) -> list[Path]:
    """The root is often another machine's. Roboflow starts an entry with a '../' too many, and CVAT with 'data/'."""
    here, inner = path.parent, entry.replace("\\", "/")
    roots = [here / root, Path(root), here] if isinstance(root, str) and _given(root) else [here]
    return [*(base / inner for base in roots), here / inner.removeprefix("../"), here / inner.removeprefix("data/")]


def _listed(place: Path, top: Path) -> list[str]:
    names = list(filter(None, map(str.strip, read_text(place).splitlines())))
    if (files := located(names, [place.parent, Path(), top]) if names else []) is None:
        raise UsageError(f"cannot find {names[0]}, which {place} lists", "Export the set with its pictures")
    return files


def _terms(path: Path, document: dict[str, Any]) -> _Terms:
    shape, sigmas = document.get("kpt_shape"), document.get("kpt_oks_sigmas")
    if not _given(shape):
        return _Terms(_names(path, document), described=True)
    if not (isinstance(shape, list) and len(shape) == 2 and _is_class(str(shape[0])) and shape[1] in ("2", "3")):
        raise UsageError(f"{path}: 'kpt_shape' must be the number of keypoints and then 2 or 3, such as [17, 3]")
    try:
        sigmas = np.array(sigmas if _given(sigmas) else (), float).ravel().tolist()
    except (ValueError, TypeError):
        raise UsageError(f"{path}: 'kpt_oks_sigmas' must be a list of numbers") from None
    return _Terms(_names(path, document), (int(shape[0]), int(shape[1])), sigmas, described=True)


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


def _dataset(path: Path, found: Found, terms: _Terms) -> BoxDataset:
    files = [_objects_file(picture) for picture in found.pictures]
    census, outlines = Census(), list[list[float]]()
    for file in files:
        for one in _objects(file, terms):
            census.count(one)
            if isinstance(one.outline, list) and len(outlines) < LINES_THAT_SHOW_POSES:
                outlines += one.outline
    _refuse_poses(path, outlines, terms)

    def annotated(index: int) -> Annotated:
        return Annotated(SHARES, list(_objects(files[index], terms)))

    names = terms.names or dict.fromkeys(range(max(census.ids, default=0) + 1))
    categories = [Category(*pair) for pair in names.items()]
    dataset = BoxDataset(path, found.pictures, annotated, categories, census, True, terms.sigmas)
    dataset.passed_over = _unused(found, set(filter(None, files)))
    return dataset


def _unused(found: Found, used: set[str]) -> list[str]:
    """Files that are no pictures, and files of objects that have no picture."""
    folders = {os.path.dirname(file) for file in used}
    labels = (name for folder in folders for name in files_in(Path(folder)) if name.endswith(".txt"))
    unused = {name for names in (found.others, labels) for name in names if name not in used}
    return sorted(name for name in unused if os.path.basename(name) not in NAME_FILES + USUAL_NAMES)


def _objects_places(picture: str) -> list[str]:
    file = Path(picture).with_suffix(".txt")
    return [str(beside(file, ["images"], "labels") or file), str(file)]


def _objects_file(picture: str) -> str | None:
    """A picture that has none shows only background."""
    return next(filter(os.path.isfile, _objects_places(picture)), None)


def _objects(file: str | None, terms: _Terms) -> Iterator[Object]:
    for number, line in enumerate(read_text(file).splitlines() if file else (), 1):
        if line.strip():
            yield _object(line, f"{file}, line {number}", terms)


def _object(line: str, where: str, terms: _Terms) -> Object:
    """A class, and then the corners of an outline, or a centre and a size with perhaps keypoints after them."""
    try:
        label, *values = map(float, line.split())
    except ValueError:
        values = []
    found, (count, each) = f"but found {line.strip()[:80]!r}", terms.pose or (0, 0)
    remedy = _POSE_REMEDY if len(values) > 6 and not terms.pose else None
    if len(values) not in (4, 4 + count * each) and (terms.pose or len(values) < 4 or len(values) % 2):
        rest = f", and {count} keypoints of {each} values" if terms.pose else ""
        raise UsageError(f"{where}: expected a class, a centre and a size{rest}, {found}", remedy)
    if not (label.is_integer() and 0 <= label < MAX_CLASSES):
        raise UsageError(f"{where}: the label {label:g} is not a class number from 0")
    if terms.names is not None and label not in terms.names:
        raise UsageError(f"{where}: the class {label:g} is not among the set's {len(terms.names)} classes")
    shares, keypoints = (values[:4], _keypoints(values[4:], each)) if terms.pose else (values, [])
    if not _are_shares(shares) or (len(shares) == 4 and min(shares[2:]) < 0):
        raise UsageError(f"{where}: a box is in shares of the picture, from 0 to 1, {found}", remedy)
    if not all(-1 <= share <= 2 for share in keypoints[::3] + keypoints[1::3]):  # a limb may leave the picture
        raise UsageError(f"{where}: a keypoint is in shares of the picture, from 0 to 1, {found}")
    if len(shares) > 4:
        return Object(int(label), box_around([shares]), outline=[shares])
    x, y, width, height = shares
    return Object(int(label), (x - width / 2, y - height / 2, x + width / 2, y + height / 2), keypoints=keypoints)


def _are_shares(values: list[float]) -> bool:
    return min(values) >= LEAST_SHARE and max(values) <= MOST_SHARE and not math.isnan(sum(values))


def _keypoints(values: list[float], each: int) -> list[float]:
    """Where no visibility is given, a point that is not labelled is below zero, or at the origin."""
    points: list[float] = []
    for start in range(0, len(values), each):
        x, y, *stated = values[start : start + each]
        visibility = stated[0] if stated else 0 if x < 0 or y < 0 or x == y == 0 else 2
        points += [x, y, visibility] if visibility > 0 else [0, 0, 0]
    return points


def _refuse_poses(path: Path, lines: list[list[float]], terms: _Terms) -> None:
    """Lines of poses can pass for outlines, but are all of one length. A description says which they are."""
    if len({len(line) for line in lines}) != 1:
        return
    has_visibilities = len(lines[0]) % 3 == 1 and all(set(line[6::3]) <= {0, 1} for line in lines)
    if has_visibilities or (not terms.described and np.mean([_lies_in_its_box(line) for line in lines]) > 0.5):
        outlines = "" if has_visibilities else ". For outlines, add a data.yaml without that line"
        raise UsageError(f"the labels of {path} look like poses, with no data.yaml to say so", _POSE_REMEDY + outlines)


def _lies_in_its_box(line: list[float]) -> bool:
    centre, size, *points = np.reshape(line, (-1, 2))
    is_in_picture = (abs(centre - 0.5) + size / 2 <= 0.51).all()
    return is_in_picture and all((abs(point - centre) <= size * 0.6).all() for point in points if point.min() > 0)
