"""COCO's JSON: a list of pictures, one of categories, and one of the objects in the pictures."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from armbench.datasets.boxes import Annotated, BoxDataset, Category, as_rows
from armbench.datasets.dataset import MAX_CLASS
from armbench.support.errors import UsageError
from armbench.support.files import read_text

USUAL_NAMES = ("instances*.json", "*annotations*.json", "*coco*.json")


class _Picture(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Object(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float | None = None


class _Category(msgspec.Struct):
    id: int
    name: str | int | None = None
    supercategory: object = None


class _Document(msgspec.Struct):
    images: list[_Picture]
    annotations: list[_Object] = []
    categories: list[_Category] = []


def annotations_in(folder: Path) -> Path | None:
    for pattern in USUAL_NAMES:
        found = sorted(path for place in (folder, folder / "annotations") for path in place.glob(pattern))
        found = [path for path in found if not path.name.startswith(".")]
        if len(found) > 1:
            raise UsageError(f"{folder} holds several sets: give one of {', '.join(map(str, found))}")
        if found:
            return found[0]
    return None


def open_coco(path: Path) -> BoxDataset:
    try:
        document = msgspec.json.decode(read_text(path), type=_Document, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"cannot read {path} as COCO annotations: {error}") from None
    _refuse_repeats(path, "picture", (str(picture.id) for picture in document.images))
    _refuse_repeats(path, "category", (category.id for category in document.categories))
    objects = _objects_by_picture(path, document)
    names = [picture.file_name.replace("\\", "/") for picture in document.images]
    files = _located(path, names) if names else []
    pictures = [
        Annotated(file, _size(path, picture), as_rows(objects[str(picture.id)]))
        for file, picture in zip(files, document.images, strict=True)
    ]
    return BoxDataset(path, pictures, _categories(path, document), ids_are_classes=False)


def _refuse_repeats(path: Path, what: str, ids: Iterable[object]) -> None:
    for value, count in Counter(ids).most_common(1):
        if count > 1:
            raise UsageError(f"{path}: more than one {what} has the id {value}")


def _objects_by_picture(path: Path, document: _Document) -> dict[str, list[tuple[float, ...]]]:
    objects: dict[str, list[tuple[float, ...]]] = {str(picture.id): [] for picture in document.images}
    categories = {category.id for category in document.categories}
    for number, one in enumerate(document.annotations):
        where, (left, top, width, height) = f"{path}: annotations[{number}]", one.bbox
        if one.category_id not in categories:
            raise UsageError(f"{where} has the category {one.category_id}, which is not among the file's categories")
        if str(one.image_id) not in objects:
            raise UsageError(f"{where} is in the picture {one.image_id}, which is not among the file's images")
        if not (width >= 0 and height >= 0 and all(abs(value) < MAX_CLASS for value in one.bbox)):
            raise UsageError(f"{where} has the box {list(one.bbox)}, which is not a left, top, width and height")
        objects[str(one.image_id)].append((one.category_id, left, top, left + width, top + height, bool(one.iscrowd)))
    return objects


def _size(path: Path, picture: _Picture) -> tuple[int, int] | None:
    if not (picture.width and picture.height):
        return None
    if not (1 <= picture.width < MAX_CLASS and 1 <= picture.height < MAX_CLASS):
        raise UsageError(f"{path}: {picture.file_name} has the size {picture.width:g}x{picture.height:g}")
    return round(picture.width), round(picture.height)


def _categories(path: Path, document: _Document) -> list[Category]:
    """Roboflow lists first the group that the others belong to, which is no class."""
    listed = document.categories
    if strange := [one.id for one in listed if abs(one.id) > MAX_CLASS]:
        raise UsageError(f"{path}: the category's id {strange[0]} is too large")
    is_group = len(listed) > 1 and all(one.supercategory == listed[0].name is not None for one in listed[1:])
    if is_group and listed[0].id == 0 and all(one.category_id for one in document.annotations):
        listed = listed[1:]
    return [Category(one.id, None if one.name is None else str(one.name).strip()) for one in listed]


def _located(path: Path, names: list[str]) -> list[str]:
    """The file does not say where its pictures are. They are in the first of the usual folders that has the most."""
    here, split = path.parent, path.stem.rpartition("_")[2]
    above = Path(os.path.normpath(here / ".."))
    folders = [base / inner for base in (here, above) for inner in (f"images/{split}", split, "images", "data", "")]
    some = names[:: len(names) // 50 + 1]
    found = {folder: sum(os.path.isfile(folder / name) for name in some) for folder in folders}
    folder = max(found, key=found.__getitem__)
    if not found[folder]:
        problem = f"cannot find {names[0]}, which {path} lists"
        raise UsageError(problem, f"Put the pictures in {here}, {here / 'images'} or {above / split}")
    return [str(folder / name) for name in names]
