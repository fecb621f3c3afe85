"""Real models on real runtimes, run soundly and with planted faults, and put before the check.

A fault counts if it moves the float64 answer at least ten times as far as the sound run is from the float model's. That
rule has a distance of its own, and nothing of the check's. Zeroed scores count unless the sound run has itself lost
half of the best score, as it has in a ruined model.
"""

import os
import random
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple
from unittest import mock

import numpy as np
import real_models
from data_files import DATA
from faults import IN_THE_ANSWER, IN_THE_GRAPH, with_first_output
from support import recording_for, virtual

from armbench.formats.artifact import build_artifact
from armbench.graph import reference
from armbench.graph.inputs import default_inputs
from armbench.measure.job import prepare
from armbench.measure.recording import Recording, run_once
from armbench.measure.recording.answers import Answers

FACTOR = 10
ONE_STEP = 1 / 255  # a sound run of a quantised file may be this far off, even where it happens to be exact
TRIED_PLACES = 3  # for each kind of fault, until one counts
# These, and the models that are marked late, were written when the check was finished.
LATE_FAULTS = ("mirrored kernel", "last input channel skipped", "last quarter unwritten", "read one value late")
PI5, OWN_INT8 = "f16 on virtual:pi5", "a file's own int8"
# The options of each kind of arithmetic, and its runtimes. The graph's faults are shared out among those.
ARITHMETICS = {
    "f32": ({}, ("litert", "onnxruntime", "openvino", "mnn")),
    "int8": ({"type": "int8", "keep_float": "none"}, ("litert", "onnxruntime", "openvino", "mnn")),
    "dynamic int8": ({"type": "int8-dynamic"}, ("onnxruntime",)),
    PI5: ({"type": "f16", "keep_float": "none"}, ("litert",)),
    OWN_INT8: ({}, ("litert", "onnxruntime", "openvino")),
}


@dataclass(frozen=True)
class Member:
    """`options` feed it a real sample. `scores` is the output and the part of it that a detector's scores are."""

    path: Callable
    options: Callable = dict
    arithmetics: tuple = ("f32", "int8", "dynamic int8", PI5)
    scores: tuple = field(default=())
    is_late: bool = False


def digits(**more):
    return lambda: {"calibration": DATA / "mnist", **more}


def photos(**more):
    return lambda: {"image": DATA / "coco50" / "images/000000012448.jpg", "calibration": DATA / "photos", **more}


def sentences():
    tokens = np.random.default_rng(0).integers(1000, 20000, (8, 16))
    np.savez("words.npz", input_ids=tokens, attention_mask=np.ones_like(tokens), token_type_ids=np.zeros_like(tokens))
    return {"calibration": "words.npz"}


def shared(name):
    return lambda: DATA / name


def mediapipe(name):
    return lambda: real_models.mediapipe(name)


ON_X86, QUANTISED, UNIT = ("f32", "int8", "dynamic int8"), (OWN_INT8,), {"scale": "1/255", "resize": "stretch"}
MODELS = {
    "YOLOX-nano": Member(
        shared("modern/yolox_nano.onnx"), photos(task="detect:yolox"), ON_X86, ("output", np.s_[..., 4:])
    ),
    "MiniLM": Member(real_models.minilm, sentences, ("f32", "dynamic int8")),
    "selfie mask": Member(mediapipe("selfie_segmentation"), photos(**UNIT)),
    "UltraFace": Member(shared("modern/ultraface_rfb_320.onnx"), photos(), scores=("scores", np.s_[..., 1])),
    "face landmarks": Member(mediapipe("face_landmark"), photos(**UNIT)),
    "YOLOv8n": Member(shared("modern/yolov8n_full_integer_416.tflite"), photos(), QUANTISED, (None, np.s_[:, 4:])),
    "MobileNetV1": Member(shared("modern/mobilenet_v1_0.25_128_quant.tflite"), photos(), QUANTISED),
    "keywords": Member(shared("tflite/kws_ref_model.tflite"), arithmetics=QUANTISED),
    "hand landmarks": Member(mediapipe("hand_landmark_lite"), photos(**UNIT), ON_X86, is_late=True),
    "BlazeFace": Member(mediapipe("face_detection_short_range"), photos(scale="1/127.5", mean=1), is_late=True),
    "text direction": Member(
        lambda: real_models.pp_ocr("cls"),
        photos(scale="1/127.5", mean=1, shape=real_models.PP_OCR_SHAPES["cls"]),
        is_late=True,
    ),
    "MNIST logits": Member(shared("onnx/mnist.onnx"), digits(), is_late=True),
    "rectangles": Member(
        shared("cases/int8_concat.onnx"),
        lambda: {"image": DATA / "cases/rectangles.png"},
        QUANTISED,
        (None, np.s_[:, 4:]),
        is_late=True,
    ),
    "ResNet-8": Member(shared("tflite/pretrainedResnet.tflite"), photos(scale=1)),
    "LeNet": Member(lambda: "lenet", digits()),
}


