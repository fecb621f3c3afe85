"""Writes a bundle. Its manifest comes last, so a folder that has one is whole."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import msgspec
import numpy as np

from armbench import __version__
from armbench.checking.rounding import arithmetic_of
from armbench.formats import npy
from armbench.formats.onnx import ONNX
from armbench.formats.registry import READ
from armbench.graph.model import InputSpec
from armbench.graph.reference import Arrays
from armbench.loading.bundles import is_bundle, read_manifest
from armbench.measure.bundle.script import script_files
from armbench.measure.job import Job
from armbench.results import manifest
from armbench.results.manifest import Figures, Manifest, Settings, Tensor
from armbench.results.record import Result
from armbench.results.reports import Entry
from armbench.runtimes import registry
from armbench.support.errors import UsageError
from armbench.support.files import PathLike, atomic_write, file_hash, reading
from armbench.support.images import Preprocessing
from armbench.tasks.registry import TASKS
from armbench.worker import inference

_MEAN_IMAGE, _SOURCE = "mean_image.npy", "source.onnx"


def check_place(folder: Path, inputs: Sequence[PathLike]) -> None:
    """Before the work. An earlier bundle may be replaced, unless the sweep reads from it."""
    with reading(folder):
        is_taken = folder.exists() and not is_bundle(folder) and (not folder.is_dir() or any(folder.iterdir()))
    if is_taken:
        raise UsageError(f"cannot write a bundle to {folder}: it is not an empty folder, or an earlier bundle")
    if is_bundle(folder):
        read_manifest(folder)
    for path in inputs:
        if os.path.exists(path) and Path(path).resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"cannot write a bundle to {folder}: it holds {path}, one of this command's inputs")


def write_bundle(folder: Path, job: Job, entry: Entry) -> Manifest:
    result, artifact = entry.alone or entry.result, job.artifact
    assert result
    with job.start() as instance:
        built = instance.worker.call("transfer", inference.built_files)
    inputs, outputs = (artifact.to_file_layout(arrays) for arrays in (job.subject.inputs, instance.first_outputs))
    tuner_file = job.backend.runtime.tuner_file(job.subject.options) if result.config.tuned else None

    _clear(folder)
    files = [_copied(path, folder / os.path.relpath(path, artifact.path.parent)) for path in artifact.files]
    source = _source(job, folder)
    tuning = [_copied(tuner_file, folder / "tuning.json")] if tuner_file else []
    others = [_written(folder / name, content) for name, content in (built | script_files(job)).items()]
    others += _arrays(job, inputs, outputs, folder)
    about = Manifest(
        version=manifest.VERSION,
        armbench=__version__,
        date=result.date,
        command=str(result.command),
        name=result.model.name,
        task=job.subject.task.name if job.subject.task.name in TASKS else None,
        runtime=job.backend.runtime.name,
        runtime_version=result.config.runtime_version,
        file=files[0].name,
        model=(source or files)[0].name,
        tuner_file=tuning[0].name if tuning else None,
        settings=_settings(job, inputs),
        inputs={name: _tensor(job, name, x, job.subject.model.inputs[name]) for name, x in inputs.items()},
        outputs={name: _tensor(job, name, x) for name, x in outputs.items()},
        tolerance=_tolerance(job, result),
        notes=[*notes(job, result), *([_for_one_device(result)] if built or source else [])],
        figures=_figures(entry, result),
        config=result.config,
        system=result.system,
        files={str(path.relative_to(folder)): file_hash(path) for path in (*files, *source, *tuning, *others)},
    )
    _written(folder / manifest.NAME, f"{about.to_json()}\n".encode())
    return about


def notes(job: Job, result: Result) -> Iterator[str]:
    """What a program must know of the file."""
    for name, order in job.artifact.orders.items():
        if tuple(order) != tuple(sorted(order)):
            how = "NHWC, where your model has NCHW" if tuple(order) == (0, 2, 3, 1) else f"in the axis order {order}"
            yield f"'{name}' is {how}."
    if result.identity and result.identity.artifact.get("for_arm") is False:
        yield "Its int8 was made for x86's kernels, which need narrower ranges. Sweep on the board to get Arm's."
    if delegate := job.subject.options.delegate:
        yield f"It needs the delegate {delegate}, which you must install yourself."
    if not (result.check and result.check.passed):
        yield "The answer was not independently checked."


def _for_one_device(result: Result) -> str:
    return f"What was built for {result.config.device or 'this device'} suits only that device and its software."


def _clear(folder: Path) -> None:
    """An earlier bundle's files go, and any others stay."""
    if is_bundle(folder):
        for name in (manifest.NAME, *read_manifest(folder).files):
            (folder / name).unlink(missing_ok=True)


