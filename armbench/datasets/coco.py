"""COCO's JSON: a list of pictures, one of categories, and one of the objects in the pictures."""

from __future__ import annotations

import codecs
import mmap
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from armbench.datasets.boxes import Annotated, BoxDataset, Category, Census, Object
from armbench.datasets.dataset import MAX_CLASS
from armbench.datasets.layouts import files_in, is_part, located, parts_among
from armbench.datasets.outlines import Corners, box_around, outline_in
from armbench.support.errors import UsageError
from armbench.support.files import reading

USUAL_NAMES = ("instances*.json", "person_keypoints*.json", "*annotations*.json", "*coco*.json")
NAMES_BESIDE_IMAGES = ("result.json", "val*.json", "test*.json", "train*.json")
PICTURES_MAPPED = 256
_DIGIT = re.compile(rb"\d")


class _Picture(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Object(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: list[float] | None = None
    iscrowd: bool | float | None = None
    area: float | None = None
    segmentation: msgspec.Raw = msgspec.Raw()
    keypoints: list[float] | None = None


class _Category(msgspec.Struct):
    id: int
    name: str | int | None = None
    supercategory: object = None
    sigmas: tuple[float, ...] | None = None


class _Document(msgspec.Struct):
    images: list[_Picture]
    annotations: list[msgspec.Raw] = []
    categories: list[_Category] = []


_decode_object = msgspec.json.Decoder(_Object, strict=False).decode


def annotations_in(folder: Path) -> Path | None:
    """Of a set in parts, the file for validation."""
    for pattern in USUAL_NAMES + (NAMES_BESIDE_IMAGES if (folder / "images").is_dir() else ()):
        found = sorted(path for place in (folder, folder / "annotations") for path in place.glob(pattern))
        found = [path for path in found if not path.name.startswith(".") and path.is_file()]
        if len(found) > 1 and all(parts := [_part_of(path) for path in found]):
            found = [path for path in found if _part_of(path) == parts_among(parts)[0]]
        if len(found) > 1:
            raise UsageError(f"{folder} holds several sets: give one of {', '.join(map(str, found))}")
        if found:
            return found[0]
    return None


def _part_of(path: Path) -> str:
    return next(filter(is_part, re.split(r"[_.-]", path.stem)), "")


def open_coco(path: Path) -> BoxDataset:
    mapped = _mapped(path)
    document = _document(path, memoryview(mapped))
    _refuse_repeats(path, "picture", (str(picture.id) for picture in document.images))
    _refuse_repeats(path, "category", (category.id for category in document.categories))
    texts, census = _objects_by_picture(path, document)
    sizes = [_size(path, picture) for picture in document.images]
    files = _files(path, [picture.file_name for picture in document.images])

    def annotated(index: int) -> Annotated:
        if not index % PICTURES_MAPPED:
            mapped.madvise(mmap.MADV_DONTNEED)  # its pages come back as they are read
        return Annotated(sizes[index], [_object(_decode_object(text)) for text in texts[index]])

    categories = _categories(path, document.categories, census)
    dataset = BoxDataset(path, files, annotated, categories, census, False, _sigmas(path, document.categories, census))
    dataset.ranks = np.unique([picture.id for picture in document.images], return_inverse=True)[1]
    dataset.passed_over = _unlisted(files)
    return dataset


def _mapped(path: Path) -> mmap.mmap:
    """The objects stay in the file, since their outlines are most of it."""
    with reading(path), open(path, "rb") as file:
        if not file.read(1):
            raise UsageError(f"{path} is empty")
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _document(path: Path, text: memoryview) -> _Document:
    with reading(path):
        try:
            return msgspec.json.decode(text[3:] if text[:3] == codecs.BOM_UTF8 else text, type=_Document, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            codecs.utf_8_decode(text[:1000])  # another encoding is the plainer cause
            place = re.search(r"byte (\d+)", str(error))
            there = f", at {bytes(text[int(place[1]) :][:20]).decode(errors='replace')!r}" if place else ""
            raise UsageError(f"cannot read {path} as COCO annotations: {error}{there}") from None


def _refuse_repeats(path: Path, what: str, ids: Iterable[object]) -> None:
    for value, count in Counter(ids).most_common(1):
        if count > 1:
            raise UsageError(f"{path}: more than one {what} has the id {value}")


def _objects_by_picture(path: Path, document: _Document) -> tuple[list[list[msgspec.Raw]], Census]:
    texts: dict[str, list[msgspec.Raw]] = {str(picture.id): [] for picture in document.images}
    categories, census = {category.id for category in document.categories}, Census()
    for number, text in enumerate(document.annotations):
        try:
            one = _decode_object(text)
            if one.category_id not in categories:
                raise ValueError(f"has the category {one.category_id}, which is not among the file's categories")
            if str(one.image_id) not in texts:
                raise ValueError(f"is in the picture {one.image_id}, which is not among the file's images")
            census.count(_object(one))
        except msgspec.DecodeError as error:
            raise UsageError(f"{path}: cannot read annotations[{number}]: {error}") from None
        except ValueError as error:
            raise UsageError(f"{path}: annotations[{number}] {error}") from None
        texts[str(one.image_id)].append(text)
    return list(texts.values()), census


def _object(one: _Object) -> Object:
    outline = one.segmentation if _DIGIT.search(memoryview(one.segmentation)) else None
    keypoints = one.keypoints or ()
    if len(keypoints) % 3:
        raise ValueError(f"has {len(keypoints)} values as keypoints, which each need an x, a y and a visibility")
    area = one.area if one.area and one.area > 0 else None
    return Object(one.category_id, _box(one.bbox, outline), bool(one.iscrowd), area, outline, keypoints)


def _box(box: list[float] | None, text: msgspec.Raw | None) -> Corners:
    if not box:
        try:
            return box_around(outline_in(text or msgspec.Raw(b"[]")))
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"has no bbox, and no segmentation that gives one ({error})") from None
    if not (len(box) == 4 and box[2] >= 0 and box[3] >= 0 and sum(map(abs, box)) < MAX_CLASS):
        raise ValueError(f"has the box {box[:9]}, which is not a left, top, width and height")
    return box[0], box[1], box[0] + box[2], box[1] + box[3]


def _size(path: Path, picture: _Picture) -> tuple[int, int] | None:
    if not (picture.width and picture.height):
        return None
    if not (1 <= picture.width < MAX_CLASS and 1 <= picture.height < MAX_CLASS):
        raise UsageError(f"{path}: {picture.file_name} has the size {picture.width:g}x{picture.height:g}")
    return round(picture.width), round(picture.height)


def _categories(path: Path, listed: list[_Category], census: Census) -> list[Category]:
    """Roboflow lists first the group that the others belong to, which is no class."""
    if strange := [one.id for one in listed if abs(one.id) > MAX_CLASS]:
        raise UsageError(f"{path}: the category's id {strange[0]} is too large")
    is_group = len(listed) > 1 and all(one.supercategory == listed[0].name is not None for one in listed[1:])
    if is_group and listed[0].id == 0 and 0 not in census.ids:
        listed = listed[1:]
    return [Category(one.id, None if one.name is None else str(one.name)) for one in listed]


def _sigmas(path: Path, listed: list[_Category], census: Census) -> tuple[float, ...]:
    stated = {one.sigmas for one in listed if one.sigmas and one.id in census.ids}
    if len(stated) > 1:
        raise UsageError(f"{path}: its categories have different sigmas", "Give each a file of its own")
    return next(iter(stated), ())


def _files(path: Path, names: list[str]) -> list[str]:
    """The file does not say where its pictures are. CVAT names it after their folder, as COCO does."""
    here, split = path.parent, path.stem.removeprefix("person_").split("_", 1)[-1]
    above = Path(os.path.normpath(here / ".."))
    inners = [
        *(place for name in (split, _part_of(path)) if name for place in (f"images/{name}", name)),
        "images",
        "data",
        "",
    ]
    folders = [base / inner for base in (here, above) for inner in inners]
    if (files := located(names, folders) if names else []) is None:
        problem = f"cannot find {names[0]}, which {path} lists"
        raise UsageError(problem, f"Put the pictures in {here}, {here / 'images'} or {above / split}")
    return files


def _unlisted(files: list[str]) -> list[str]:
    """The files in the pictures' folders that the set does not list, other than annotations."""
    listed = set(files)
    beside = (path for folder in sorted({os.path.dirname(file) for file in files}) for path in files_in(Path(folder)))
    return [name for name in beside if name not in listed and not name.endswith(".json")]
