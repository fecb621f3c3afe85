"""Caffe's nets and weights, which are only read."""

from __future__ import annotations

from pathlib import Path

from armbench.formats.format import Format
from armbench.formats.sizes import Sizes
from armbench.graph.model import Model
from armbench.options import ModelOptions


class Caffe(Format):
    name = "caffe"
    suffixes = (".prototxt",)
    model_options = ("data", "batch", "shape", "dim", "outputs")

    def open(self, path: Path, options: ModelOptions) -> Model:
        from armbench.formats.caffe.opening import open_caffe

        beside = path.with_suffix(".caffemodel")
        weights = str(beside) if options.data is None and beside.is_file() else options.weights
        return open_caffe(path, weights, Sizes.of(options), options.outputs or ())


CAFFE = Caffe()
