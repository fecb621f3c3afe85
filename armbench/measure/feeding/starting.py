"""Sets a worker to time whole frames, through the code that a bundle ships."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec
import numpy as np

from armbench.graph.reference import Arrays
from armbench.machines.machine import Machine
from armbench.measure.bundle.describing import NoDecoding, decoding_of, mean_image, tensors_of
from armbench.measure.job import Job
from armbench.measure.subject import Subject
from armbench.results.manifest import Decoding
from armbench.results.record import Latency
from armbench.runtimes.instance import Instance
from armbench.support import progress
from armbench.support.errors import UnsupportedError
from armbench.workloads.frames import loop
from armbench.workloads.paced import loop as paced

if TYPE_CHECKING:
    from armbench.measure.feeding.footage import Footage

QUICK_S = 2.0
MOST_UNLIKE = 0.02  # of the input's range, on average. Two releases of Pillow differ by a level here and there


def begin_frames(job: Job, instance: Instance) -> None:
    """The instance has run once."""
    subject = job.subject
    if subject.footage:
        _begin_pictures(job, instance, subject.footage)
    elif subject.listening and subject.options.audio:
        subject.listening.begin(instance)
    elif subject.options.streams and subject.options.period:
        instance.worker.call("start", paced.time_waits_apart)


def end_frames(job: Job, instance: Instance) -> None:
    """Leave it with its answer to the subject's own inputs, through the path that was timed where that can be."""
    subject = job.subject
    if subject.listening:
        instance.run(subject.inputs)
    if not subject.footage:
        return
    name, _ = subject.model.first_input
    theirs = job.artifact.to_declared_layout(instance.worker.call("test", loop.answer_first))[name].astype(float)
    ours = subject.inputs[name].astype(float)
    if not np.abs(theirs - ours).mean() <= MOST_UNLIKE * np.ptp(ours):
        problem = (
            f"{job.backend.machine.host or 'the worker'} makes another input of the first frame than armbench does"
        )
        raise UnsupportedError(problem, "Upgrade Pillow there")
    if not np.array_equal(theirs, ours):
        instance.run(subject.inputs)


def whole_sound(job: Job, latency: Latency | None) -> Arrays:
    """The outputs for every frame of the first sound. Without --save-output, there are none unless that is quick."""
    listening = job.subject.listening
    assert listening
    frames = listening.sounds.seconds(0) / listening.hop_s
    if not (job.subject.options.save_output or (latency and frames * latency.median < QUICK_S)):
        return {}
    with progress.task(f"Following {listening.sounds.origin(0)}"), job.start() as instance:
        return listening.hear(instance, listening.sounds.samples(0, listening.rate))


def decoding_of_frames(subject: Subject, outputs: Arrays) -> Decoding:
    try:
        return decoding_of(subject, outputs, subject.options.labels, None)
    except NoDecoding as why:
        remedy = f"Give {why.flags}" if why.flags else "Time it without --frames"
        raise UnsupportedError(f"--frames cannot time {subject.model.name}, since {why.cause}", remedy) from None


def _begin_pictures(job: Job, instance: Instance, footage: Footage) -> None:
    subject, machine = job.subject, job.backend.machine
    if not machine.has("PIL"):
        raise UnsupportedError(
            f"--frames needs Pillow on {machine.host or 'that Python'}", f"Get it with: {_for_pillow(machine)}"
        )
    inputs, outputs = job.artifact.to_file_layout(subject.inputs), job.artifact.to_file_layout(instance.first_outputs)
    about = {**tensors_of(job, inputs, outputs), "decoding": decoding_of_frames(subject, instance.first_outputs)}
    arrays = {name: x for name, x in inputs.items() if name != subject.model.first_input[0]} | mean_image(subject)
    instance.worker.send_pipeline()
    file, shapes = footage.in_one_file(), [part.shape for part in footage.parts]
    instance.worker.call("start", loop.begin, machine.place(file), shapes, msgspec.to_builtins(about), arrays)


def _for_pillow(machine: Machine) -> str:
    if machine.system.bits == 32:
        return "sudo apt install python3-pil"
    return f"armbench setup --host {machine.host}" if machine.host else f"{machine.python[0]} -m pip install pillow"
