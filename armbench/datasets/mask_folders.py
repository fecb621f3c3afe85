"""Where a set keeps its masks: in a folder beside that of its pictures, as Pascal VOC does, or among the pictures."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from armbench.datasets.layouts import beside, files_in, folders_in, parts_among, scored_part, upwards
from armbench.datasets.masks import Colour, MaskDataset
from armbench.datasets.pictures import Found, pictures_under
from armbench.support.delimited import unquoted, whole_number
from armbench.support.errors import UsageError
from armbench.support.files import read_text
from armbench.support.labels import read_labels

PICTURE_FOLDERS = ("images", "jpegimages", "imgs")
MASK_FOLDERS = ("segmentationclass", "masks", "annotations", "labels")
TABLES = COLOURS, NAMES = "labelmap.txt", "_classes.csv"
_ENDING = "_mask.png"
_LABEL = re.compile(r"(?P<name>[^:]+): *(?P<colour>\d{1,3} *, *\d{1,3} *, *\d{1,3}) *(:.*)?")


def open_folder(folder: Path, listed: Path | None = None) -> MaskDataset | None:
    """None unless its pictures have masks. Of a set in parts, it is the part for validation, or else that `listed`."""
    inner = _inner(folder, PICTURE_FOLDERS)
    if not inner and _inner(folder, MASK_FOLDERS[:1]):
        raise UsageError(f"{folder} holds masks, but no folder JPEGImages", "Export the set with its pictures")
    chosen = scored_part(inner[0] if inner else folder)
    place = _masks_folder(chosen) or (chosen if _are_mixed(chosen) else None)
    if not place:
        return None
    tops, found = upwards(chosen, PICTURE_FOLDERS), pictures_under(chosen)
    pictures = _by_name(chosen, (name for name in found.pictures if place != chosen or not name.endswith(_ENDING)))
    beside_them = found if place == chosen else pictures_under(place)
    masks, listed = _masks_by_name(place, beside_them, pictures, place == chosen), listed or _list_in(tops[-1])
    if listed:
        pictures = _only_listed(pictures, listed, chosen)
    if bare := next((name for name in pictures if name not in masks), None):
        raise UsageError(
            f"{pictures[bare]} has no mask, such as {place / bare}{_ENDING if place == chosen else '.png'}",
            "Add one, or take the picture out",
        )
    path = listed or (folder if chosen in (folder, *inner) else chosen)
    dataset = MaskDataset(path, [*pictures.values()], [masks[name] for name in pictures], *_classes(tops))
    spare = [] if listed else [mask for name, mask in masks.items() if name not in pictures]
    others = {*found.others, *beside_them.others, *spare}
    dataset.passed_over = sorted(name for name in others if os.path.basename(name) not in TABLES)
    return dataset


def open_list(path: Path) -> MaskDataset | None:
    """None unless it is one of Pascal VOC's lists."""
    is_voc = Path(os.path.abspath(path)).parent.match("ImageSets/Segmentation")
    return open_folder(Path(os.path.normpath(path / "../../..")), path) if is_voc else None


def without_masks(pictures: list[str]) -> list[str]:
    """Of all that lies in a folder, the pictures that a model would be given."""
    folders = {Path(name) for name in set(map(os.path.dirname, pictures))}
    stems = {os.path.splitext(name)[0] for name in pictures}
    homes = {place for folder in folders for place in (folder, *folder.parents) if _holds_masks(place)}
    masked = {folder for folder in folders if not homes.isdisjoint((folder, *folder.parents))}
    return [name for name in pictures if name.removesuffix(_ENDING) not in stems and Path(name).parent not in masked]


def _holds_masks(folder: Path) -> bool:
    name = folder.name.lower()
    if name in ("segmentationclass", "segmentationobject"):
        return True
    return name in MASK_FOLDERS and any(_are_paired(one, folder) for one in _inner(folder.parent, PICTURE_FOLDERS))


def _inner(folder: Path, names: Iterable[str]) -> list[Path]:
    present = {name.lower(): name for name in folders_in(folder)}
    return [folder / present[name] for name in names if name in present]