class Trial(NamedTuple):
    """A sound run has no `fault`."""

    model: str
    arithmetic: str
    runtime: str
    fault: str | None
    passed: bool | None
    detail: str


def distance(outputs, exact):
    """The largest difference in any output, over that output's largest value."""
    return max(np.abs(outputs[name] - y).max() / (np.abs(y).max() or 1) for name, y in exact.items())


def trials_of(model, arithmetic, faults=(*IN_THE_GRAPH, *IN_THE_ANSWER, "stale output", "zeroed scores")):
    member, (own, runtimes), found = MODELS[model], ARITHMETICS[arithmetic], []
    options = member.options() | own | ({"host": virtual("pi5")} if arithmetic == PI5 else {})
    if arithmetic in ("f32", OWN_INT8) and (samples := options.pop("calibration", None)) and "image" not in options:
        options |= _first_of(member, samples, options)
    chance = random.Random(f"{model} {arithmetic}")
    in_graph = chance.sample([kind for kind in faults if kind in IN_THE_GRAPH], len(IN_THE_GRAPH.keys() & {*faults}))
    for number, runtime in enumerate(runtimes):
        with recording_for(member.path(), runtime=runtime, threads=1, **options) as recording:
            planter = _Planter(recording, arithmetic, chance)
            checks = [(None, recording.judged().result.check)]
            checks += planter.in_the_answer(faults, member.scores)
            checks += planter.in_the_graph(in_graph[number :: len(runtimes)])
        found += [Trial(model, arithmetic, runtime, fault, one.passed, str(one.detail)) for fault, one in checks]
    return found


def trials_in_a_folder(model, arithmetic, parent):
    os.chdir(tempfile.mkdtemp(dir=parent))
    return trials_of(model, arithmetic)


def _first_of(member, samples, options):
    """As --input, for a run that takes no --calibration."""
    with recording_for(member.path(), **options | {"calibration": samples, "type": "f16"}) as recording:
        np.savez("first.npz", **recording.job.subject.inputs)
    return {"input": "first.npz"}


class _Planter:
    def __init__(self, recording, arithmetic, chance):
        self.recording, self.job, self.chance = recording, recording.job, chance
        subject = self.job.subject
        with recording.start() as instance:
            self.other_inputs = default_inputs(subject.model.inputs, seed=1)
            self.stale = instance.run(self.other_inputs)
            instance.run(subject.inputs)
            recording.witness(instance)
        self.sound, self.exact = instance.first_outputs, self._exact(self.job.given.graph)
        rounding = distance(self.sound, self._exact(subject.model.graph))
        self.threshold = FACTOR * max(rounding, ONE_STEP * (arithmetic == OWN_INT8))

    def _exact(self, graph):
        return reference.evaluate(graph, self.job.subject.inputs, np.float64)

    def in_the_answer(self, kinds, scores):
        answers = {kind: with_first_output(self.sound, spoil) for kind, spoil in IN_THE_ANSWER.items()}
        answers["stale output"] = self.stale
        counted = {kind: one for kind, one in answers.items() if distance(one, self.sound) > self.threshold}
        if scores:
            name, part = scores[0] or next(iter(self.sound)), scores[1]
            zeroed, sound = self.sound[name].copy(), {name: self.sound[name][part]}
            zeroed[part] = 0
            if distance(sound, {name: self.exact[name][part]}) < 0.5:
                counted["zeroed scores"] = self.sound | {name: zeroed}
        judge, result = self.recording.answers.verdict_on, self.recording.draft.result
        return [(kind, judge([answer], result)) for kind, answer in counted.items() if kind in kinds]

    def in_the_graph(self, kinds):
        graph = self.job.given.graph
        for kind in kinds:
            fault = IN_THE_GRAPH[kind]
            places = fault.places(graph)
            for layer in self.chance.sample(places, min(TRIED_PLACES, len(places))):
                if distance(self._exact(fault.planted(graph, layer)), self.exact) > self.threshold:
                    yield kind, self._verdict_with(kind, layer)
                    break

    def _verdict_with(self, kind, layer):
        """Every file that the runtime gets has the fault, as if it were the runtime's own."""

        def faulty(model, format, precision, identity):
            model = model.with_graph(IN_THE_GRAPH[kind].planted(model.graph, layer))
            return build_artifact(model, format, precision, identity.adding(artifact={"fault": [kind, layer]}))

        with mock.patch("armbench.measure.job.build_artifact", faulty):
            job = prepare(self.recording.draft.subject, self.job.backend)
            recording = Recording(job, self.recording.draft.copy(), Answers(job))
            run_once(recording)
            return recording.judged().result.check
