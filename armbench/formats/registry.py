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
from armbench.support.files import reading

WRITTEN = (ONNX, TFLITE)
READ = (*WRITTEN, ORT, TORCH, CAFFE, TRAINED)


def model_in(folder: Path, more: Iterable[Format] = ()) -> Path:
    """The one model in a folder, such as those that Ultralytics exports for OpenVINO and ncnn."""
    suffixes = {suffix for format in (*READ, *more) for suffix in format.suffixes}
    with reading(folder):
        found = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes and path.is_file())
    if not found:
        raise UsageError(f"{folder} is a folder that holds no model, and is not a bundle")
    if len(found) > 1:
        raise UsageError(f"{folder} holds several models: give one of {', '.join(path.name for path in found)}")
    return found[0]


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
