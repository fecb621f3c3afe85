"""What a .tflite file says of its model: in its own metadata, in the files zipped onto its end, and in its decoder.

The numbers are places and codes in the metadata's FlatBuffers schema.
"""

from __future__ import annotations

import math
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from armbench.formats import ultralytics
from armbench.formats.description import Description
from armbench.formats.tflite.importing.source import TfliteFile, dtype_of, listed
from armbench.pipeline.preprocessing import Preprocessing
from armbench.support.files import reading
from armbench.worker.flatbuffer import DAMAGE, Table

SSD_DECODER = "TFLite_Detection_PostProcess"

_SUBGRAPHS, _INPUTS, _OUTPUTS = 3, 2, 3
_STEPS, _FILES = 4, 6
_STEP_KIND, _STEP_SETTINGS, _NORMALISATION = 0, 1, 1
_MEAN, _STD = 0, 1
_FILE_NAME, _FILE_KIND = 0, 2
_LABELS_OF_AXIS, _LABELS_OF_VALUES = 2, 3


def notes_of(source: TfliteFile) -> dict[bytes, bytes]:
    return {note.name: source.stored_bytes(note).tobytes() for note in source.model.metadata or ()}


def description_of(source: TfliteFile) -> Description:
    found = (ultralytics.described(_attached(source.path, name)) for name in ultralytics.IN_ARCHIVE)
    description = next(filter(None, found), None) or ultralytics.beside(source.path) or _own(source)
    for operator in source.operators:
        if source.kind(operator) == SSD_DECODER:
            count = _class_count(bytes(listed(operator.customOptions)))
            return replace(description, task="detect:ssd", class_count=count)
    return description


def _own(source: TfliteFile) -> Description:
    """As MediaPipe and Model Maker write it. The model runs as well without it, so damage is no error."""
    try:
        subgraph = Table(notes_of(source)[b"TFLITE_METADATA"]).tables(_SUBGRAPHS)[0]
        inputs, outputs = subgraph.tables(_INPUTS), subgraph.tables(_OUTPUTS)
        files = [file for output in outputs for file in output.tables(_FILES)]
        labels = [file for file in files if file.number(_FILE_KIND, "b") in (_LABELS_OF_AXIS, _LABELS_OF_VALUES)]
        text = _attached(source.path, labels[0].text(_FILE_NAME)) if labels else ""  # any others are translations
        classes = tuple(line.strip() for line in text.strip().splitlines())
        return Description(_normalisation(inputs[0]) if inputs and _takes_floats(source) else None, classes=classes)
    except DAMAGE:
        return Description()


def _takes_floats(source: TfliteFile) -> bool:
    """TensorFlow's own libraries give any other model a picture's bytes, whatever its metadata says."""
    subgraph = source.model.subgraphs[0]
    return dtype_of(subgraph.tensors[subgraph.inputs[0]]).startswith("float")


def _normalisation(tensor: Table) -> Preprocessing | None:
    for step in tensor.tables(_STEPS):
        if step.number(_STEP_KIND, "B") == _NORMALISATION:
            mean, std = (tuple(step.table(_STEP_SETTINGS).numbers(field, "<f")) for field in (_MEAN, _STD))
            if mean and std and all(map(math.isfinite, mean + std)):
                return Preprocessing(mean=mean, std=std, as_a_whole=True)
    return None


def _attached(path: Path, name: str) -> str:
    """Empty if there is no such file, or it is too long to be a description."""
    unreadable = (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, NotImplementedError)
    with reading(path), suppress(*unreadable), zipfile.ZipFile(path) as archive, archive.open(name) as file:
        content = file.read(ultralytics.MAX_LENGTH + 1)
        return content.decode("utf-8-sig", "replace") if len(content) <= ultralytics.MAX_LENGTH else ""
    return ""


def _class_count(options: bytes) -> int | None:
    """The decoder's classes never include the background."""
    from flatbuffers import flexbuffers

    with suppress(*DAMAGE, TypeError):
        return int(flexbuffers.GetRoot(options).AsMap["num_classes"].AsInt) or None
    return None
