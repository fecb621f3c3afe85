"""Writes a bundle: the files that were timed, a test vector, infer.py and the manifest."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from armbench import __version__
from armbench.checking.rounding import arithmetic_of
from armbench.formats import npy
from armbench.formats.onnx import ONNX
from armbench.formats.registry import READ
from armbench.graph.inputs import with_defaults
from armbench.graph.reference import Arrays
from armbench.loading.inputs import given_inputs
from armbench.measure.bundle.chat import chat_of
from armbench.measure.bundle.describing import NoDecoding, decoding_of, mean_image, own_grids, tensors_of
from armbench.measure.bundle.placing import replacing
from armbench.measure.bundle.script import script_files
from armbench.measure.bundle.trying import try_bundle
from armbench.measure.job import Job
from armbench.measure.language.fitting import context_for
from armbench.measure.quality.samples import Samples
from armbench.measure.subject import Subject
from armbench.options import TypeOptions
from armbench.results import manifest
from armbench.results.manifest import Decoding, Figures, Manifest, Settings
from armbench.results.marks import entry_marks
from armbench.results.record import Result
from armbench.results.reports import Entry
from armbench.runtimes import registry
from armbench.support.files import copy_file, file_hash, write_file
from armbench.tasks.registry import TASKS
from armbench.tasks.verdict import cost_in_words
from armbench.worker import inference

_SOURCE = "source.onnx"
_LOOSEST = 0.25  # the check may allow more for one value or channel, but infer.py measures a whole output
_OF_LOGITS = 0.1


def write_bundle(
    folder: Path, job: Job, entry: Entry, labels: str | None = None, samples: Samples | None = None
) -> Manifest:
    """`samples` are those that were scored. They may name the classes, and none of them enters the bundle."""
    with replacing(folder) as draft:
        about = _write(draft, job, entry, labels, samples)
        try_bundle(draft, about, job)
    return about


def _write(folder: Path, job: Job, entry: Entry, labels: str | None, samples: Samples | None) -> Manifest:
    result, artifact, vector = entry.alone or entry.result, job.artifact, _test_input(job.subject)
    assert result
    with replace(job, subject=replace(job.subject, inputs=vector)).start() as instance:
        answer = instance.first_outputs
        built = instance.worker.call("transfer", inference.built_files)
    inputs, outputs = artifact.to_file_layout(vector), artifact.to_file_layout(answer)
    decoding = chat = no_decoding = None
    try:
        if job.subject.model.language:
            chat = chat_of(job.subject.model)
        else:
            decoding = decoding_of(job.subject, answer, labels, samples)
    except NoDecoding as why:
        no_decoding = str(why)
    listening = job.subject.listening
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
        **tensors_of(job, inputs, outputs),
        tolerance=_tolerance(job, result),
        decoding=decoding,
        no_decoding=no_decoding,
        sound=listening.sound(answer) if listening else None,
        chat=chat,
        marks=entry_marks(entry),
        notes=[*notes(job, result), *_of_the_bundle(job, entry, bool(built or source), decoding)],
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
    for name, grid in own_grids(job).items():
        steps = f"round(value / {grid.scale:.9g}) {'-' if grid.zero_point < 0 else '+'} {abs(grid.zero_point)}"
        yield f"The file takes '{name}' as {grid.dtype}: {steps}. A bundle's infer.py does that for you."
    if job.subject.task.name not in TASKS and not job.subject.model.language:
        yield "Its task is your own .py file, which a bundle leaves out: give it again with --task."
    if result.identity and result.identity.artifact.get("for_arm") is False:
        yield "Its int8 was made for x86's kernels, which need narrower ranges. Sweep on the board to get Arm's."
    if result.estimate:
        yield f"It was chosen by an estimate, and has never been timed on a real {result.estimate.board}."
    if result.model.weights == "synthetic":
        yield "Its weights are synthetic, so it is good only for timing."
    if job.subject.calibration and not job.subject.options.samples:
        yield "Its int8 was calibrated on generated inputs, so it is good only for timing."
    if delegate := job.subject.options.delegate:
        yield f"It needs the delegate {delegate}, which you must install yourself."
    if not (result.check and result.check.passed):
        yield "The answer was not independently checked."


def _of_the_bundle(job: Job, entry: Entry, is_for_one_device: bool, decoding: Decoding | None) -> Iterator[str]:
    options, machine = job.subject.options, job.backend.machine
    if given := "--image" if options.image else "--input" if options.input else None:
        yield f"Its {manifest.INPUT} holds the sample that you gave with {given}."
    if entry.quality and options.max_loss > TypeOptions().max_loss:
        yield f"In {job.subject.type}, {cost_in_words(entry.quality)}."
    if decoding and not machine.has("PIL"):
        yield f"To read pictures it needs Pillow, which {machine.host or 'that Python'} lacks: pip install pillow."
    if job.subject.listening and not (machine.has("soundfile") and machine.has("soxr")):
        yield f"To read sounds it needs what {machine.host or 'that Python'} lacks: pip install soundfile soxr."
    if is_for_one_device and job.subject.model.language:
        yield f"Its library is for Linux on {machine.system.arch}."
    elif is_for_one_device and entry.result:
        device = entry.result.config.device or "this device"
        yield f"What was built for {device} suits only that device and its software."


def _test_input(subject: Subject) -> Arrays:
    """What --input or --image gave, and otherwise generated values: never a sample of a dataset, or a stream's own."""
    model = subject.model
    specs = model.inputs if model.file else {name: replace(spec, default=None) for name, spec in model.inputs.items()}
    given = given_inputs(model, subject.options)
    if listening := subject.listening:
        given = {name: x for name, x in listening.silence.items() if name != listening.input}
    return with_defaults(given, specs)


def _source(job: Job, folder: Path) -> list[Path]:
    """The model as ONNX, if what was timed is not a file that armbench opens."""
    graph, formats = job.subject.model.graph, (*READ, *registry.own_formats())
    if not graph or any(format.recognises(job.artifact.path) for format in formats):
        return []
    return ONNX.write(graph, folder / _SOURCE)


def _arrays(job: Job, inputs: Arrays, outputs: Arrays, folder: Path) -> list[Path]:
    arrays = {manifest.INPUT: inputs, manifest.EXPECTED: outputs}
    arrays |= {name: {"": picture} for name, picture in mean_image(job.subject).items()}
    if listening := job.subject.listening:
        arrays[manifest.SILENCE] = job.artifact.to_file_layout(listening.silence)
    for name, each in arrays.items():
        npy.write_arrays({key: np.ascontiguousarray(x).reshape(x.shape) for key, x in each.items()}, folder / name)
    return [folder / name for name in arrays]


def _settings(job: Job, inputs: Arrays) -> Settings:
    backend, options = job.backend, job.subject.options
    return Settings(
        target=backend.target,
        type=job.subject.type,
        threads=backend.threads,
        cpus=[] if backend.machine.is_virtual else backend.cpus,  # a real board may number its cores otherwise
        shapes={name: list(x.shape) for name, x in inputs.items()},
        signature=job.artifact.signature,
        options=dict(options.runtime_option),
        delegate=options.delegate,
        device=options.device,
        fast_math=backend.fast_math,
        context=context_for(job.subject.model, options),
    )


def _tolerance(job: Job, result: Result) -> float | None:
    """Another core's kernels round in their own way. A random model has no one answer."""
    if job.subject.model.file and job.subject.model.file.random:
        return None
    if job.subject.model.language:
        return _OF_LOGITS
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
        quality=entry.quality,
        estimate=result.estimate,
        measurements=result.measurements,
        capacity=result.capacity,
    )
