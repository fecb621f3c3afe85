"""Outputs that are made up by hand, with the boxes that they must give."""

from pathlib import Path

import numpy as np
import pytest
from detectors import steady_model, task_named, v8_output
from PIL import Image

from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.pipeline.decoder import Misfit
from armbench.pipeline.detectors.boxes import Detections, iou, suppressed
from armbench.pipeline.inputs import from_image
from armbench.support.errors import UsageError
from armbench.tasks.registry import TASKS

BOX = (22, 24, 42, 40)  # in an input of 64 pixels; its centre is (32, 32), and its size (20, 16)


def v5_output():
    output = np.zeros((1, 252, 7), np.float32)
    output[0, 9] = 32, 32, 20, 16, 0.9, 0.1, 0.5
    return output


def yolox_output():
    output = np.zeros((1, 84, 7), np.float32)
    output[0, 64 + 4 + 2] = 0, 1, np.log(20 / 16), 0, 0.9, 0.1, 0.5  # stride 16: the second row's third cell
    return output


def decoded_yolox_output():
    output = np.zeros((1, 84, 7), np.float32)
    output[0, :, :4] = 32, 32, 20, 16
    output[0, 3, 4:] = 0.9, 0.1, 0.5
    return output


V8 = v8_output((1, 0.45, 32, 32, 20, 16), (1, 0.4, 32, 33, 20, 16))
SHARES = np.array([[[24, 22, 40, 42], [0, 0, 9, 9]]]) / 64
CLASSES, SCORES, COUNT = np.array([[1.0, 0]]), np.array([[0.45, 0.9]]), np.array([1.0])
QUERY = np.array([32, 32, 20, 16]) / 64
CASES = {
    "v8": ("detect:yolo", [V8]),
    "v8, transposed": ("detect:yolo", [V8.transpose(0, 2, 1)]),
    "v8, in shares": ("detect:yolo", [V8 / np.array([64, 64, 64, 64, 1, 1])[:, None]]),
    "end to end": ("detect:yolo", [np.array([[[*BOX, 0.45, 1], [0] * 6]])]),
    "v5": ("detect:yolov5", [v5_output()]),
    "v5, with raw maps": ("detect:yolov5", [np.zeros((1, 3, 8, 8, 7)), v5_output()]),
    "yolox": ("detect:yolox", [yolox_output()]),
    "yolox, decoded": ("detect:yolox", [decoded_yolox_output()]),
    "end to end, 1,200 rows": ("detect:yolo", [np.array([[[*BOX, 0.45, 1], *[[0] * 6] * 1199]])]),
    "rtdetr": ("detect:rtdetr", [np.array([[[*QUERY, 0.1, 0.45, 0], [*QUERY, 0, 0, 0.1]]])]),
    "rtdetr, with classes chosen": ("detect:rtdetr", [np.array([[[*QUERY, 0.45, 1], [0] * 6]])]),
    "rtdetr, of transformers": ("detect:rtdetr", {"logits": [[[-9, np.log(0.45 / 0.55)]]], "pred_boxes": [[QUERY]]}),
    "rtdetr, of its authors": ("detect:rtdetr", {"labels": [[1]], "boxes": [[BOX]], "scores": [[0.45]]}),
    "ssd, with x first": ("detect:ssd-xy", [SHARES[..., [1, 0, 3, 2]], CLASSES, SCORES, COUNT]),
    "ssd of TensorFlow 1": ("detect:ssd", [SHARES, CLASSES, SCORES, COUNT]),
    "ssd of TensorFlow 2": ("detect:ssd", [SCORES, SHARES, COUNT, CLASSES]),
    "ssd, by anchor": ("detect:ssd", [np.array([[[0.5, 0.05, 0.45], [1, 0, 0]]]), SHARES[..., [1, 0, 3, 2]]]),
}


def found(task, outputs, picture=None, labels=None):
    named = outputs if isinstance(outputs, dict) else {f"out{number}": x for number, x in enumerate(outputs)}
    return task.predictions({name: np.asarray(x, np.float32) for name, x in named.items()}, labels, picture)


@pytest.mark.parametrize("case", CASES)
def test_each_layout_gives_the_one_box(case):
    name, outputs = CASES[case]
    (one,) = found(task_named(name), outputs)
    assert (one.id, one.box, one.score) == (1, BOX, pytest.approx(0.45))


@pytest.mark.parametrize(
    ("case", "resize", "picture", "box"),
    [
        ("v8", None, (128, 64), (44, 16, 84, 48)),
        ("v8", None, (32, 64), (6, 24, 26, 40)),
        ("yolox", None, (128, 96), (44, 48, 84, 80)),
        ("yolox", None, (128, 64), (44, 48, 84, 64)),  # cut at the picture's edge
        ("ssd of TensorFlow 1", None, (128, 32), (44, 12, 84, 20)),
        ("v8", "crop", (128, 64), (54, 24, 74, 40)),
    ],
)
def test_the_resizing_is_undone(case, resize, picture, box):
    name, outputs = CASES[case]
    assert found(task_named(name, resize=resize), outputs, picture)[0].box == box


