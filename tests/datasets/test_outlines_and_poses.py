"""The masks, areas and keypoints of COCO's and YOLO's objects."""

import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from detectors import as_yolo, write_coco
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from armbench.datasets.opening import open_dataset
from armbench.support.errors import UsageError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
TRIANGLE = [8, 4, 24, 8, 16, 24]


def block(left, top, right, bottom, size=(80, 40)):
    mask = np.zeros(size[::-1], bool)
    mask[top:bottom, left:right] = True
    return mask


def compressed(mask):
    runs = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": runs["size"], "counts": runs["counts"].decode()}


def coco(*changes, category=None):
    """A picture of 80x40 with an object in the box (8, 4, 24, 24) for each change."""
    document = json.loads(Path(write_coco([[(5, 8, 4, 16, 20)] * len(changes)])).read_text())
    for one, change in zip(document["annotations"], changes, strict=True):
        one.update(change)
    document["categories"][1].update(category or {})
    Path("instances.json").write_text("\ufeff" + json.dumps(document))
    return open_dataset("instances.json", None)


def yolo(lines, more=""):
    if not Path("yolo").exists():
        as_yolo(write_coco([[]]))
    Path("yolo/labels/val/0.txt").write_text(lines)
    Path("yolo/data.yaml").write_text(f"val: images/val\nnames: [ant, bee]\n{more}")
    if more is None:
        Path("yolo/data.yaml").unlink()
    return open_dataset("yolo", None)


def test_real_masks_are_those_of_pycocotools(data):
    path = data / "coco50" / "instances.json"
    dataset, oracle, crowds = open_dataset(path, None), COCO(path), 0
    for index, picture in enumerate(oracle.dataset["images"]):
        truth, objects = dataset.truth(index), oracle.imgToAnns[picture["id"]]
        assert truth.size == (picture["width"], picture["height"])
        assert truth.areas.tolist() == [one["area"] for one in objects]
        assert all(np.array_equal(truth.mask(n), oracle.annToMask(one)) for n, one in enumerate(objects))
        crowds += truth.crowds.sum()
    assert (dataset.has_masks, dataset.keypoint_count, truth.keypoints, crowds > 0) == (True, 0, None, True)


@pytest.mark.parametrize(
    "outline",
    [
        [[10, 0, 12, 0, 12, 40, 10, 40]],
        [10, 0, 12, 0, 12, 40, 10, 40],
        [[1, 1, 2, 2], [10, 0, 11, 0, 11, 40, 10, 40], [11, 0, 12, 0, 12, 40, 11, 40]],
        {"size": [40, 80], "counts": [400, 80, 2720]},
        compressed(block(10, 0, 12, 40)),
    ],
)
def test_every_form_of_outline_gives_its_mask_and_box_and_follows_a_shrunk_picture(outline):
    dataset = coco({"segmentation": outline, "bbox": None, "area": 80})
    truth = dataset.truth(0)
    assert (truth.boxes.tolist(), truth.mask(0).dtype) == ([[10, 0, 12, 40]], bool)
    assert np.array_equal(truth.mask(0), block(10, 0, 12, 40))
    Image.new("RGB", (40, 20)).save("images/0.png")
    assert np.array_equal(dataset.truth(0).mask(0), block(5, 0, 6, 20, (40, 20)))
    assert dataset.truth(0).areas.tolist() == [20]


def test_an_object_without_an_outline_is_its_box():
    assert not coco({"segmentation": []}, {"segmentation": [[]]}, {"segmentation": None}, {}).has_masks
    mixed = coco({"segmentation": [TRIANGLE]}, {"segmentation": [], "area": None})
    assert mixed.has_masks
    assert np.array_equal(mixed.truth(0).mask(1), block(8, 4, 24, 24))
    assert mixed.truth(0).areas.tolist() == pytest.approx([320, 0.53 * 320])


@pytest.mark.parametrize(
    ("outline", "message"),
    [
        ([[1, 2, 3, 4, 5, 6, 7]], "needs an x and a y"),
        ([[1, 2], [30, 4], [5, 30]], "one flat list"),
        ([[1, 2, 3e9, 4, 5, 6]], "far outside the picture"),
        ({"size": [80, 40], "counts": [3200]}, "its size is 40x80, and not 80x40"),
        ({"size": [40, 80], "counts": [5, 5]}, "do not add up"),
        ({"size": [40, 80], "counts": compressed(block(0, 0, 9, 9, (900, 900)))["counts"]}, "RLE"),
        ({"size": [40, 80], "counts": "55"}, "RLE"),
        ({"size": [40, 80]}, "counts"),
    ],
)
def test_a_bad_outline_is_named(outline, message):
    with pytest.raises(
        UsageError, match=rf"instances.json: cannot read the mask of an object in images/0.png.*{message}"
    ):
        coco({"segmentation": outline}).truth(0).mask(0)


