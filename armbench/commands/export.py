"""`export`: a model as an ONNX file, a TFLite file, a runtime's own file, or a tree of .npy weights."""

from __future__ import annotations

import itertools
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from armbench.formats import npy
from armbench.formats.artifact import Artifact, with_format
from armbench.formats.format import Format
from armbench.formats.registry import WRITTEN
from armbench.graph.model import Model
from armbench.graph.rewrite import without_traces
from armbench.loading.models import Source, load_model
from armbench.measure.job import Built, build
from armbench.measure.mixed import Mixed, refuse_idle_minimums
from armbench.measure.quality.conventions import refuse_guessed_preprocessing
from armbench.measure.quality.samples import Samples
from armbench.measure.recording.input_notices import input_notices
from armbench.measure.subject import Subject, inputs_of, load_subject, sized_by
from armbench.measure.vetting import Vetted, vet
from armbench.options import Options
from armbench.results.identity import ARTIFACT
from armbench.results.record import Check, Notice, Quality, Quantisation
from armbench.results.warnings import warning
from armbench.runtimes import registry
from armbench.support import cache, progress
from armbench.support.errors import ArmbenchError, UnsupportedError, UsageError
from armbench.support.files import PathLike, copy_file
from armbench.support.log import takes_verbose
from armbench.support.overwriting import no_more_inputs, note_inputs, refuse_if_input, sparing_inputs

_NOT_FOLDERS = (".npy", ".npz", ".pb", ".caffemodel", ".json")
_SCORING = ("limit", "label_offset", "labels")


class Exported(NamedTuple):
    paths: list[Path]
    notices: list[Notice]
    quantisation: Quantisation | None = None
    check: Check | None = None
    quality: Quality | None = None


@takes_verbose
def export(model: Source, output: PathLike, **options: Any) -> list[Path]:
    """Do what `armbench export` does, and return the files written. The keywords are its options.

    A file whose answers are wrong, or that has lost too much, raises ArmbenchError and is not written. A reason to
    doubt one that is written, such as synthetic weights, is given through `warnings.warn`.
    """
    exported = export_with_notices(model, Path(output), **options)
    for notice in exported.notices:
        warnings.warn(f"{notice.message} {notice.remedy}", stacklevel=4)  # past two wrappers, to the caller
    return exported.paths


@sparing_inputs()
def export_with_notices(model: Source, path: Path, **keywords: Any) -> Exported:
    dataset, scoring = keywords.pop("dataset", None), {name: keywords.pop(name, None) for name in _SCORING}
    options = Options(**keywords)
    samples = Samples.open(dataset, **scoring, set_aside=options.set_aside) if dataset else None
    refuse_idle_minimums(options, "export")
    loaded = load_model(model, sized_by(dataset, options), registry.own_formats())
    loaded.refuse_language("export", "`armbench sweep -o DIR` writes one, with its settings and its library")
    note_inputs(inputs_of(model, loaded, options))
    refuse_if_input(path)
    format = next((one for one in itertools.chain(WRITTEN, registry.own_formats()) if one.recognises(path)), None)
    notices = []
    if loaded.graph and loaded.graph.is_synthetic:
        message = f"The weights of {loaded.name} are synthetic, so this is good only for timing."
        notices.append(warning("synthetic-weights", message))
    with progress.task(f"Exporting {loaded.name}"):
        if not format:
            return Exported(_write_weights(loaded, path, options), notices)
        subject = _subject(loaded, options, samples)
        refuse_if_input(path)
        no_more_inputs()
        built = _build(subject, format, path)
        vetted = _vetted(built, samples, path)
        notices += [*(input_notices(subject) if subject.calibration else ()), *built.mixed.notices, *vetted.notices]
        return Exported(_copy(built.artifact, path), notices, built.mixed.record, vetted.check, vetted.quality)


def _subject(model: Model, options: Options, samples: Samples | None) -> Subject:
    subject = load_subject(model, options, scored=samples)
    if subject.calibration and not subject.options.calibration:
        problem = f"int8 needs samples to set its ranges, or {model.name} would give poor answers"
        raise UsageError(
            problem, "Give --calibration PATH, or --calibration synthetic for a file that is only to be timed"
        )
    refuse_guessed_preprocessing(subject, samples)
    if samples:
        samples.check(subject)
    return samples.feeding(subject) if samples else subject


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


def _build(subject: Subject, format: Format, path: Path) -> Built:
    """In the cache, and in the form for Arm."""
    model, precision = subject.model, subject.precision()
    if subject.type == "f32" and format in WRITTEN:  # from the graph, with its traces, even if it is such a file
        identity = with_format(subject.identity, model, format, precision)
        return _under_its_name(Built(subject, model, format, Artifact({}), identity, Mixed()), path, keep_traces=True)
    built = build(subject, format, precision, subject.identity)
    if model.file and built.artifact.path == model.file.paths[0]:
        raise UsageError(f"{built.artifact.path} is already {subject.type} {format.name}")
    return _under_its_name(built, path) if format in WRITTEN and len(built.artifact.files) > 1 else built


def _under_its_name(built: Built, path: Path, keep_traces: bool = False) -> Built:
    """A large model holds the name of the file that has its weights."""
    model, format = built.source, built.format
    graph = model.graph_for("export")
    key = built.identity.adding(artifact={"name": path.name}).key(ARTIFACT)
    files = cache.cached(
        key, lambda folder: format.write(graph if keep_traces else without_traces(graph), folder / path.name)
    )
    signature = format.signature(model, built.subject.precision())
    return replace(built, artifact=Artifact(files, format.tensor_orders(model), signature))


def _vetted(built: Built, samples: Samples | None, path: Path) -> Vetted:
    try:
        return vet(built, samples)
    except ArmbenchError as error:
        kind = UnsupportedError if isinstance(error, UsageError) else ArmbenchError
        raise kind(f"{path} was not written: {error}") from None


def _copy(artifact: Artifact, path: Path) -> list[Path]:
    def place_of(made: Path) -> Path:
        if made == artifact.path:
            return path
        return path.with_name(made.name) if artifact.path.name == path.name else path.with_suffix(made.suffix)

    copies = {made: place_of(made) for made in artifact.files}
    refuse_if_input(*copies.values())
    for made, copy in reversed(copies.items()):  # the model last, so that it is never there without its weights
        copy_file(made, copy)
    return list(copies.values())