@pytest.mark.parametrize(
    ("name", "rows", "colour", "padding"),
    [
        ("detect:yolo", slice(16, 48), (1, 0.2, 0), 114 / 255),
        ("detect:yolox", slice(0, 32), (0, 51, 255), 114),
        ("detect:ssd", slice(0, 64), (1, -0.6, -1), 0),
    ],
)
def test_each_family_has_its_own_pixels(name, rows, colour, padding):
    Image.new("RGB", (200, 100), (255, 51, 0)).save("wide.png")
    expected = np.full((64, 64, 3), padding, np.float32)
    expected[rows] = colour
    values = from_image("wide.png", task_named(name).model.first_input[1])
    np.testing.assert_allclose(values[0].transpose(1, 2, 0), expected, atol=1e-6)


def test_a_scale_that_is_given_does_away_with_the_familys_mean():
    Image.new("RGB", (9, 9), "white").save("white.png")
    assert (from_image("white.png", task_named("detect:ssd", scale=2).model.first_input[1]) == 510).all()


def test_calibration_pictures_are_letterboxed_too():
    Image.new("RGB", (200, 100), "white").save("wide.png")
    options = Options(task="detect:yolox", type="int8", calibration="wide.png")
    (batch,) = load_subject(steady_model(yolox_output()), options).calibration
    assert batch["x"][0, 0, :, 0].tolist() == [255] * 32 + [114] * 32


def test_suppression_is_that_of_the_plain_loop():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 30, (700, 2))
    boxes, classes = np.hstack([corners, corners + random.uniform(20, 30, (700, 2))]), random.integers(3, size=700)
    overlaps, kept = iou(boxes[:, None], boxes) * (classes[:, None] == classes), []
    for row in range(700):
        if not (overlaps[row, kept] > 0.65).any():
            kept.append(row)
    best = sorted(row for number in range(3) for row in [row for row in kept if classes[row] == number][:30])
    assert 200 < best[-1] < kept[-1]
    assert (-suppressed(Detections(boxes, -np.arange(700.0), classes, boxes[:, :0]), 30).scores).tolist() == best


def test_nans_are_no_detections():
    output = v8_output((0, np.nan, 9, 9, 9, 9), (0, 0.9, np.nan, 9, 9, 9), (1, 0.5, 32, 32, 20, 16))
    assert [one.box for one in found(task_named("detect:yolo"), [output])] == [BOX]


def test_classes_are_named_by_the_labels_or_as_cocos():
    task = task_named("detect:yolo")
    Path("names.txt").write_text("ant\nbee\n")
    assert found(task, [V8], labels="names.txt")[0].label == "bee"
    eighty = v8_output((79, 0.5, *BOX), classes=80)
    eighty = np.concatenate([eighty] * 4, 2)
    task = task_named("detect:yolo", side=128)
    assert found(task, [eighty])[0].label == "toothbrush"
    with pytest.raises(UsageError, match="has 2 labels, but the model has 80 classes"):
        found(task, [eighty], labels="names.txt")


@pytest.mark.parametrize("name", [name for name, task in TASKS.items() if task.finds_boxes or task.finds_masks])
def test_outputs_of_another_layout_are_refused_with_their_shapes(name):
    with pytest.raises(Misfit, match=rf"--task {name} takes .* but steady gives \(1, 10\)"):
        load_subject(steady_model(np.zeros((1, 10))), Options(task=name))


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        ((1, 1000), "classify"),
        ((1, 10), "fidelity"),  # classes, or five landmarks
        ((1, 512), "fidelity"),  # an embedding
        ((1, 1, 128, 128), "fidelity"),  # a mask, or depths
        ((1, 84, 336), "detect:yolo"),
        ((1, 1008, 85), "detect:yolov5"),
        ((1, 336, 85), "fidelity"),  # YOLOX, or YOLOv6
        ((1, 56, 336), "fidelity"),  # 52 classes, or a pose
        ((1, 300, 6), "fidelity"),
    ],
)
def test_a_task_is_worked_out_only_where_the_shapes_are_certain(shape, name):
    assert load_subject(steady_model(np.zeros(shape), side=128), Options()).task.name == name


def test_ultraface_is_known_by_its_outputs(data):
    assert load_subject(data / "modern/ultraface_rfb_320.onnx", Options()).task.name == "detect:ssd"


def test_options_that_do_not_fit_the_task_are_refused():
    with pytest.raises(UsageError, match=r"--task must be one of classify, detect:yolo, .*not 'detect'"):
        task_named("detect")
    with pytest.raises(UsageError, match="--crop-ratio is for --resize crop"):
        task_named("detect:yolo", crop_ratio=0.9)