def test_boxes_need_no_library_of_masks():
    coco({"segmentation": [TRIANGLE], "bbox": []}, {"segmentation": compressed(block(1, 1, 5, 5))})
    code = "from armbench.datasets.opening import *; d = open_dataset('instances.json', None); d.truth(0); d.hash()"
    subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; assert 'faster_coco_eval' not in sys.modules"], check=True
    )


def test_cocos_keypoints():
    dataset = coco({"keypoints": [10, 6, 2, 7, 7, 0]}, {"keypoints": [20, 8, 1]}, {}, category={"sigmas": [0.1, 0.2]})
    Image.new("RGB", (40, 20)).save("images/0.png")
    nothing = [0, 0, 0]
    assert dataset.truth(0).keypoints.tolist() == [[[5, 3, 2], nothing], [[10, 4, 1], nothing], [nothing, nothing]]
    assert (dataset.keypoint_count, dataset.sigmas) == (2, (0.1, 0.2))
    with pytest.raises(UsageError, match="has 2 values as keypoints"):
        coco({"keypoints": [1, 2]})
    with pytest.raises(UsageError, match="a sigma above 0 for each of its 1 keypoints"):
        coco({"keypoints": [1, 2, 2]}, category={"sigmas": [0.1, 0.2]})


def test_the_hash_follows_outlines_keypoints_and_areas():
    changes = [
        {},
        {"area": 9},
        *({"segmentation": [[n, *TRIANGLE[1:]]]} for n in (1, 2)),
        *({"keypoints": [n, 1, 2]} for n in (1, 2)),
    ]
    assert len({coco(change).hash() for change in changes}) == 6


def test_yolos_outlines_are_masks():
    dataset = yolo("1 0.1 0.1 0.3 0.2 0.2 0.6\n0 .2 .35 .2 .5", None)
    truth = dataset.truth(0)
    assert dataset.has_masks
    assert np.array_equal(truth.mask(0), coco_mask.decode(coco_mask.frPyObjects([TRIANGLE], 40, 80))[..., 0])
    assert np.array_equal(truth.mask(1), block(8, 4, 24, 24))
    assert truth.areas.tolist() == pytest.approx([0.53 * 320] * 2)


@pytest.mark.parametrize(("each", "points"), [(3, ".25 .5 2 .3 .3 0"), (2, ".25 .5 0 0"), (2, ".25 .5 -1 -1")])
def test_yolos_poses(each, points):
    dataset = yolo(f"1 .2 .35 .2 .5 {points}\n0 .5 .5 .1 .1", f"kpt_shape: [2, {each}]\nkpt_oks_sigmas: [.1, .2]")
    for one in (dataset, open_dataset("yolo/images/val", None)):
        assert (one.keypoint_count, one.sigmas, one.has_masks) == (2, (0.1, 0.2), False)
        assert one.truth(0).keypoints.tolist() == [[[20, 20, 2], [0, 0, 0]], [[0, 0, 0]] * 2]
        np.testing.assert_allclose(one.truth(0).boxes[0], [8, 4, 24, 24])


@pytest.mark.parametrize(
    ("points", "more", "message"),
    [
        (".25 .5 2", None, "kpt_shape"),
        (".25 .5 2 .2 .3 2", None, "kpt_shape"),
        (".25 .5 1 .2 .3 1", None, "look like poses"),
        (".25 .5 1 .2 .3 1", "", "look like poses"),
        (".25 .5 .2 .3", None, "look like poses"),
        (".25 .5 2", "kpt_shape: [2, 3]", "line 1: expected a class, a centre and a size, and 2 keypoints of 3 values"),
        ("25 5 2", "kpt_shape: [1, 3]", "a keypoint is in shares"),
    ],
)
def test_poses_are_never_taken_for_outlines(points, more, message):
    with pytest.raises(UsageError, match=message):
        yolo(f"1 .2 .35 .2 .5 {points}", more)


def test_outlines_take_no_memory():
    pictures, outline = 1000, [[round(n * 1.37, 2) for n in range(56)]]
    document = json.loads(Path(write_coco([[(5, 8, 4, 16, 20)]])).read_text())
    one = document["annotations"][0] | {"segmentation": outline}
    document["images"] = [document["images"][0] | {"id": n} for n in range(pictures)]
    document["annotations"] = [one | {"image_id": n % pictures} for n in range(7 * pictures)]
    Path("instances.json").write_text(json.dumps(document))
    tracemalloc.start()
    try:
        open_dataset("instances.json", None)
        assert tracemalloc.get_traced_memory()[1] < 1500 * pictures
    finally:
        tracemalloc.stop()
