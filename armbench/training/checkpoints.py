"""CNTK's files for each epoch: the model as `modelPath.k`, or `modelPath` at the end, and a `.ckp` beside it."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from armbench.files import reading
from armbench.formats.cntk_config import Block
from armbench.formats.saved_model import SavedModel
from armbench.training.archive import Archive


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
    found = []
    for path in _paths(base):
        if path.with_suffix("").exists():
            archive = Archive(path, "checkpoint")
            header = archive.header()
            with archive.understanding():
                numbers = (int(header[key]) for key in ("epochs", "samples", "one_bit_processes"))
                found.append(Checkpoint(path.with_suffix(""), *numbers))
    return max(found, key=lambda checkpoint: checkpoint.epochs, default=None)


def save(base: Path, new: Checkpoint, model: SavedModel, arrays: Mapping[str, np.ndarray], keep_earlier: bool) -> None:
    """The order is such that a kill at any point leaves a model and a checkpoint that belong together."""
    others = _paths(base)
    if new.epochs == 1:  # what is there belongs to a run that this one replaces
        _remove(others)
    _remove([Path(new.archive.path)])
    model.write(new.model_path)
    header = {"epochs": new.epochs, "samples": new.samples, "one_bit_processes": new.one_bit_processes}
    new.archive.write(header, {name: array.view for name, array in arrays.items()})
    if not keep_earlier:
        _remove(path for path in others if path != Path(new.archive.path))


def _paths(base: Path) -> list[Path]:
    found = base.parent.glob(f"{glob.escape(base.name)}*.ckp")
    return [path for path in found if re.fullmatch(r"(\.\d+)?\.ckp", path.name.removeprefix(base.name))]


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with reading(path):
            path.unlink(missing_ok=True)
