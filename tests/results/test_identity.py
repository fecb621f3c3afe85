"""Every option changes a measurement's identity, unless it is listed here as unable to."""

import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from direct import read_tflite
from msgspec.structs import replace
from PIL import Image
from sounds import recurrent, speech
from support import ROOT, job_for, missing, needs_pocl, write_model
from tiny_language import gguf_file

import armbench
from armbench.commands.report import summarise_files
from armbench.formats.tflite.file import packed, schema
from armbench.options import Options
from armbench.results import store
from armbench.results.identity import ARTIFACT, RESUMPTION

NEUTRAL = {
    "timeout": "it only says when to give up",
    "strict": "it only turns a warning into an error",
    "min": "it only judges the result",
    "labels": "they name the classes on the screen",
    "save_output": "it is written afterwards",
    "results": "it is written afterwards",
    "timer_file": "it is written afterwards",
}
INT8 = {"type": "int8", "runtime": "onnxruntime"}
OPENCL = {"runtime": "opencl"}
# For each option: a model, the options that it needs, and a value that differs from its default.
CHANGES = {
    "data": ("lenet", {}, "synthetic"),
    "batch": ("logreg", {}, 2),
    "shape": ("free.onnx", {"dim": {}, "shape": {"x": (1, 2)}}, {"x": (1, 3)}),
    "dim": ("free.onnx", {"dim": {"n": 2}}, {"n": 3}),
    "outputs": ("free.onnx", {"dim": {"n": 2}}, "middle"),
    "signature": ("two.tflite", {}, "second"),
    "task": ("yolo.onnx", {}, "detect:yolo"),
    "resize": ("lenet", {}, "stretch"),
    "crop_ratio": ("lenet", {}, 0.5),
    "interpolation": ("lenet", {}, "nearest"),
    "bgr": ("lenet", {}, True),
    "scale": ("lenet", {}, 2),
    "mean": ("lenet", {}, 3),
    "mean_file": ("lenet", {}, "mean.xml"),
    "std": ("lenet", {}, 2),
    "type": ("logreg", {}, "f16"),
    "calibration": ("lenet", INT8, "picture.png"),
    "set_aside": ("lenet", {**INT8, "calibration": "digits.npy"}, 2),
    "keep_float": ("lenet", INT8, "conv1"),
    "quantiser": ("lenet", INT8, "vendor"),
    "max_loss": ("lenet", INT8, "5%"),
    "target": ("logreg", {}, "cuda"),
    "runtime": ("logreg", {}, "onnxruntime"),
    "threads": ("logreg", {"threads": 1}, 2),
    "cpus": ("logreg", {"threads": 1}, "0"),
    "fast_math": ("logreg", {"runtime": "armnn"}, True),
    "runtime_option": ("logreg", {}, "kernels=builtin"),
    "delegate": ("logreg", {}, "libdelegate.so"),
    "convolution_method": ("lenet", {}, "gemm"),
    "device": ("logreg", {**OPENCL, "device": "basic"}, "pthread"),
    "enable_tuner": ("logreg", {**OPENCL, "tuner_file": "new.json"}, True),
    "tuner_file": ("logreg", {**OPENCL, "tuner_file": "none.json"}, "tuned.json"),
    "host": ("logreg", {}, "board"),
    "python": ("logreg", {}, "./python"),
    "input": ("lenet", {}, "x.npy"),
    "image": ("lenet", {}, "picture.png"),
    "clean": ("free.onnx", {"dim": {"n": 2}}, True),
    "expect": ("lenet", {"input": "x.npy"}, "x.npy"),
    "tolerance": ("logreg", {}, 0.1),
    "no_check": ("logreg", {}, True),
    "once": ("logreg", {}, True),
    "processes": ("logreg", {}, 3),
    "warmup": ("logreg", {}, 0),
    "runs": ("logreg", {}, 3),
    "interval": ("logreg", {}, "1%"),
    "budget": ("logreg", {}, 0),
    "cooldown": ("logreg", {}, 50),
    "sustain": ("logreg", {}, 1),
    "period": ("logreg", {}, "10ms"),
    "frames": ("lenet", {}, "picture.png"),
    "streams": ("logreg", {"threads": 1}, 2),
    "beside": ("logreg", {}, "lenet"),
    "audio": ("voice.onnx", {}, "talk.wav"),
    "state": ("voice.onnx", {"audio": "talk.wav"}, "h_out=h"),
    "constant": ("voice.onnx", {}, "h=1"),
    "sample_rate": ("voice.onnx", {"audio": "talk.wav"}, 8000),
    "hop": ("voice.onnx", {"audio": "talk.wav"}, 32),
    "workload": ("logreg", {}, "rate"),
    "prompt_tokens": ("tiny.gguf", {}, 64),
    "generate": ("tiny.gguf", {}, 64),
    "depth": ("tiny.gguf", {}, 64),
}


def identity(model, **options):
    with job_for(model, **options) as job:
        return job.identity


