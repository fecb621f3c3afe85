import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import real_models
import yaml
from onnx import helper, parser
from PIL import Image
from support import codes, needs
from tflite_files import Net

import armbench
from armbench.loading.models import load_model
from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.support.errors import UsageError

NAMES = "{0: 'red', 1: 'green\\n pepper', 2: ''}"


def classifier(**metadata):
    """Each class's score is the mean of one channel."""
    graph = "g (float[1, 3, 8, 8] images) => (float[1, 3] y) { y = ReduceMean<axes = [2, 3], keepdims = 0>(images) }"
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    helper.set_model_props(model, {"author": "Ultralytics", "task": "classify", "names": NAMES} | metadata)
    onnx.save(model, "m.onnx")
    return "m.onnx"


def test_a_classifier_names_its_classes_and_takes_rgb_from_0_to_1():
    result = armbench.run(classifier(), image=Image.new("RGB", (20, 10), (51, 255, 0)), once=True)
    assert [(one.label, round(one.score, 4)) for one in result.predictions] == [
        ("green pepper", 1),
        ("red", 0.2),
        ("2", 0),
    ]
    assert "unknown-preprocessing" not in codes(result)


def test_options_override_it():
    result = armbench.run(
        classifier(), image=np.full((8, 8, 3), 7, np.uint8), scale=1, labels=["a", "b", "c"], once=True
    )
    assert (result.predictions[0].label, result.predictions[0].score) == ("a", 7)


@pytest.mark.parametrize("names", ["", "{0: 'a'", "['a']", "{1: 'a'}", "{[]: 1}", "open('ran', 'w')", "(" * 5000])
def test_names_that_cannot_be_read_are_left_out(names):
    assert load_model(classifier(names=names), Options()).hints.classes == ()


def test_another_authors_metadata_means_nothing():
    model = load_model(classifier(author="someone"), Options())
    assert (model.hints.classes, model.first_input[1].preprocessing) == ((), None)


def test_ultralytics_own_export(data):
    model = load_model(data / "modern/yolo11n_random.onnx", Options())
    assert (len(model.hints.classes), model.hints.labels, model.hints.task) == (80, None, "detect:yolo")
    assert model.first_input[1].preprocessing.scale == 1 / 255


DETECTOR = {"author": "Ultralytics", "task": "detect", "imgsz": [96, 96], "names": {0: "red", 1: "green", 2: "blue"}}


def finds_every_rectangle(model, data, **options):
    """The set's categories are in another order than the model's classes."""
    result = armbench.evaluate(model, data / "cases/set/sorted.json", threads=1, **options)
    return (result.accuracy.task, result.accuracy.metrics["map"]) == ("detect:yolo", pytest.approx(1))


@pytest.mark.parametrize("name", ["metadata.json", "temp_meta.txt"])
def test_a_tflite_file_with_its_channels_first_takes_pictures(name):
    net = Net()
    means = net.op("MEAN", net.input((1, 3, 8, 8)), [2, 3], table="Reducer")
    metadata = DETECTOR | {"task": "classify", "imgsz": [8, 8]}
    with zipfile.ZipFile(net.save(means), "a") as archive:
        archive.writestr(name, json.dumps(metadata) if name.endswith(".json") else repr(metadata))
    result = armbench.run("net.tflite", image=Image.new("RGB", (20, 10), (51, 0, 255)), once=True)
    assert [(one.label, round(one.score, 4)) for one in result.predictions] == [("blue", 1), ("red", 0.2), ("green", 0)]


def test_a_folder_for_ncnn_gives_even_the_size(data):
    needs("ncnn", "pnnx")
    Path("toy_ncnn_model").mkdir()
    param, _ = armbench.export(data / "cases/plain.onnx", "toy_ncnn_model/model.ncnn.param")
    layers = Path(param).read_text().partition("# armbench")[0]
    Path(param).write_text(re.sub(r"(?m)^(Input +\S+ +0 1 \S+).*", r"\1", layers))
    with pytest.raises(UsageError, match="--shape"):
        armbench.run("toy_ncnn_model")
    Path("toy_ncnn_model/metadata.yaml").write_text(yaml.safe_dump(DETECTOR))
    assert finds_every_rectangle("toy_ncnn_model", data)


def test_an_mnn_file_carries_it_inside(data):
    needs("MNN")
    flags = ["-f", "ONNX", "--modelFile", str(data / "cases/plain.onnx"), "--MNNModel", "toy.mnn"]
    convert = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    subprocess.run([sys.executable, "-c", convert, *flags, "--bizCode", json.dumps(DETECTOR)], check=True)
    assert finds_every_rectangle("toy.mnn", data)


@pytest.mark.parametrize(
    ("files", "message"),
    [(["a.txt"], "is a folder that holds no model"), (["a.onnx", "b.tflite"], "give one of a.onnx, b.tflite")],
)
def test_a_folder_needs_just_one_model(files, message):
    Path("export").mkdir()
    for name in files:
        Path("export", name).touch()
    with pytest.raises(UsageError, match=message):
        armbench.run("export")


@pytest.mark.slow
def test_tflites_own_metadata_gives_the_normalisation_and_the_labels():
    model = load_model(real_models.mediapipe("selfie_segmentation"), Options())
    values = model.first_input[1].preprocessing
    assert (values.mean, values.std, model.hints.classes) == ((0,), (255,), ("selfie",))
    values = load_model(real_models.mediapipe("face_detection_short_range"), Options()).first_input[1].preprocessing
    assert (values.mean, values.std) == ((127.5,), (127.5,))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "black_and_white"),
    [
        ("selfie_segmentation", {}, [0, 1]),
        ("selfie_segmentation", {"scale": "1/255"}, [0, 1]),
        ("face_detection_short_range", {"scale": "1/127.5", "mean": 1}, [-1, 1]),
        ("face_detection_short_range", {"scale": 1}, [0, 255]),
        ("face_detection_short_range", {"resize": "stretch"}, [-1, 1]),
    ],
)
def test_an_option_replaces_the_files_normalisation_and_is_not_applied_on_top(name, options, black_and_white):
    _, spec = load_subject(real_models.mediapipe(name), Options(**options)).model.first_input
    pixels = np.uint8([[[0] * 3, [255] * 3]])
    assert spec.preprocessing.normalise(pixels)[0, :, 0] == pytest.approx(black_and_white)