def _source(job: Job, folder: Path) -> list[Path]:
    """The model as ONNX, if what was timed is not a file that armbench opens."""
    graph, formats = job.subject.model.graph, (*READ, *registry.own_formats())
    if not graph or any(format.recognises(job.artifact.path) for format in formats):
        return []
    return ONNX.write(graph, folder / _SOURCE)


def _arrays(job: Job, inputs: Arrays, outputs: Arrays, folder: Path) -> list[Path]:
    _, spec = job.subject.model.first_input
    arrays = {manifest.INPUT: inputs, manifest.EXPECTED: outputs}
    if spec.preprocessing and spec.preprocessing.mean_image is not None:
        arrays[_MEAN_IMAGE] = {"": spec.preprocessing.mean_image}
    for name, each in arrays.items():
        npy.write_arrays({key: np.ascontiguousarray(x).reshape(x.shape) for key, x in each.items()}, folder / name)
    return [folder / name for name in arrays]


def _settings(job: Job, inputs: Arrays) -> Settings:
    backend, options = job.backend, job.subject.options
    return Settings(
        target=backend.target,
        type=job.subject.type,
        threads=backend.threads,
        cpus=backend.cpus,
        shapes={name: list(x.shape) for name, x in inputs.items()},
        signature=job.artifact.signature,
        options=dict(options.runtime_option),
        delegate=options.delegate,
        device=options.device,
        fast_math=backend.fast_math,
    )


def _tensor(job: Job, name: str, values: np.ndarray, spec: InputSpec | None = None) -> Tensor:
    order = job.artifact.orders.get(name)
    tensor = Tensor(shape=list(values.shape), dtype=values.dtype.name, axes=list(order) if order else None)
    if spec and values.ndim == 4:
        declared = "NHWC" if spec.channels_last else "NCHW"
        tensor.layout = "".join(declared[axis] for axis in order or range(4))
    if spec and spec.preprocessing:
        tensor.preprocessing = dict(_steps(spec.preprocessing))
    return tensor


def _steps(preprocessing: Preprocessing) -> Mapping[str, object]:
    plain = {one.name: getattr(preprocessing, one.name) for one in fields(preprocessing) if one.compare}
    if preprocessing.fitter:
        plain["resize"] = None  # the user's own task does it
    return plain if preprocessing.mean_image is None else plain | {"mean_image": _MEAN_IMAGE}


def _tolerance(job: Job, result: Result) -> float:
    """Another core's kernels round in their own way."""
    usual = arithmetic_of(job.subject.model, job.subject.type, result.config, keeps_half_values=True).usual
    return max(usual, (result.check and result.check.tolerance) or 0)


def _figures(entry: Entry, result: Result) -> Figures:
    return Figures(
        test_s=result.test_s,
        hot_s=entry.hot_s,
        setup_s=result.setup_s,
        peak_rss_bytes=result.peak_rss_bytes,
        accuracy=entry.accuracy and msgspec.structs.replace(entry.accuracy, redrawn=None),
        check=result.check,
    )


def _copied(source: Path, path: Path) -> Path:
    with reading(source), open(source, "rb") as original, atomic_write(path) as file:
        shutil.copyfileobj(original, file)
    return path


def _written(path: Path, content: bytes) -> Path:
    with atomic_write(path) as file:
        file.write(content)
    return path
