"""The files that `train` saves. A recipe names them as it likes, so they are known by their content."""

from __future__ import annotations

from pathlib import Path

from armbench.formats.format import Format
from armbench.graph.model import Model
from armbench.options import ModelOptions


class Trained(Format):
    name = "trained"
    model_options = ("batch",)

    def recognises(self, path: Path) -> bool:
        from armbench.formats.trained.saved_model import is_saved_model

        return is_saved_model(path)

    def open(self, path: Path, options: ModelOptions) -> Model:
        from armbench.formats.trained.saved_model import open_saved_model

        return open_saved_model(path, options.batch)


TRAINED = Trained()
