"""CNTK's files for each epoch: the model as `modelPath.k`, or `modelPath` at the end, and a `.ckp` beside it."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from armbench.formats.cntk.config import Block
from armbench.formats.trained.archive import Archive
from armbench.formats.trained.saved_model import SavedModel
from armbench.support.files import copy_file, reading

_HEADER = ("epochs", "samples", "one_bit_processes")


@dataclass(frozen=True)
class Checkpoint:
    """What resuming takes, beyond the model. `one_bit_processes` is how many left residuals, or 0."""

    model_path: Path
    epochs: int
    samples: int
    one_bit_processes: int

    @property
    def archive(self) -> Archive:
        return Archive(f"{self.model_path}.ckp", "checkpoint")


def model_path(block: Block) -> Path:
    path = Path(block.text("modelPath"))
    if not path.name or path.is_dir():
        raise block.item("modelPath").error(f"must name a file, and '{path}' is a folder")
    return path


def latest(base: Path) -> Checkpoint | None:
    """The checkpoint of the most epochs that is there with its model."""
    found = [_read(path) for path in _paths(base) if path.with_suffix("").exists()]
    return max(found, key=lambda checkpoint: checkpoint.epochs, default=None)


def save(base: Path, new: Checkpoint, model: SavedModel, arrays: Mapping[str, np.ndarray], keep_earlier: bool) -> None:
    """The order is such that a kill at any point leaves a model and a checkpoint that belong together."""
    final = Path(f"{base}.ckp")
    if new.epochs == 1:  # what is there belongs to a run that this one replaces
        _remove(_paths(base))
    elif (
        final.exists() and base.exists()
    ):  # a finished run is being continued, so its last epoch takes a number like the others
        numbered = f"{base}.{_read(final).epochs}"
        copy_file(base, numbered)
        final.replace(f"{numbered}.ckp")
    earlier = _paths(base)
    model.write(new.model_path)
    header = dict(zip(_HEADER, (new.epochs, new.samples, new.one_bit_processes), strict=True))
    new.archive.write(header, {name: array.view for name, array in arrays.items()})
    if not keep_earlier:
        _remove(path for path in earlier if path != Path(new.archive.path))


def _read(path: Path) -> Checkpoint:
    archive = Archive(path, "checkpoint")
    header = archive.header()
    with archive.understanding():
        return Checkpoint(path.with_suffix(""), *(int(header[key]) for key in _HEADER))


def files(base: Path) -> list[Path]:
    """Those that are there already, of all the models and checkpoints that training may write or remove."""
    found = base.parent.glob(f"{glob.escape(base.name)}*")
    return [path for path in found if re.fullmatch(r"(\.\d+)?(\.ckp)?", path.name.removeprefix(base.name))]


def _paths(base: Path) -> list[Path]:
    return [path for path in files(base) if path != base and path.suffix == ".ckp"]


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with reading(path):
            path.unlink(missing_ok=True)
