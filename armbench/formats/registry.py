"""The formats that a MODEL or an export can have."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from pathlib import Path

from armbench.formats.caffe import CAFFE
from armbench.formats.format import Format
from armbench.formats.onnx import ONNX, ORT
from armbench.formats.tflite import TFLITE
from armbench.formats.torch import TORCH
from armbench.formats.trained import TRAINED
from armbench.support.errors import UsageError

WRITTEN = (ONNX, TFLITE)
READ = (*WRITTEN, ORT, TORCH, CAFFE, TRAINED)


def format_of(path: Path, more: Iterable[Format] = ()) -> Format:
    """`more` are the runtimes' own. They are read only if they are needed."""
    known = []
    for format in itertools.chain(READ, more):
        if format.recognises(path):
            return format
        known.append(format)
    *suffixes, last = [".py", *(format.suffixes[0] for format in known if format.suffixes)]
    kinds = f"a {', '.join(suffixes)} or {last} file, or a model that `train` saved"
    raise UsageError(f"{path} is not a model: give {kinds}. Weights go in --data")
