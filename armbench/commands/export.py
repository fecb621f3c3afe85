"""`export`: a model as an ONNX file, a TFLite file, a runtime's own file, or a tree of .npy weights."""

from __future__ import annotations

import itertools
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from armbench.formats import npy
from armbench.formats.artifact import build_artifact, with_format
from armbench.formats.format import Format
from armbench.formats.registry import WRITTEN
from armbench.graph.model import Model
from armbench.graph.rewrite import without_traces
from armbench.loading.models import Source, load_model
from armbench.measure.mixed import Mixed, mixed, refuse_idle_minimums
from armbench.measure.recording.input_notices import input_notices
from armbench.measure.subject import Subject, inputs_of, load_subject, model_type
from armbench.options import Options
from armbench.results.record import Notice, Quantisation
from armbench.results.warnings import warning
from armbench.runtimes import registry
from armbench.support import progress
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, copy_file
from armbench.support.log import takes_verbose
from armbench.support.overwriting import no_more_inputs, note_inputs, refuse_if_input, sparing_inputs

_NOT_FOLDERS = (".npy", ".npz", ".pb", ".caffemodel", ".json")


class Exported(NamedTuple):
    paths: list[Path]
    notices: list[Notice]
    quantisation: Quantisation | None = None


@takes_verbose
def export(model: Source, output: PathLike, **options: Any) -> list[Path]:
    """Do what `armbench export` does, and return the files written. The keywords are its options.

    A reason to doubt the file, such as an int8 one's ranges, is given through `warnings.warn`.
    """
    paths, notices, _ = export_with_notices(model, Path(output), Options(**options))
    for notice in notices:
        warnings.warn(f"{notice.message} {notice.remedy}", stacklevel=4)  # past two wrappers, to the caller
    return paths


@sparing_inputs()
def export_with_notices(model: Source, path: Path, options: Options) -> Exported:
    refuse_idle_minimums(options, "export")
    loaded = load_model(model, options, registry.own_formats())
    note_inputs(inputs_of(model, loaded, options))
    refuse_if_input(path)
    formats = itertools.chain(WRITTEN, registry.own_formats())
    format = next((format for format in formats if format.recognises(path)), None)
    with progress.task(f"Exporting {loaded.name}"):
        if not format:
            return Exported(_write_weights(loaded, path, options), [])
        is_plain = model_type(loaded, options) == "f32" and not (options.calibration or options.keep_float)
        if is_plain and format in WRITTEN:
            return Exported(format.write(loaded.graph_for("export"), path), [])
        subject = load_subject(loaded, options)
        notices = input_notices(subject) if subject.calibration else []  # only calibration feeds the model
        refuse_if_input(path)
        no_more_inputs()
        mix = mixed(subject, format, subject.precision())
        paths = _convert(subject, mix, format, path)
        notices += [] if format in WRITTEN else [_unchecked(format)]
        return Exported(paths, notices + mix.notices, mix.record) if mix else Exported(paths, notices)


def _unchecked(format: Format) -> Notice:
    """A vendor's converter may report success for a file that gives other answers."""
    runtime = next(one.name for one in registry.runtimes() if one.own_format is format)
    message = f"The file is the work of {runtime}'s own converter, and its answers have not been checked."
    return warning(
        "unchecked-export", message, f"`armbench run` checks the same conversion, given --runtime {runtime}."
    )


def _write_weights(model: Model, folder: Path, options: Options) -> list[Path]:
    names = " or ".join(format.suffixes[0] for format in WRITTEN)
    if folder.is_file() or folder.suffix.lower() in _NOT_FOLDERS:
        raise UsageError(f"cannot export to {folder}: give a {names} name, or a folder for .npy weights")
    if options.type not in (None, "f32"):
        raise UsageError(f"a .npy tree holds float weights; --type {options.type} needs a {names} name")
    graph = model.graph_for("export")
    for weight in graph.weights.values():
        weight.fingerprint()  # reads its file, which the guard must know of before the first is written
    return npy.write_tree(graph, folder)


def _convert(subject: Subject, mix: Mixed | None, format: Format, path: Path) -> list[Path]:
    model, identity, precision = subject.model, subject.identity, subject.precision()
    if mix:
        model, identity = mix.in_place_of(model, identity)
    artifact = build_artifact(model, format, precision, with_format(identity, model, format, precision))
    if model.file and artifact.path == model.file.paths[0]:
        raise UsageError(f"{artifact.path} is already {subject.type} {format.name}")
    if format in WRITTEN and len(artifact.files) > 1:  # the model holds the name of the file that has its weights
        return format.write(without_traces(model.graph_for("export")), path)
    copies = {made: path if made == artifact.path else path.with_suffix(made.suffix) for made in artifact.files}
    for copy in copies.values():
        refuse_if_input(copy)
    for made, copy in copies.items():
        copy_file(made, copy)
    return list(copies.values())
