"""Writes a bundle: the files that were timed, a test vector, infer.py and the manifest."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path

import msgspec
import numpy as np

from armbench import __version__
from armbench.checking.rounding import arithmetic_of
from armbench.formats import npy
from armbench.formats.onnx import ONNX
from armbench.formats.registry import READ
from armbench.graph.model import Grid
from armbench.graph.reference import Arrays
from armbench.measure.bundle.placing import replacing
from armbench.measure.bundle.script import script_files
from armbench.measure.job import Job
from armbench.results import manifest
from armbench.results.manifest import Figures, Manifest, Settings, Steps, Tensor
from armbench.results.record import Result
from armbench.results.reports import Entry
from armbench.runtimes import registry
from armbench.support.files import copy_file, file_hash, write_file
from armbench.support.images import Preprocessing
from armbench.tasks.registry import TASKS
from armbench.worker import inference

_SOURCE = "source.onnx"
_LOOSEST = 0.25  # the check may allow more for one value or channel, but infer.py measures a whole output


def write_bundle(folder: Path, job: Job, entry: Entry) -> Manifest:
    with replacing(folder) as draft:
        return _write(draft, job, entry)


def _write(folder: Path, job: Job, entry: Entry) -> Manifest:
    result, artifact = entry.alone or entry.result, job.artifact
    assert result
    with job.start() as instance:
        built = instance.worker.call("transfer", inference.built_files)
    inputs, outputs = (artifact.to_file_layout(arrays) for arrays in (job.subject.inputs, instance.first_outputs))
    tuner_file = job.backend.runtime.tuner_file(job.subject.options)

    files = [copy_file(path, folder / os.path.relpath(path, artifact.path.parent)) for path in artifact.files]
    source = _source(job, folder)
    tuning = [copy_file(tuner_file, folder / "tuning.json")] if tuner_file and tuner_file.exists() else []
    others = [
        write_file(folder / name, content)
        for name, content in (built | script_files(job.backend.runtime.adapter)).items()
    ]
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
        adapter=job.backend.runtime.adapter,
        file=files[0].name,
        model=(source or files)[0].name,
        tuner_file=tuning[0].name if tuning else None,
        settings=_settings(job, inputs),
        quantisation=job.mixed.record,
        inputs={name: _input(job, result, name, x) for name, x in inputs.items()},
        outputs={name: _tensor(job, name, x) for name, x in outputs.items()},
        tolerance=_tolerance(job, result),
        notes=[*notes(job, result), *([_for_one_device(result)] if built or source else [])],
        figures=_figures(entry, result),
        config=result.config,
        system=result.system,
        files={str(path.relative_to(folder)): file_hash(path) for path in (*files, *source, *tuning, *others)},
    )
    write_file(folder / manifest.NAME, f"{about.to_json()}\n".encode())
    return about


def notes(job: Job, result: Result) -> Iterator[str]:
    """What a program must know of the file."""
    for name, order in job.artifact.orders.items():
        if tuple(order) != tuple(sorted(order)):
            how = "NHWC, where your model has NCHW" if tuple(order) == (0, 2, 3, 1) else f"in the axis order {order}"
            yield f"'{name}' is {how}."
    for name, grid in _own_grids(job, result).items():
        steps = f"round(value / {grid.scale:.9g}) + {grid.zero_point}"
        yield f"The file takes '{name}' as {grid.dtype}: {steps}. A bundle's infer.py does that for you."
    if job.subject.task.name not in TASKS:
        yield "Its task is your own .py file, which a bundle leaves out: give it again with --task."
    if result.identity and result.identity.artifact.get("for_arm") is False:
        yield "Its int8 was made for x86's kernels, which need narrower ranges. Sweep on the board to get Arm's."
    if result.model.weights == "synthetic":
        yield "Its weights are synthetic, so it is good only for timing."
    if job.subject.calibration and not job.subject.options.samples:
        yield "Its int8 was calibrated on generated inputs, so it is good only for timing."
    if delegate := job.subject.options.delegate:
        yield f"It needs the delegate {delegate}, which you must install yourself."
    if not (result.check and result.check.passed):
        yield "The answer was not independently checked."


def _for_one_device(result: Result) -> str:
    return f"What was built for {result.config.device or 'this device'} suits only that device and its software."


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
        arrays[manifest.MEAN_IMAGE] = {"": spec.preprocessing.mean_image}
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


def _tensor(job: Job, name: str, values: np.ndarray) -> Tensor:
    order = job.artifact.orders.get(name)
    return Tensor(shape=list(values.shape), dtype=values.dtype.name, axes=list(order) if order else None)


def _input(job: Job, result: Result, name: str, values: np.ndarray) -> Tensor:
    tensor, spec = _tensor(job, name, values), job.subject.model.inputs[name]
    if values.ndim == 4:
        declared = "NHWC" if spec.channels_last else "NCHW"
        tensor.layout = "".join(declared[axis] for axis in tensor.axes or range(4))
    if spec.preprocessing:
        tensor.preprocessing = dict(_plain(spec.preprocessing))
    if grid := _own_grids(job, result).get(name):
        tensor.quantised = Steps(dtype=grid.dtype, scale=grid.scale, zero_point=grid.zero_point)
    return tensor


def _own_grids(job: Job, result: Result) -> dict[str, Grid]:
    """Of the inputs that the file takes as integers. armbench's exports take floats."""
    inputs = job.subject.model.inputs if result.model.artifact == "original" else {}
    return {name: spec.grid for name, spec in inputs.items() if spec.grid}


def _plain(preprocessing: Preprocessing) -> Mapping[str, object]:
    plain = {one.name: getattr(preprocessing, one.name) for one in fields(preprocessing) if one.compare}
    if preprocessing.guessed:
        plain |= dict.fromkeys(("scale", "mean", "std"))
    if preprocessing.fitter:
        plain["resize"] = None  # the user's own task does it
    return plain if preprocessing.mean_image is None else plain | {"mean_image": manifest.MEAN_IMAGE}


def _tolerance(job: Job, result: Result) -> float | None:
    """Another core's kernels round in their own way. A random model has no one answer."""
    if job.subject.model.file and job.subject.model.file.random:
        return None
    usual = arithmetic_of(job.subject.type, is_fast=bool(result.config.tf32 or result.config.fast_math)).usual
    checked = (result.check and result.check.tolerance) or 0
    return max(usual, job.subject.options.tolerance or min(checked, _LOOSEST))


def _figures(entry: Entry, result: Result) -> Figures:
    return Figures(
        test_s=result.test_s,
        hot_s=entry.hot_s,
        setup_s=result.setup_s,
        peak_rss_bytes=result.peak_rss_bytes,
        accuracy=entry.accuracy and msgspec.structs.replace(entry.accuracy, redrawn=None),
        check=result.check,
    )
