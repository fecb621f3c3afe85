"""Made-up models that find made-up objects more or less well, scored by armbench and by pycocotools."""

import json
from pathlib import Path

import numpy as np
import pytest
from coco_oracle import coco_scores, yolo_results
from detectors import model_by_picture, task_named, v8_output, write_coco
from PIL import Image
from pycocotools import mask as masks
from support import codes

import armbench
from armbench.support.errors import UsageError
from armbench.tasks.fidelity import answers, fidelity

PICTURES, OBJECTS, PLACES = 12, 4, 84
SIZE, ZOOM, SHIFT = (160, 120), 0.4, np.array([0, 8])  # letterboxed into 64 pixels
NAMES = {0: "ant", 1: "bee"}


def scene(random):
    """Centres and sizes in the picture's pixels, and classes."""
    shape = (PICTURES, OBJECTS, 2)
    return random.uniform(35, 85, shape), random.uniform(30, 60, shape), random.integers(2, size=shape[:2])


def write_set(centres, sizes, classes, more):
    """`more` gives an object's further fields, from its picture's number and its own."""
    boxes = np.dstack([centres - sizes / 2, sizes]).tolist()
    objects = [[(1 + 4 * int(classes[p, o]), *boxes[p][o]) for o in range(OBJECTS)] for p in range(PICTURES)]
    path = Path(write_coco(objects, size=SIZE))
    document = json.loads(path.read_text())
    for number, one in enumerate(document["annotations"]):
        one |= more(*divmod(number, OBJECTS))
    path.write_text(json.dumps(document))
    return str(path)


def table(random, centres, sizes, classes, extras):
    """Each object has many rows, whose boxes stray. `extras` has each object's further values."""
    owner = np.arange(PLACES) % OBJECTS
    boxes = np.dstack([centres * ZOOM + SHIFT, sizes * ZOOM])[:, owner] + random.normal(0, 2, (PICTURES, PLACES, 4))
    scores = np.eye(2)[classes[:, owner]] * random.random((PICTURES, PLACES, 1)) ** 4
    return np.dstack([boxes, scores, extras]).transpose(0, 2, 1)


@pytest.fixture
def outlined():
    """Diamonds, as polygons and as runs. Each object has a prototype of its own."""
    random = np.random.default_rng(0)
    centres, sizes, classes = scene(random)

    def outline(picture, number):
        corners = centres[picture, number] + sizes[picture, number] * [(-0.5, 0), (0, -0.5), (0.5, 0), (0, 0.5)]
        (runs,) = masks.frPyObjects([corners.ravel().tolist()], SIZE[1], SIZE[0])
        given = {**runs, "counts": runs["counts"].decode()} if number % 2 else [corners.ravel().tolist()]
        return {"segmentation": given, "iscrowd": int(number == 3 and picture < 4)}

    cells = (np.indices((16, 16))[::-1].transpose(1, 2, 0) * 4 + 2 - SHIFT) / ZOOM
    prototypes = random.normal(0, 0.3, (PICTURES, 32, 16, 16))
    prototypes[:, :OBJECTS] = 0.5 - np.abs((cells - centres[:, :, None, None]) / sizes[:, :, None, None]).sum(-1)
    weights = np.eye(32)[np.arange(PLACES) % OBJECTS] + random.normal(0, 0.05, (PICTURES, PLACES, 32))
    outputs = table(random, centres, sizes, classes, weights), prototypes
    return model_by_picture(outputs, task="segment", names=NAMES), write_set(centres, sizes, classes, outline)


@pytest.fixture
def posed():
    """Some keypoints are not labelled, and some objects have none."""
    random = np.random.default_rng(0)
    centres, sizes, classes = scene(random)
    points = centres[:, :, None] + sizes[:, :, None] * random.uniform(-0.5, 0.5, (PICTURES, OBJECTS, 17, 2))
    visible = random.integers(3, size=(PICTURES, OBJECTS, 17, 1)) * (random.random((PICTURES, OBJECTS, 1, 1)) > 0.15)
    labelled = np.concatenate([points * (visible > 0), visible], 3)

    def keypoints(picture, number):
        own = labelled[picture, number]
        return {"keypoints": own.ravel().tolist(), "num_keypoints": int(np.count_nonzero(own[:, 2]))}

    found = (points * ZOOM + SHIFT)[:, np.arange(PLACES) % OBJECTS]
    found += random.normal(0, 1, found.shape) * random.uniform(0.3, 2, (PICTURES, PLACES, 1, 1))
    extras = np.concatenate([found, np.ones_like(found[..., :1])], 3).reshape(PICTURES, PLACES, -1)
    model = model_by_picture(
        [table(random, centres, sizes, classes, extras)], task="pose", names=NAMES, kpt_shape=[17, 3]
    )
    return model, write_set(centres, sizes, classes, keypoints)


