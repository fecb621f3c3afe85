"""The formats that a MODEL or an export can have."""

from __future__ import annotations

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


def format_of(path: Path) -> Format:
    for format in READ:
        if format.recognises(path):
            return format
    *suffixes, last = [".py", *(format.suffixes[0] for format in READ if format.suffixes)]
    kinds = f"a {', '.join(suffixes)} or {last} file, or a model that `train` saved"
    raise UsageError(f"{path} is not a model: give {kinds}. Weights go in --data")
