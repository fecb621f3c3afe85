import numpy as np
import onnx
import pytest
from onnx import helper, parser
from PIL import Image
from support import codes

import armbench
from armbench.loading.models import load_model
from armbench.options import Options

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
