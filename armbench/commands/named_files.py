"""The files that a command's arguments name, as inputs that it must not write over."""

from __future__ import annotations

import os
from dataclasses import fields

from armbench.loading.models import Source
from armbench.options import Options
from armbench.support.overwriting import note_inputs

_PLACES = ("FILE", "PATH", "LIB")
_WRITTEN = ("save_output", "timer_file", "tuner_file")


def note_named_files(model: Source, options: Options) -> None:
    """Some are read only by Python itself, by a library or by the worker."""
    names = [o.name for o in fields(options) if o.metadata.get("metavar") in _PLACES and o.name not in _WRITTEN]
    values = [model, *(getattr(options, name) for name in names)]
    note_inputs([value for value in values if isinstance(value, str | os.PathLike)])