def write_files():
    from onnx import parser, save

    Image.new("L", (28, 28), 9).save("picture.png")
    np.save("x.npy", np.ones((1, 1, 28, 28)))
    np.save("digits.npy", np.random.default_rng(0).random((4, 1, 28, 28), np.float32))
    mean = f"<Channel>1</Channel><Row>28</Row><Col>28</Col><MeanImg><data>{'1 ' * 784}</data></MeanImg>"
    Path("mean.xml").write_text(f"<opencv_storage>{mean}</opencv_storage>")
    graph = "g (float[1, n] x) => (float[1, n] y) { middle = Relu(x) y = Tanh(middle) }"
    save(parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), "free.onnx")
    graph = "g (float[1, 3, 8, 8] x) => (float[1, 32, 6] y) <int64[3] to = {1, 32, 6}> { y = Reshape(x, to) }"
    save(parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), "yolo.onnx")
    Path("python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    Path("python").chmod(0o755)
    armbench.export("logreg", "two.tflite")
    model, _ = read_tflite("two.tflite")
    (first,) = model.signatureDefs
    model.signatureDefs.append(schema.SignatureDefT(first.inputs, first.outputs, "second"))
    Path("two.tflite").write_bytes(packed(model))


def test_every_option_is_either_tried_here_or_listed_as_neutral():
    assert sorted([*CHANGES, *NEUTRAL]) == sorted(option.name for option in fields(Options))


@pytest.mark.parametrize("name", CHANGES)
def test_an_option_changes_the_identity(name, request, monkeypatch):
    model, needs, value = CHANGES[name]
    write_files()
    if model == "voice.onnx":
        recurrent(), speech()
    if model == "tiny.gguf":
        request.getfixturevalue("llama"), gguf_file(model)
    if name == "host":
        request.getfixturevalue("board")
    if name == "workload":
        request.getfixturevalue("plugins")
    if needs.get("runtime") == "armnn" and subprocess.run(["/usr/bin/python3", "-c", "import pyarmnn"]).returncode:
        missing("python3-pyarmnn")
    if needs.get("runtime") == "opencl":
        needs_pocl()
    if name == "device":
        monkeypatch.setenv("POCL_DEVICES", "basic pthread")
    if name == "tuner_file":
        identity(model, **OPENCL, enable_tuner=True, tuner_file=value)
    before = identity(model, **needs)
    assert identity(model, **needs) == before
    assert identity(model, **needs | {name: value}).key(RESUMPTION) != before.key(RESUMPTION)


def test_the_neutral_options_change_nothing():
    options = {"timeout": 9, "strict": True, "labels": "l", "save_output": "y.npy", "results": "r", "timer_file": "t"}
    options["min"] = "top1=0.5"
    assert options.keys() == NEUTRAL.keys()
    assert identity("logreg", **options) == identity("logreg")


def test_a_file_counts_by_its_content_and_not_by_its_name():
    write_files()
    before = identity("lenet", input="x.npy")
    shutil.copy("x.npy", "copy.npy")
    assert identity("lenet", input="copy.npy") == before
    np.save("x.npy", np.zeros((1, 1, 28, 28)))
    assert identity("lenet", input="x.npy") != before


def test_an_artifact_depends_on_the_quantisers_version_and_not_on_threads(monkeypatch):
    before = identity("logreg", **INT8, quantiser="vendor", threads=1).key(ARTIFACT)
    assert identity("logreg", **INT8, quantiser="vendor", threads=2).key(ARTIFACT) == before
    monkeypatch.setattr("armbench.formats.onnx.versions", lambda packages: {"onnxruntime": "0.1"})
    assert identity("logreg", **INT8, quantiser="vendor", threads=1).key(ARTIFACT) != before


def test_the_workers_code_is_part_of_it(tmp_path):
    shutil.copytree(ROOT / "armbench", tmp_path / "armbench", ignore=shutil.ignore_patterns("__pycache__"))
    command = [sys.executable, "-c", "from armbench.support.cache import code_hash; print(code_hash())"]
    before = subprocess.check_output(command)
    with open(tmp_path / "armbench" / "worker" / "tensors.py", "a") as file:
        file.write("# mended\n")
    assert subprocess.check_output(command) != before


@pytest.mark.parametrize(
    ("needs", "change", "shown"),
    [
        ({}, {"runtime_option": "kernels=builtin"}, "runtime-option kernels=builtin"),
        (INT8, {"keep_float": "conv1"}, "keep-float conv1"),
        ({}, {"scale": "1/2"}, "scale 0.5"),
    ],
)
def test_report_and_compare_tell_configurations_apart(needs, change, shown):
    plain, changed = (armbench.run("lenet", once=True, **needs, **more) for more in ({}, change))
    entries = summarise_files(["results"]).entries
    assert len({entry.series for entry in entries}) == 2
    assert {entry.row.options for entry in entries} == {None, shown}
    name, value = shown.split()
    assert f"{name.replace('-', '_')} default against {value}" in armbench.compare(plain, changed).warnings[0].message


def test_a_result_without_an_identity_groups_with_its_repeat_and_a_history_spans_an_upgrade(plugins, monkeypatch):
    model = write_model("m.py", "SoftmaxLayer()", shape="4")
    old = armbench.run(model, runtime="scripted", processes=1)
    store.save(replace(old, identity=None, id="old"), "results")
    monkeypatch.setenv("SCRIPTED_VERSION", "2")
    armbench.run(model, runtime="scripted", processes=2)
    entries = summarise_files(["results"]).entries
    assert len(entries) == 3
    assert len({(entry.row.runtime_version, entry.series) for entry in entries}) == 2
    assert (len({entry.series for entry in entries}), len({entry.history for entry in entries})) == (2, 1)