def _masks_folder(pictures: Path) -> Path | None:
    for top in upwards(pictures, PICTURE_FOLDERS)[1:]:
        for home in _inner(top, MASK_FOLDERS):
            place = beside(pictures, PICTURE_FOLDERS, home.name)
            if place and place.is_dir() and _are_paired(pictures, place):
                return place
    return None


def _are_paired(pictures: Path, masks: Path) -> bool:
    """Or else they are two classes that happen to have such names."""
    if masks.name.lower() == MASK_FOLDERS[0]:
        return True
    names = {_name(masks, file) for file in pictures_under(masks).pictures if _is_png(file)}
    stems = (_name(pictures, file) for file in (pictures_under(pictures).pictures if names else ()))
    return any(stem in names or f"{stem}_mask" in names for stem in stems)


def _are_mixed(folder: Path) -> bool:
    """As Roboflow has them. A stray picture with such a name does not make a set of masks."""
    files = files_in(folder)
    stems = {os.path.splitext(file)[0] for file in files}
    paired = sum(file.endswith(_ENDING) and file.removesuffix(_ENDING) in stems for file in files)
    return paired > (0 if (folder / NAMES).is_file() else len(files) / 5)


def _is_png(file: str) -> bool:
    return file.lower().endswith(".png")


def _name(folder: Path, file: str) -> str:
    return os.path.splitext(file)[0].removeprefix(os.path.join(folder, ""))


def _by_name(folder: Path, files: Iterable[str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for file in files:
        if (other := named.setdefault(_name(folder, file), file)) != file:
            raise UsageError(f"{other} and {file} would share a mask", "Rename one of them, and its mask")
    return named


def _masks_by_name(folder: Path, found: Found, pictures: dict[str, str], mixed: bool) -> dict[str, str]:
    masks = _by_name(folder, (file for file in found.pictures if (file.endswith(_ENDING) if mixed else _is_png(file))))
    return {name if name in pictures else name.removesuffix("_mask"): file for name, file in masks.items()}


def _list_in(top: Path) -> Path | None:
    lists = {path.stem: path for path in sorted(top.glob("ImageSets/Segmentation/[!.]*.txt")) if path.stat().st_size}
    if len(lists) > 1 and not parts_among(lists):
        raise UsageError(f"{top} holds several sets: give one of {', '.join(map(str, lists.values()))}")
    return next((lists[name] for name in parts_among(lists) or lists), None)


def _only_listed(pictures: dict[str, str], listed: Path, folder: Path) -> dict[str, str]:
    names = list(filter(None, map(str.strip, read_text(listed).replace("\\", "/").splitlines())))
    if missing := next((name for name in names if name not in pictures), None):
        raise UsageError(f"{listed} lists {missing[:80]!r}, but {folder} has no picture of that name")
    return {name: pictures[name] for name in names}


def _classes(tops: list[Path]) -> tuple[list[str], dict[Colour, int]]:
    """Their names by pixel value, and any colours."""
    file = next((top / name for name in TABLES for top in tops if (top / name).is_file()), None)
    if not file:
        return [], {}
    text = read_text(file)
    if file.name == COLOURS:
        return _colour_table(file, text) if ":" in text else (read_labels(file), {})
    has_zero = 0 in map(whole_number, map(unquoted, re.split(r"[\n\t;,|]", text)))  # or else it starts from 1
    return read_labels(file) if has_zero else ["background", *read_labels(file)], {}


def _colour_table(path: Path, text: str) -> tuple[list[str], dict[Colour, int]]:
    """A line is `name:red,green,blue`, and CVAT adds more after a colon."""
    names: list[str] = []
    colours: dict[Colour, int] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        where = f"{path}, line {number}"
        if not (label := _LABEL.fullmatch(line)):
            raise UsageError(f"{where}: expected a line such as 'road:128,64,128', but found {line[:80]!r}")
        first = colours.setdefault(tuple(map(int, label["colour"].split(","))), len(names))
        if first != len(names):
            raise UsageError(f"{where}: {label['name']!r} has the colour of {names[first]!r}")
        names.append(" ".join(label["name"].split()))
    return names, colours
