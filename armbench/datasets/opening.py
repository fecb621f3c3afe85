"""Open a dataset in any of the formats that docs/datasets.md lists."""

from __future__ import annotations

from pathlib import Path

from armbench.datasets import arrays, cntk_text, lists, pictures
from armbench.datasets.dataset import Dataset
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, reading

__all__ = ["Dataset", "open_dataset"]


def open_dataset(path: PathLike, labelled: bool = True) -> Dataset:
    """With `labelled` False, the dataset's `labels` is None, and plain pictures or a .npy will do as well."""
    path = Path(path)
    with reading(path):
        path.stat()
        if path.is_dir():
            digits = _idx_images_in(path)
            return arrays.open_idx(digits, labelled) if digits else pictures.open_folder(path, labelled)
    suffix = path.suffix.lower()
    if arrays.IDX_IMAGES.search(path.name):
        return arrays.open_idx(path, labelled)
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
        return cntk_text.TextDataset(path, labelled)
    return pictures.ListedPictures(path, labelled)


def _idx_images_in(folder: Path) -> Path | None:
    """The test set, where the training set is there too."""
    found = sorted(path for path in folder.glob("[!.]*") if arrays.IDX_IMAGES.search(path.name) and path.is_file())
    found = [path for path in found if "train" not in path.name.lower()] or found
    if len({arrays.IDX_IMAGES.sub("", path.name) for path in found}) > 1:
        raise UsageError(f"{folder} holds several sets: give one of {', '.join(path.name for path in found)}")
    return found[0] if found else None
