"""Open a dataset in any of the formats that docs/datasets.md lists."""

from __future__ import annotations

from pathlib import Path

from armbench.datasets import arrays, cntk_text, coco, lists, pictures, yolo
from armbench.datasets.dataset import Dataset
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, reading

__all__ = ["Dataset", "open_dataset"]


def open_dataset(path: PathLike, labelled: bool | None = True) -> Dataset:
    """`labelled` is True to insist on a class for each sample, False to do without, and None for whatever it has."""
    path = Path(path)
    with reading(path):
        path.stat()
        # Where no labels are wanted, a folder is all of its pictures, whatever lies beside them.
        if not (labelled is False and path.is_dir()) and (boxes := _of_boxes(path)):
            if labelled:
                raise UsageError(f"{path} holds boxes, and not a class for each picture")
            return boxes
        if path.is_dir():
            digits = _idx_images_in(path)
            return arrays.open_idx(digits, labelled is not False) if digits else pictures.open_folder(path, labelled)
    suffix = path.suffix.lower()
    if arrays.IDX_IMAGES.search(path.name):
        return arrays.open_idx(path, labelled is not False)
    if "idx1-ubyte" in path.name.lower():
        raise UsageError(f"{path} holds only labels: give the images file, or the folder")
    if suffix == ".npz":
        return arrays.open_npz(path, labelled)
    if suffix == ".npy" or suffix in lists.SUFFIXES:
        if labelled:
            raise UsageError(f"{path} has no labels: give a .npz, a folder for each class, or a list of pictures")
        return arrays.open_npy(path) if suffix == ".npy" else pictures.PictureDataset(path, [str(path)], None)
    if suffix in (".zip", ".tar", ".tgz", ".gz"):
        raise UsageError(f"{path} is an archive: unpack it first")
    if cntk_text.is_text_format(path):
        return cntk_text.TextDataset(path, labelled is not False)
    return pictures.ListedPictures(path, lists.has_labels(path) if labelled is None else labelled)


def _of_boxes(path: Path) -> Dataset | None:
    if path.is_dir():
        file = yolo.description_in(path) or coco.annotations_in(path)
        return _of_boxes(file) if file and file.is_file() else yolo.open_folder(path)
    if path.suffix.lower() in yolo.SUFFIXES:
        return yolo.open_description(path)
    return coco.open_coco(path) if path.suffix.lower() == ".json" else None


def _idx_images_in(folder: Path) -> Path | None:
    """The test set, where the training set is there too."""
    found = sorted(path for path in folder.glob("[!.]*") if arrays.IDX_IMAGES.search(path.name) and path.is_file())
    found = [path for path in found if "train" not in path.name.lower()] or found
    if len({arrays.IDX_IMAGES.sub("", path.name) for path in found}) > 1:
        raise UsageError(f"{folder} holds several sets: give one of {', '.join(path.name for path in found)}")
    return found[0] if found else None