def test_mask_map_is_that_of_pycocotools(outlined):
    expected = coco_scores(outlined[1], yolo_results(*outlined, classes=2), ("segm", "bbox"))
    accuracy = armbench.evaluate(*outlined, threads=1).accuracy
    assert (accuracy.task, accuracy.metrics) == ("segment:yolo", pytest.approx(expected, abs=0.001))
    assert 0.1 < expected["mask_map"] < 0.9 and abs(expected["mask_map"] - expected["map"]) > 0.02


def test_pose_map_is_that_of_pycocotools(posed):
    expected = coco_scores(posed[1], yolo_results(*posed, classes=2, keypoints=17), ("keypoints",))
    accuracy = armbench.evaluate(*posed, threads=1).accuracy
    assert accuracy.task == "pose:yolo" and 0.1 < expected["pose_map"] < 0.9
    assert {name: accuracy.metrics[name] for name in expected} == pytest.approx(expected, abs=0.001)


def test_without_metadata_a_set_of_keypoints_shows_a_model_of_people_to_be_one():
    person = model_by_picture([np.tile(with_extras(np.full(51, 32)), (PICTURES, 1, 1))], "person.onnx")
    classes = np.zeros((PICTURES, OBJECTS), int)
    dataset = write_set(*scene(np.random.default_rng(0))[:2], classes, lambda *_: {"keypoints": [80, 60, 2] * 17})
    assert armbench.evaluate(person, dataset, label_offset=-1, threads=1).accuracy.task == "pose:yolo"


def test_a_set_of_boxes_alone_gives_their_map_and_says_so(outlined):
    result = armbench.evaluate(outlined[0], write_coco([[(1, 30, 30, 50, 50)]], size=SIZE), threads=1)
    assert list(result.accuracy.metrics) == ["map", "map50"] and "only-boxes" in codes(result)


def test_another_number_of_keypoints_is_refused(posed):
    dataset = write_set(*scene(np.random.default_rng(0)), lambda *_: {"keypoints": [9, 9, 2] * 2})
    with pytest.raises(UsageError, match="has 2 keypoints for each object, but by_picture gives 17"):
        armbench.evaluate(posed[0], dataset, threads=1)


def agreement(task, expected, actual):
    task = task_named(task)
    return fidelity(answers(task, [expected]), answers(task, [actual]))["agreement"]


def with_extras(extras):
    """One box of 32 pixels, in the middle."""
    return np.hstack([v8_output((0, 0.9, 32, 32, 32, 32), classes=1), np.tile(np.reshape(extras, (1, -1, 1)), PLACES)])


@pytest.mark.parametrize(("columns", "iou"), [(16, 1), (8, 0.5), (0, 0)])
def test_masks_in_the_same_box_agree_by_their_iou(columns, iou):
    whole, part = np.ones((2, 1, 32, 16, 16))
    part[..., columns:] = -1
    sides = ({"table": with_extras(np.ones(32)), "prototypes": maps} for maps in (whole, part))
    assert agreement("segment:yolo", *sides) == iou


def test_poses_in_the_same_box_agree_by_their_similarity():
    """One keypoint of the two that are seen moves by 8 pixels, where 1/3 of twice the root of the area is a sigma."""
    sides = ({"y": with_extras([x, 20, 1, 40, 40, 1, x, x, 0])} for x in (20, 28))
    assert agreement("pose:yolo", *sides) == pytest.approx((1 + np.exp(-64 / (2 * 0.53 * 1024 * (2 / 3) ** 2))) / 2)


def drawn(model):
    Image.new("RGB", SIZE).save("black.png")
    result = armbench.run(model, image="black.png", save_image="drawn.png", once=True, threads=1)
    return result.predictions[0], np.asarray(Image.open("drawn.png"))


def test_a_mask_is_drawn_where_it_lies():
    prototypes = np.ones((1, 32, 16, 16))
    prototypes[..., 8:] = -1
    found, pixels = drawn(model_by_picture([with_extras(np.ones(32)), prototypes], task="segment", names={0: "ant"}))
    assert (found.label, found.box, found.share) == ("ant", (40, 20, 120, 100), 40 * 80 / (160 * 120))
    assert np.flatnonzero(pixels[60].any(1)).tolist() == [*range(40, 80), 120]


def test_the_keypoints_that_are_seen_are_drawn():
    outputs = [with_extras([24, 32, 0.9, 40, 32, 0.1])]
    found, pixels = drawn(model_by_picture(outputs, task="pose", names={0: "ant"}, kpt_shape=[2, 3]))
    assert found.keypoints == [(60, 60, 0.9), (100, 60, 0.1)]
    assert (pixels[60, 60].tolist(), pixels[60, 100].tolist()) == ([255] * 3, [0] * 3)
